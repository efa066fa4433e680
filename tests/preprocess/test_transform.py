import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from preprocess.warps import AFFINE, SCAN_GRID, anatomy_with, positions_mm, true_template_mm

from morphodx.atlas import whole_brain_grid
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess import maps
from morphodx.preprocess.folds import cell_ratios, unfolded
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform
from morphodx.registration import jacobian_determinant

MIDDLE = Grid((25, 31, 22), from_matvec(4.3 * np.eye(3), (-52, -80, -40)))
MILLIMETRES = Grid((1, 1, 1), np.eye(4))


@pytest.fixture(scope="module")
def anatomy():
    return anatomy_with()


def found_mm(lookup):
    voxels = np.moveaxis(np.indices(lookup.shifts.shape[1:]), 0, -1)
    return apply_affine(lookup.matrix, voxels) + np.moveaxis(lookup.shifts, 0, -1)


def test_both_directions_follow_the_analytic_map(anatomy):
    transform = Transform.of(anatomy)
    in_scan = Grid(MIDDLE.shape, AFFINE @ MIDDLE.vox_to_mm)

    there = found_mm(transform.into_template(MILLIMETRES).of(in_scan))
    back = found_mm(transform.into_scan(MILLIMETRES).of(MIDDLE))

    np.testing.assert_allclose(there, true_template_mm(positions_mm(in_scan)), atol=0.03)
    np.testing.assert_allclose(true_template_mm(back), positions_mm(MIDDLE), atol=0.05)


def test_the_jacobian_is_that_of_the_whole_map():
    stretch = np.array([[1.1, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1.2]])
    transform = Transform.of(anatomy_with(lambda mm: mm @ stretch.T - mm))
    expected = np.linalg.det(AFFINE) / np.linalg.det(stretch)
    np.testing.assert_allclose(transform.jacobian(MIDDLE), expected, rtol=0.01)


def test_a_field_crushed_past_folding_is_mended_only_there():
    def crush(mm):
        return -1.05 * mm * np.exp(-(mm**2).sum(axis=-1, keepdims=True) / 20**2)

    anatomy = anatomy_with(crush)
    transform = Transform.of(anatomy)

    def least(field):
        return jacobian_determinant(np.moveaxis(field, 0, -1)).min()

    assert least(anatomy.field) < 0
    assert least(transform.aligned_to_template) > 0
    assert least(transform.template_to_aligned) > 0
    assert (transform.aligned_to_template != anatomy.field).mean() < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_folds_within_one_cell_are_found_and_removed(seed):
    field = np.random.default_rng(seed).normal(0, 0.4, (3, 7, 9, 8)).astype(np.float32)
    assert cell_ratios(field)[0].min() < 0
    assert cell_ratios(unfolded(field, 0.05))[0].min() >= 0.049


@pytest.mark.parametrize("grid", [TEMPLATE_GRID, whole_brain_grid(4.0)], ids=["1.5 mm", "4 mm"])
def test_modulation_keeps_each_volume(anatomy, grid):
    native_ml = anatomy.tissues.sum(axis=(1, 2, 3)) / 255 * SCAN_GRID.voxel_ml
    kept = maps.modulated(anatomy, Transform.of(anatomy), grid)
    kept_ml = [each.sum() * grid.voxel_ml for each in kept]
    np.testing.assert_allclose(kept_ml, native_ml, rtol=0.005)


def test_modulated_maps_are_flat_where_the_tissue_and_the_stretch_are():
    anatomy = anatomy_with(lambda mm: 0.1 * mm)
    _, white, _ = maps.modulated(anatomy, Transform.of(anatomy), TEMPLATE_GRID)
    radius = np.linalg.norm(positions_mm(TEMPLATE_GRID) / 1.1 - (0, -15, 10), axis=-1)
    expected = np.linalg.det(AFFINE) / 1.1**3
    np.testing.assert_allclose(white[abs(radius - 30) < 5], expected, rtol=0.01)


def test_the_corrected_images_lose_the_gain_and_all_outside_the_skull(anatomy):
    gain = np.exp(apply_affine(np.linalg.inv(AFFINE), positions_mm(SCAN_GRID))[..., 0] / 300)
    scan = Volume(gain.astype(np.float32), SCAN_GRID)

    head = maps.corrected_head(scan, anatomy, anatomy.box[2])[anatomy.box[:2]]
    aligned = maps.aligned(maps.corrected_brain(scan, anatomy), anatomy, TEMPLATE_GRID)

    radius = np.linalg.norm(positions_mm(TEMPLATE_GRID) - (0, -15, 10), axis=-1)
    np.testing.assert_allclose(head[maps.intracranial(anatomy)], 1, atol=1e-3)
    np.testing.assert_allclose(aligned[radius < 57], 1, atol=1e-3)
    assert not aligned[radius > 71].any()
