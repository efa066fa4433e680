import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import linalg
from scipy.spatial.transform import Rotation

from morphodx.features.tensors import geodesic_anisotropy, gradient, jacobian_trace, stress
from morphodx.image.volume import Grid, Volume

SPACING_MM = np.array([1.5, 2.0, 3.0])
SLOPES = np.array([[0.1, 0.2, 0.0], [-0.05, -0.2, 0.3], [0.15, 0.0, 0.5]])


def linear_field(slopes, shape=(5, 7, 9)):
    points_mm = np.moveaxis(np.indices(shape), 0, -1) * SPACING_MM
    grid = Grid(shape, from_matvec(np.diag(SPACING_MM)[[2, 0, 1]] * [-1, 1, 1]))
    return Volume((points_mm @ slopes.T).astype(np.float32), grid)


@pytest.mark.parametrize(("shape", "axes"), [((5, 7, 9), [0, 1, 2]), ((5, 1, 9), [0, 2])])
def test_a_linear_field_has_its_matrix_as_gradient(shape, axes):
    slopes, expected = gradient(linear_field(SLOPES, shape)), SLOPES[np.ix_(axes, axes)]
    assert np.allclose(np.moveaxis(slopes, (0, 1), (-2, -1)), expected, atol=1e-5)
    assert np.allclose(jacobian_trace(slopes), len(axes) + np.trace(expected), atol=1e-5)


@pytest.mark.parametrize("size", [2, 3])
def test_anisotropy_is_the_norm_of_the_deviatoric_logarithm(size, rng):
    slopes = rng.normal(0, 0.15, (size, size, 40)).astype(np.float32)
    expected = []
    for each in np.moveaxis(slopes, -1, 0):
        log = linalg.logm(linalg.polar(np.eye(size) + each)[1])
        expected.append(np.linalg.norm(log - np.trace(log) / size * np.eye(size)))
    np.testing.assert_allclose(geodesic_anisotropy(slopes), expected, atol=1e-4)


@pytest.mark.parametrize("scale", [0, 1, 1.4])
def test_turning_and_growing_are_isotropic(scale):
    jacobian = scale * Rotation.from_rotvec([0.2, -0.1, 0.4]).as_matrix()
    assert geodesic_anisotropy(gradient(linear_field(jacobian - np.eye(3)))).max() < 1e-3


def test_a_stretched_bar_has_stress_along_its_length_alone():
    slopes = gradient(linear_field(0.1 * np.diag([-0.3, 1, -0.3])))
    np.testing.assert_allclose(stress(slopes, 0.3)[:, 2, 3, 4], [0, 0, 0, 0.1, 0, 0], atol=1e-6)


def test_stress_components_keep_the_tensors_norm():
    strain, ratio = (SLOPES + SLOPES.T) / 2, 0.4
    lame, shear = ratio / (1 + ratio) / (1 - 2 * ratio), 1 / (2 + 2 * ratio)
    tensor = lame * np.trace(strain) * np.eye(3) + 2 * shear * strain
    found = stress(gradient(linear_field(SLOPES)), ratio)
    assert np.allclose(np.linalg.norm(found, axis=0), np.linalg.norm(tensor), atol=1e-5)
