import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage

from morphodx.image.smooth import gaussian
from morphodx.runtime.errors import MorphodxError


@example([(5, 1.0), (7, 0.0)])
@given(st.lists(st.tuples(st.integers(1, 23), st.floats(0, 6)), min_size=1, max_size=3))
def test_equals_scipy_for_any_shape_and_sigmas(axes):
    shape, sigmas = zip(*axes, strict=True)
    array = np.random.default_rng(0).random(shape)

    smooth = gaussian(array, sigmas)

    np.testing.assert_allclose(smooth, ndimage.gaussian_filter(array, sigmas), atol=2e-6)


@pytest.mark.parametrize("shape", [(61, 70), (9, 50, 67), (50, 1, 67), (2, 2, 2), (5000,)])
def test_one_sigma_serves_every_axis(rng, shape):
    array = rng.random(shape, np.float32)

    np.testing.assert_allclose(
        gaussian(array, 1.7), ndimage.gaussian_filter(array, 1.7), atol=2e-6, strict=True
    )


def test_takes_any_type_and_strides_and_leaves_its_input(rng):
    array = rng.integers(0, 255, (12, 30, 17), np.uint8).T[::-1, ::2]
    array.flags.writeable = False

    expected = ndimage.gaussian_filter(array.astype(float), 1)

    np.testing.assert_allclose(gaussian(array, 1), expected, atol=1e-3)


@pytest.mark.parametrize("sigma", [-1, np.nan, (1, 2, 3)])
def test_refuses_a_bad_sigma(sigma):
    with pytest.raises(MorphodxError, match="sigma_voxels"):
        gaussian(np.ones((4, 5)), sigma)


def test_refuses_four_axes():
    with pytest.raises(MorphodxError, match="three axes"):
        gaussian(np.ones((4, 5, 6, 3)), 1)
