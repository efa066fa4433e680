import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from morphodx.image.resample import resample
from morphodx.image.volume import Grid, Volume

PSR = Grid((9, 7, 11), np.array([[0, 0, 1.5, -6], [-2, 0, 0, 8], [0, 3, 0, -9], [0, 0, 0, 1.0]]))
LAS = Grid((13, 17, 19), from_matvec(np.diag([-1.3, 1.1, 1.2]), [9, -9, -11]))


@pytest.mark.parametrize("nearest", [False, True])
@given(seed=st.integers(0, 1000))
def test_agrees_with_scipy_inside_and_is_zero_outside(nearest, seed):
    rng = np.random.default_rng(seed)
    data = rng.random(PSR.shape, np.float32)
    between = from_matvec(euler2mat(*rng.normal(0, 0.4, 3)), rng.normal(0, 2, 3))
    source_mm = apply_affine(between, LAS.to_mm(np.moveaxis(np.indices(LAS.shape), 0, -1)))
    voxels = apply_affine(np.linalg.inv(PSR.vox_to_mm), source_mm)
    inside = np.all((voxels >= -0.5) & (voxels <= np.array(PSR.shape) - 0.5), axis=-1)
    expected = ndimage.map_coordinates(
        data, np.moveaxis(voxels, -1, 0), order=0 if nearest else 1, mode="nearest"
    )

    result = resample(Volume(data, PSR), LAS, grid_mm_to_source_mm=between, nearest=nearest)

    assert 0 < inside.mean() < 1
    np.testing.assert_allclose(result.data, expected * inside, atol=1e-5)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16])
def test_nearest_keeps_labels_and_their_type(dtype, rng):
    labels = Volume(rng.integers(0, 3, PSR.shape).astype(dtype), PSR)

    result = resample(labels, PSR.in_ras_order(), nearest=True)

    np.testing.assert_array_equal(result.data, labels.in_ras_order().data, strict=True)


def test_a_single_slice_is_as_thick_as_its_voxels(rng):
    plane = Volume(rng.random((5, 1, 4), np.float32), Grid((5, 1, 4), np.diag([1.0, 3, 1, 1])))
    across = Grid((5, 5, 4), from_matvec(np.eye(3), [0, -2, 0]))

    result = resample(plane, across).data

    np.testing.assert_allclose(result, plane.data * np.array([0, 1, 1, 1, 0])[:, None])
