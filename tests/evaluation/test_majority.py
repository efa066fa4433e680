import numpy as np
import pytest

from morphodx.evaluation import Samples, evaluate, majority_baseline, make_folds
from morphodx.runtime.workers import Workers


@pytest.mark.parametrize(("sizes", "folds"), [((32, 32), 10), ((6, 6), 4), ((9, 30), 5)])
def test_guessing_is_exactly_at_chance(sizes, folds):
    samples = Samples(np.repeat([0, 1], sizes), np.arange(sum(sizes)), ("a", "b"))

    (outcome,) = evaluate(
        samples, make_folds(samples, folds, 3), [majority_baseline()], Workers(1)
    ).values()

    assert outcome.metrics["balanced_accuracy"].mean == pytest.approx(0.5)
    assert outcome.metrics["accuracy"].mean == pytest.approx(max(sizes) / sum(sizes))
