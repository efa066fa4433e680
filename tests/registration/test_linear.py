import numpy as np
import pytest
from registration.phantoms import GRIDS, inside, positions_mm, sampled
from scipy import linalg, ndimage

from morphodx.registration import rigid
from morphodx.registration.layout import pack_pair
from morphodx.registration.linear import gauss_newton
from morphodx.registration.pyramid import Level, pyramid


def head(shape):
    """Return an image with features at several scales, and room around it to move in."""
    noise = np.random.default_rng(1).normal(size=shape)
    bands = [ndimage.gaussian_filter(noise, sigma) for sigma in (1.5, 5)]
    texture = 1 + sum(0.2 * band / band.std() for band in bands)
    return ndimage.gaussian_filter(texture * inside(shape, 0.6), 0.7)


def motion(shape, spacing, degrees, shift_mm):
    """Return turns about the centre in each plane of long axes, and a shift along those axes."""
    long = np.array(shape) > 10
    upper = np.triu(np.outer(long, long), 1) * np.radians(degrees)
    matrix = linalg.block_diag(linalg.expm(upper - upper.T), 1)
    centre = np.array(shape) * spacing / 2
    matrix[:-1, -1] = centre - matrix[:-1, :-1] @ centre + shift_mm * long
    return matrix


def moved(points, matrix):
    return points @ matrix[:-1, :-1].T + matrix[:-1, -1]


@pytest.mark.parametrize(("degrees", "shift_mm"), [(15, -15), (-15, 15), (3, 0.4)])
@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_recovers_a_known_motion(shape, spacing, degrees, shift_mm):
    spacing = 2 * np.array(spacing)
    image, points = head(shape), positions_mm(shape, spacing)
    truth = motion(shape, spacing, degrees, shift_mm)

    found = rigid(image, sampled(image, moved(points, truth), spacing), spacing)

    assert np.abs(moved(points, found) - moved(points, truth))[inside(shape, 0.6)].max() < 0.2
    np.testing.assert_allclose(found[:-1, :-1] @ found[:-1, :-1].T, np.eye(len(shape)), atol=1e-9)


@pytest.mark.parametrize("image", [np.zeros((30, 40)), np.full((9, 30, 40), 7), head((30, 40))])
def test_equal_images_give_the_identity(image):
    np.testing.assert_allclose(rigid(image, image), np.eye(image.ndim + 1), atol=1e-9)


def test_twelve_generators_make_the_search_affine():
    shape, spacing = (44, 36, 52), (3.0, 4.0, 2.4)
    truth = motion(shape, spacing, 5, 3) @ [
        [1.08, 0.04, 0, -7],
        [0, 0.93, 0, 5],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
    ]
    image, points = head(shape), positions_mm(shape, spacing)
    _, pair = pack_pair(image, sampled(image, moved(points, truth), spacing), spacing)

    found = np.eye(4)
    for level in pyramid(Level(pair, spacing)):
        found = gauss_newton(level, np.eye(16).reshape(16, 4, 4)[:12], found)

    assert np.abs(moved(points, found) - moved(points, truth))[inside(shape, 0.6)].max() < 0.2
