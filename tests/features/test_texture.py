import numpy as np
from skimage.feature import graycomatrix, graycoprops

from morphodx.features.texture import MEASURES, co_occurrence, texture_measures


def test_measures_equal_scikit_images_within_a_mask(rng):
    image = np.sort(rng.random((23, 31), np.float32), axis=0)
    mask = np.zeros(image.shape, bool)
    mask[3:20, 5:] = True
    levels = (8 * image[3:20, 5:]).astype(np.uint8)
    counts = graycomatrix(levels, [1], np.pi / 4 * np.arange(4), 8, symmetric=True)
    expected = [graycoprops(counts.sum(axis=3, keepdims=True), name).item() for name in MEASURES]
    np.testing.assert_allclose(texture_measures(co_occurrence(image, mask, 8, 1)), expected)


def test_stripes_repeat_at_their_period():
    stripes = np.tile(np.float32([0, 1]), (6, 5))
    shares = co_occurrence(stripes, np.ones(stripes.shape, bool), 2, 2)
    np.testing.assert_allclose(shares, np.eye(2) / 2)


def test_a_flat_or_empty_slice_is_finite():
    flat = np.ones((5, 6), np.float32)
    for mask in (flat > 0, flat < 0):
        assert np.isfinite(texture_measures(co_occurrence(flat, mask, 4, 1))).all()
