from itertools import combinations

import numpy as np
import pytest

from morphodx.evaluation import KeySliceKernel, inter_class_variance, make_folds


@pytest.mark.parametrize("classes", [2, 3])
def test_inter_class_variance_is_the_squared_distance_between_class_means(classes, rng):
    slices, labels = rng.normal(3, 1, (4, 23, 11)), np.arange(23) % (classes + 1) - 1
    means = [slices[:, labels == label].mean(axis=1) for label in range(classes)]

    variance = inter_class_variance(slices @ slices.swapaxes(1, 2), labels)

    expected = sum(((a - b) ** 2).sum(axis=1) for a, b in combinations(means, 2))
    np.testing.assert_allclose(variance, expected)


@pytest.mark.parametrize(("fraction", "count"), [(0, 4), (0.5, 2), (1, 1)])
def test_the_fraction_sets_how_many_slices_are_kept(simulate, fraction, count):
    cohort = simulate(effect=1.0, width=200)
    kernel = KeySliceKernel(cohort.kernel.intensity_grams, cohort.kernel.block_grams, fraction)

    chosen = kernel(make_folds(cohort.samples).split(cohort.samples, 0, 0)).choices["slice"]

    assert sum(chosen.values()) == count
    assert chosen[1] + chosen[2] == min(count, 2)


def test_a_constant_block_adds_nothing(simulate):
    cohort = simulate()
    intensity, blocks = cohort.kernel.intensity_grams, cohort.kernel.block_grams
    split = make_folds(cohort.samples).split(cohort.samples, 0, 0)

    alone = KeySliceKernel(intensity, blocks[:1])(split)
    beside = KeySliceKernel(intensity, np.stack([blocks[0], np.full_like(blocks[0], 0.7)]))(split)

    np.testing.assert_allclose(2 * beside.test, alone.test, atol=1e-12)
