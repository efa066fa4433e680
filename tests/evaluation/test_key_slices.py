from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from morphodx.evaluation import inter_class_variance, make_folds
from morphodx.evaluation.key_slices import KeySlices
from morphodx.runtime.workers import Workers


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
    slices = KeySlices(replace(cohort.source, key_fraction=fraction), Workers(1))

    chosen = slices(make_folds(cohort.samples).split(cohort.samples, 0, 0)).choices["slice"]

    assert sum(chosen.values()) == count
    assert chosen[1] + chosen[2] == min(count, 2)


def test_a_constant_block_adds_nothing(simulate, build):
    cohort = simulate()
    block = np.hstack(cohort.blocks[0])
    split = make_folds(cohort.samples).split(cohort.samples, 0, 0)

    alone, beside = (
        KeySlices(build.source(*blocks, groups=4), Workers(1))(split).gram
        for blocks in ([block], [block, np.full_like(block, 0.7)])
    )

    np.testing.assert_allclose(2 * beside.products, alone.products, atol=1e-12)


def test_the_columns_and_the_gram_matrix_hold_the_same_features(simulate):
    cohort = simulate(effect=1.0)
    split = make_folds(cohort.samples).split(cohort.samples, 0, 0)
    features = KeySlices(cohort.source, Workers(1))(split)

    used = np.flatnonzero(features.weights)
    rows = features.columns(used)

    assert set(used % 120 // 30) == {1, 2}
    for gram in (features.gram, replace(features, known_gram=None).gram):
        np.testing.assert_allclose(gram.products, rows @ rows[: len(split.train)].T, atol=1e-6)
        np.testing.assert_allclose(gram.norms, (rows**2).sum(axis=1), atol=1e-6)
