import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from morphodx.evaluation import Samples, evaluate, majority_baseline, make_folds, table_baseline
from morphodx.runtime.workers import Workers


def cohort(*sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Samples(labels, np.arange(len(labels)), tuple("ABC"[: len(sizes)]))


def test_the_majority_baseline_calls_everyone_healthy():
    samples = cohort(98, 28)

    outcomes = evaluate(samples, make_folds(samples, repeats=2), [majority_baseline()], Workers(1))

    means = {name: each.mean for name, each in outcomes["baseline:majority"].metrics.items()}
    assert means == pytest.approx(
        {"accuracy": 98 / 126, "balanced_accuracy": 0.5, "auc": 0.5, "specificity": 1}
        | {"sensitivity": 0, "precision": 0, "kappa": 0}
    )


@pytest.mark.parametrize("sizes", [(60, 20), (40, 25, 15)])
def test_the_table_baseline_is_a_discriminant_with_equal_priors(sizes, rng):
    samples = cohort(*sizes)
    columns = (rng.normal(size=(80, 3)) + samples.labels[:, None] / 2) * [10, 1, 0.01] + 70
    columns[rng.random(columns.shape) < 0.1] = np.nan
    split = make_folds(samples, folds=4).split(samples, 0, 0)
    priors = np.full(len(sizes), 1 / len(sizes))
    peer = make_pipeline(SimpleImputer(), LinearDiscriminantAnalysis("lsqr", priors=priors))

    scores = table_baseline("table", columns).predict(split).scores

    expected = peer.fit(columns[split.train], split.labels).predict_proba(columns[split.test])
    np.testing.assert_allclose(np.exp(scores), expected, atol=0.005)


def test_constant_and_empty_columns_add_nothing(rng):
    samples, ages = cohort(30, 12), rng.normal(70, 5, 42)
    split = make_folds(samples).split(samples, 0, 0)
    padded = np.column_stack([ages, np.full(42, 0.1), np.zeros(42), np.full(42, np.nan)])

    np.testing.assert_allclose(
        table_baseline("padded", padded).predict(split).scores,
        table_baseline("alone", ages).predict(split).scores,
    )
