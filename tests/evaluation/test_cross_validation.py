from dataclasses import asdict, replace

import numpy as np
import pytest

from morphodx.evaluation import Pipeline, Prediction, evaluate, make_folds
from morphodx.runtime.workers import Workers


def run(cohort, folds=4, repeats=2, jobs=1):
    dealt = make_folds(cohort.samples, folds, repeats)
    return evaluate(cohort.samples, dealt, cohort.pipelines, Workers(jobs))


@pytest.mark.parametrize("people", [(30, 14), (16, 12, 10)])
def test_a_clear_difference_is_found_in_the_right_slices(simulate, people):
    outcomes = run(simulate(people, effect=0.8, width=100))

    for name in ("svm", "gepsvm", "tsvm"):
        outcome = outcomes[f"field+pca+{name}"]
        assert outcome.metrics["balanced_accuracy"].mean > 0.95
        assert outcome.choices["slice"] == {0: 0, 1: 1, 2: 1, 3: 0}
        assert sum(outcome.choices["components"].values()) == pytest.approx(1)


@pytest.mark.parametrize("scans", [1, 3])
def test_shuffled_labels_give_chance(simulate, scans):
    results = []
    for seed in range(20):
        cohort = simulate(people=(20, 10), effect=0.8, scans=scans, seed=seed)
        shuffled = np.random.default_rng(seed + 100).permutation(cohort.samples.labels[::scans])
        cohort.samples = replace(cohort.samples, labels=np.repeat(shuffled, scans))
        outcomes = run(cohort, repeats=1).values()
        results.append(
            [[o.metrics[m].mean for m in ("balanced_accuracy", "auc")] for o in outcomes]
        )

    np.testing.assert_allclose(np.mean(results, axis=0), 0.5, atol=0.08)  # 2.5 standard errors


@pytest.mark.parametrize("people", [(30, 14), (16, 12, 10)])
def test_a_test_folds_labels_never_change_its_scores(simulate, people):
    cohort = simulate(people, scans=2)
    folds = make_folds(cohort.samples, folds=4, repeats=1)
    tested = folds.fold[0] == 2
    labels = np.where(tested, (cohort.samples.labels + 1) % len(people), cohort.samples.labels)

    before, after = (
        evaluate(samples, folds, cohort.pipelines, Workers(1))
        for samples in (cohort.samples, replace(cohort.samples, labels=labels))
    )

    for name in before:
        np.testing.assert_array_equal(before[name].scores[0, tested], after[name].scores[0, tested])
        assert (before[name].scores[0, ~tested] != after[name].scores[0, ~tested]).any()


def test_a_test_scans_score_does_not_depend_on_the_other_test_scans(simulate):
    cohort = simulate()
    split = make_folds(cohort.samples, folds=4).split(cohort.samples, 0, 0)

    for pipeline in cohort.pipelines:
        alone = pipeline.predict(replace(split, test=split.test[:1])).scores
        np.testing.assert_allclose(alone, pipeline.predict(split).scores[:1], atol=1e-9)


def test_any_number_of_jobs_gives_the_same_results(simulate):
    cohort = simulate(scans=2)

    one, many = (
        {name: asdict(outcome) for name, outcome in run(cohort, jobs=jobs).items()}
        for jobs in (1, 3)
    )

    np.testing.assert_equal(one, many)


def test_the_smallest_cohort_runs(simulate):
    outcomes = run(simulate(people=(4, 4), effect=2.0), folds=2)

    assert outcomes["field+pca+tsvm"].metrics["accuracy"].mean > 0.8
    assert outcomes["field+pca+tsvm"].metrics["accuracy"].ci95[0] < 0.7


def test_a_pipeline_that_gives_nan_is_named(simulate):
    cohort = simulate()
    cohort.pipelines = [Pipeline("mine", lambda s: Prediction(np.full((len(s.test), 2), np.nan)))]

    with pytest.raises(ValueError, match="Pipeline mine gave a score that is not finite"):
        run(cohort)
