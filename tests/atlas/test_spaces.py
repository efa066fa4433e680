import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec

from morphodx.atlas import MNI, T88, TALAIRACH, standard_grid, whole_brain_grid
from morphodx.image.volume import Grid

OASIS = Grid((176, 208, 176), from_matvec(np.diag([-1.0, 1, 1]), [87, -123, -75]))


def test_mni_to_talairach_is_lancasters_pooled_transform():
    talairach_mm = apply_affine(MNI.to(TALAIRACH), [10, -20, 30])

    np.testing.assert_allclose(talairach_mm, [8.0407, -22.429, 29.1475], atol=1e-4)


def test_conversions_compose():
    np.testing.assert_allclose(MNI.to(TALAIRACH) @ T88.to(MNI), T88.to(TALAIRACH), atol=1e-12)


def test_whole_brain_grid_at_one_and_a_half_mm_is_spms():
    grid = whole_brain_grid(1.5)

    assert grid.shape == (121, 145, 121)
    np.testing.assert_allclose(
        grid.to_mm(np.array([[0, 0, 0], [120, 144, 120]])), [[-90, -126, -72], [90, 90, 108]]
    )


def test_a_plain_analyze_t88_file_gets_its_origin_in_any_axis_order():
    header = nib.AnalyzeHeader()
    header.set_data_shape((*OASIS.shape, 1))
    as_read = Grid(OASIS.shape, header.get_best_affine())

    assert standard_grid(as_read).matches(OASIS)
    assert standard_grid(as_read.in_ras_order()).matches(OASIS.in_ras_order())


def test_a_converted_t88_file_with_its_origin_in_a_corner_gets_its_origin():
    assert standard_grid(Grid(OASIS.shape, np.diag([-1.0, 1, 1, 1]))).matches(OASIS)


@pytest.mark.parametrize(
    "grid",
    [
        OASIS,
        Grid(OASIS.shape, from_matvec(np.eye(3), [-88, -120, -72])),
        Grid(OASIS.shape, np.diag([1.2, 1, 1, 1])),
        Grid((176, 10, 176), np.eye(4)),
    ],
)
def test_other_grids_are_left_alone(grid):
    assert standard_grid(grid) is grid
