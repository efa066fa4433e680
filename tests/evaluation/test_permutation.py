from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from morphodx.evaluation import Pipeline, Prediction, Samples, evaluate, make_folds, table_baseline
from morphodx.evaluation.permutation import permutation_test, plan_exchange
from morphodx.runtime.workers import Workers


def samples_of(*courses, **more):
    """Return people with these labels at their visits."""
    people = np.repeat(np.arange(len(courses)), [len(course) for course in courses])
    return Samples(np.concatenate(courses), people, ("NC", "AD"), **more)


def given(values):
    scores = np.column_stack([-values, values])
    return Pipeline("given", lambda split: Prediction(scores[split.test]))


def p_value(samples, pipeline, permutations=19, seed=0):
    return permutation_test(samples, pipeline, permutations, Workers(1), folds=2, seed=seed).p


def test_every_exchange_that_keeps_a_persons_course_whole_is_equally_likely(rng):
    samples = samples_of([0, 1], [0, 0], [1, 1], [0], [1, 1, 1])
    exchange = plan_exchange(samples)

    seen = Counter(tuple(exchange.draw(rng)) for _ in range(1500))

    # Three people could have the changing course, and then any two of the other four be patients.
    assert len(seen) == 3 * 6
    assert stats.chisquare(list(seen.values())).pvalue > 0.01
    for labels in map(np.array, seen):
        courses = [tuple(dict.fromkeys(labels[samples.people == n])) for n in range(5)]
        assert sorted(courses) == [(0,), (0,), (0, 1), (1,), (1,)]


def test_the_null_is_that_of_the_mann_whitney_test(rng):
    samples = samples_of(*[[0]] * 24, *[[1]] * 16)
    values = rng.normal(0.5 * samples.labels)

    test = permutation_test(samples, given(values), 600, Workers(1), folds=2)

    assert test.null.mean() == pytest.approx(0.5, abs=0.012)
    assert test.null.std() == pytest.approx(np.sqrt(21 / (12 * 12 * 8) / 2), rel=0.1)
    assert test.p == pytest.approx((1 + np.sum(test.null >= test.observed - 1e-12)) / 601)


def test_p_is_uniform_when_people_have_like_scans_and_some_convert():
    samples = samples_of(*[[0, 0, 0]] * 8, *[[1, 1, 1]] * 5, *[[0, 1, 1]] * 3)
    values = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(16, 3))[samples.people] + 0.1 * rng.normal(size=(48, 3))
        values.append(p_value(samples, table_baseline("null", rows), 9, seed))

    assert (
        stats.chisquare(np.bincount(np.rint(np.multiply(values, 10)).astype(int))[1:]).pvalue > 0.01
    )


def test_a_score_that_only_follows_a_confound_is_not_significant_once_that_is_adjusted_for():
    courses, plain, matched = [[0]] * 30 + [[1]] * 30, [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        age = rng.normal(np.repeat([70, 78], 30), 6)
        pipeline = given(rng.normal(age, 3))
        plain.append(p_value(samples_of(*courses), pipeline, seed=seed))
        matched.append(p_value(samples_of(*courses, confounds=age[:, None]), pipeline, seed=seed))

    assert np.mean(plain) < 0.07
    assert np.mean(matched) == pytest.approx(0.5, abs=0.15)


def test_a_binary_confound_keeps_its_counts_of_each_class(rng):
    sex = np.r_[np.zeros(25), np.ones(5), np.zeros(8), np.ones(22)]
    samples = samples_of(*[[0]] * 30, *[[1]] * 30, confounds=sex[:, None])

    exchange = plan_exchange(samples)

    assert len(exchange.strata) == 2
    assert {exchange.draw(rng) @ sex for _ in range(20)} == {22}


def test_a_difference_is_found_even_if_only_patients_were_scanned_twice(rng):
    samples = samples_of(*[[0]] * 15, *[[1, 1]] * 15)

    assert p_value(samples, given(rng.normal(4 * samples.labels))) == 1 / 20


@pytest.mark.parametrize("people", [(20, 12), (12, 10, 10)])
def test_the_observed_score_is_the_first_repeats_for_any_number_of_jobs(simulate, people):
    cohort = simulate(people, effect=0.5, scans=2)
    samples, pipeline = cohort.samples, cohort.pipelines[0]

    one, many = (
        permutation_test(samples, pipeline, 4, Workers(jobs), folds=3, seed=7) for jobs in (1, 3)
    )

    (first,) = evaluate(samples, make_folds(samples, 3, 1, 7), [pipeline], Workers(1)).values()
    assert one.observed == pytest.approx(first.metrics["auc"].mean)
    assert one.p == 1 / 5
    np.testing.assert_equal(asdict(one), asdict(many))


def test_each_permutation_has_stratified_folds():
    samples = samples_of(*[[0]] * 12, *[[1]] * 4, confounds=np.ones((16, 1)))
    splits = []

    def predict(split):
        splits.append(split)
        return Prediction(np.zeros((len(split.test), 2)))

    test = permutation_test(samples, Pipeline("spy", predict), 10, Workers(1), folds=4)

    assert test.p == 1
    assert {tuple(np.bincount(split.labels)) for split in splits} == {(9, 3)}
    assert len({tuple(split.test) for split in splits}) > 35
