import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphodx.image.volume import Grid, Volume

PSR = np.array([[0, 0, 1.5, -6], [-2, 0, 0, 4], [0, 3, 0, -9], [0, 0, 0, 1.0]])


def test_geometry_of_a_grid_that_is_not_ras():
    grid = Grid((5, 7, 9), PSR)

    np.testing.assert_allclose(grid.spacing_mm, [2, 3, 1.5])
    assert grid.voxel_ml == pytest.approx(0.009)
    np.testing.assert_allclose(grid.to_mm(np.array([1, 2, 4])), [0, 2, -3])
    assert str(grid) == "5×7×9 voxels of 2×3×1.5 mm, axes PSR, the first at (-6, 4, -9)"


def test_grids_match_to_header_rounding_and_never_as_mirror_images():
    grid = Grid((5, 7, 9), PSR / 3)

    assert grid.matches(Grid((5, 7, 9), (PSR / 3).astype(np.float32).astype(float)))
    assert not grid.matches(Grid((5, 7, 9), np.diag([-1, 1, 1, 1]) @ PSR / 3))
    assert not grid.matches(Grid((5, 9, 7), PSR / 3))


@given(
    order=st.permutations(range(3)),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    shape=st.sampled_from([(5, 7, 9), (4, 1, 6)]),
)
def test_ras_order_leaves_every_voxel_where_it_was(order, signs, shape):
    vox_to_mm = np.eye(4)
    vox_to_mm[:3] = np.c_[np.diag([1, 2, 3])[:, order] * signs + 0.1, [5, -7, 11]]
    grid = Grid(shape, vox_to_mm)
    positions = grid.to_mm(np.moveaxis(np.indices(shape), 0, -1))

    ras = Volume(positions, grid).in_ras_order()

    np.testing.assert_allclose(
        ras.data, ras.grid.to_mm(np.moveaxis(np.indices(ras.grid.shape), 0, -1)), atol=1e-9
    )
    assert (np.diag(ras.grid.vox_to_mm)[:3] > 0.8).all()
    assert ras.data.flags.c_contiguous
