import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from morphodx.image.volume import Grid, Volume
from morphodx.preprocess.sampling import sampled_within, values_at


@pytest.mark.parametrize("order", "CF")
def test_values_at_points_are_scipys(rng, order):
    array = np.asarray(rng.random((5, 7, 9)), order=order)
    voxels = rng.uniform(0, [4, 6, 8], (50, 3)).T
    np.testing.assert_allclose(
        values_at(array, voxels), ndimage.map_coordinates(array, voxels, order=1), atol=1e-5
    )
    assert not values_at(array, voxels + 10).any()


@pytest.mark.parametrize("shape", [(5, 7, 9), (1, 7, 9), (5, 1, 9), (5, 7, 1), (1, 1, 9)])
def test_a_volume_on_another_grid_is_scipys_within_its_voxels_and_zero_beyond(rng, shape):
    data = np.asfortranarray(1 + rng.random(shape))
    source = Grid(shape, from_matvec(np.array([[0, 0, 1.5], [-2, 0, 0], [0, 3, 0]]), (-6, 4, -9)))
    grid = Grid((20, 17, 38), from_matvec(np.diag([0.9, 0.8, 0.7]), (-8, -6, -12)))
    between = from_matvec(np.eye(3) + rng.normal(0, 0.05, (3, 3)), (0.3, -0.2, 0.1))
    to_source = np.linalg.inv(source.vox_to_mm) @ between @ grid.vox_to_mm
    there = apply_affine(to_source, np.moveaxis(np.indices(grid.shape), 0, -1))
    inside = ((there >= -0.5) & (there <= np.subtract(shape, 0.5))).all(axis=-1)
    expected = ndimage.map_coordinates(data, np.moveaxis(there, -1, 0), order=1, mode="nearest")

    found = sampled_within(Volume(data, source), grid, between)

    assert 0 < inside.mean() < 1
    np.testing.assert_allclose(found, expected * inside, atol=1e-5)
