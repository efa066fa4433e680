import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphodx.evaluation import Samples, make_folds
from morphodx.runtime.errors import MorphodxError


def cohort(*sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Samples(labels, np.arange(len(labels)), ("NC", "MCI", "AD")[-len(sizes) :])


@given(st.lists(st.integers(7, 40), min_size=2, max_size=3), st.integers(2, 7))
def test_folds_are_as_even_as_can_be(sizes, count):
    samples = cohort(*sizes)

    for fold in make_folds(samples, folds=count, repeats=2).fold:
        assert np.ptp(np.bincount(fold, minlength=count)) <= 1
        for label in range(len(sizes)):
            assert np.ptp(np.bincount(fold[samples.labels == label], minlength=count)) <= 1


@given(st.integers(0, 10_000))
def test_no_split_parts_a_person_whose_scans_have_several_labels(seed):
    rng = np.random.default_rng(seed)
    samples = Samples(rng.integers(0, 2, 90), 5 * rng.integers(0, 30, 90), ("NC", "AD"))
    folds = make_folds(samples, folds=4, repeats=1, seed=seed)

    for outer in (folds.split(samples, 0, fold) for fold in range(4)):
        for split in (outer, *(inner for inner, _ in outer.inner)):
            assert not set(samples.people[split.train]) & set(samples.people[split.test])
            assert set(split.labels) == set(samples.labels[split.test]) == {0, 1}
            np.testing.assert_array_equal(split.labels, samples.labels[split.train])
        assert sorted(np.concatenate([inner.test for inner, _ in outer.inner])) == list(outer.train)
        for inner, places in outer.inner:
            np.testing.assert_array_equal(outer.train[places], inner.test)


def test_the_seed_fixes_the_folds_and_repeats_differ():
    first, again, other = (make_folds(cohort(30, 12), repeats=2, seed=s).fold for s in (4, 4, 5))

    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    assert (first[0] != first[1]).any()


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((4, 4), {}, r"fewer people \(8\) than folds \(10\).*--folds 4"),
        ((50, 6), {}, r"class 'AD' has 6 people. Use --folds 6"),
        ((50, 1), {"folds": 2}, "class 'AD' has 1 person, and each class needs at least 4"),
        ((50, 0), {}, "class 'AD' has 0 people"),
        ((50,), {}, "two classes or more; got only AD"),
        ((20, 20), {"folds": 1}, "folds must be 2 or more; got 1"),
        ((20, 20), {"repeats": 0}, "repeats must be 1 or more"),
        ((20, 20), {"seed": -1}, "seed must be 0 or more"),
    ],
)
def test_an_impossible_request_is_explained(sizes, options, message):
    with pytest.raises(MorphodxError, match=message):
        make_folds(cohort(*sizes), **options)


def test_people_are_counted_and_not_their_scans():
    people = np.repeat(np.arange(10), 6)

    with pytest.raises(MorphodxError, match="has 5 people"):
        make_folds(Samples(people % 2, people, ("NC", "AD")))


@pytest.mark.parametrize("seed", range(5))
def test_a_hold_out_tests_a_share_of_each_class_and_never_parts_a_person(seed):
    rng = np.random.default_rng(seed)
    diagnosis = np.repeat([0, 1, 2], [50, 21, 9])
    people = rng.permutation(np.repeat(np.arange(80), rng.integers(1, 4, 80)))
    samples = Samples(diagnosis[people], people, ("A", "B", "C"))

    folds = make_folds(samples, folds=20, repeats=4, seed=seed, holdout=0.2)

    assert folds.count == 1
    assert len(np.unique(folds.fold, axis=0)) == 4
    for split in (folds.split(samples, repeat, 0) for repeat in range(4)):
        assert len(split.train) + len(split.test) == len(people)
        assert not set(people[split.train]) & set(people[split.test])
        assert np.bincount(diagnosis[np.unique(people[split.test])]).tolist() == [10, 4, 2]


def test_a_hold_out_keeps_together_a_person_whose_label_changes():
    people = np.r_[np.arange(20), np.arange(12, 22)]
    samples = Samples(np.repeat([0, 1], [20, 10]), people, ("A", "B"))

    for fold in make_folds(samples, repeats=20, holdout=0.2).fold:
        assert not set(people[fold == 0]) & set(people[fold < 0])
        assert np.bincount(samples.labels[fold == 0]).tolist() == [4, 2]


@pytest.mark.parametrize(
    ("holdout", "message"),
    [(20, "between 0 and 1"), (0, "between 0 and 1"), (np.nan, "got nan"), (0.8, "'B' has 5")],
)
def test_an_impossible_hold_out_is_refused(holdout, message):
    samples = Samples(np.repeat([0, 1], [20, 5]), np.arange(25), ("A", "B"))

    with pytest.raises(MorphodxError, match=message):
        make_folds(samples, holdout=holdout)
