import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from morphodx.registration import jacobian_determinant
from morphodx.registration.greedy import Stage, greedy


def test_a_known_field_is_recovered_without_folding(rng):
    shape = (30, 36, 42)
    image = gaussian_filter(rng.normal(size=shape), 1.5)
    image = 0.6 + 0.2 * image / image.std()
    truth = gaussian_filter(rng.normal(size=(3, *shape)), (0, 8, 8, 8))
    truth *= 0.7 / truth.std()
    reference = map_coordinates(image, np.indices(shape) + truth, mode="nearest")
    field = np.zeros(truth.shape, np.float32)

    moving = np.array([image, np.ones(shape)], np.float32)
    greedy(moving, reference.astype(np.float32), field, Stage(40, 1.5, 0.5))

    assert np.linalg.norm(field - truth, axis=0)[3:-3, 3:-3, 3:-3].mean() < 0.2
    assert jacobian_determinant(np.moveaxis(field, 0, -1)).min() > 0
