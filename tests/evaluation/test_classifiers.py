from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from morphodx.evaluation.classifiers import CLASSIFIERS, Classifier
from morphodx.learn import GEPSVM, LeastSquaresTwinSVM, TwinSVM
from morphodx.runtime.errors import MorphodxError

every_step = pytest.mark.parametrize("name", CLASSIFIERS)


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(Classifier, "tolerance", 1e-9)


def problem(rng, columns=25, people=60, shift=0.8):
    """Return training rows, their classes (one in three is positive), new rows and theirs."""
    positive = np.arange(people + 90) % 3 == 0
    rows = rng.normal(size=(len(positive), columns))
    rows[:, :6] += shift * positive[:, None]
    rows = (rows - rows[:people].mean(axis=0)) / np.sqrt(rows[:people].var(axis=0).sum())
    return rows[:people], positive[:people], rows[people:], positive[people:]


def each_candidate(step, train, positive, rows):
    """Yield each candidate's decisions and settings, and the columns that it uses."""
    decisions = step.decide(train, positive, rows, step.candidates)
    for s, decision in enumerate(decisions):
        chosen = {name: values[s] for name, values in step.candidates.items()}
        count = int(min(chosen["components"], train.shape[1]))
        yield decision, chosen, train[:, :count], rows[:, :count]


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 0), ("poly", 1), ("sigmoid", 0)])
def test_kernel_svms_equal_libsvm(kernel, offset, rng):
    train, positive, rows, _ = problem(rng)
    step = CLASSIFIERS[f"svm-{kernel}"]

    for decision, chosen, seen, new in each_candidate(step, train, positive, rows):
        gamma, penalty = step.gamma / seen.var(axis=0).sum(), chosen["penalty"]
        peer = SVC(
            kernel=kernel, gamma=gamma, coef0=offset, C=penalty, class_weight="balanced", tol=1e-9
        )
        expected = peer.fit(seen, positive).decision_function(new)
        np.testing.assert_allclose(decision, expected, atol=1e-4)


@pytest.mark.parametrize("decimals", [8, 1])
def test_adaboost_equals_scikit_learns(decimals, rng):
    train, positive, _, _ = problem(rng, people=150)
    train = train.round(decimals)  # one decimal leaves many ties
    weights = 1 / np.bincount(positive)[positive.astype(int)]
    # Two stumps that split the training rows alike may differ on new ones.
    for decision, _, seen, _ in each_candidate(CLASSIFIERS["adaboost"], train, positive, train):
        peer = AdaBoostClassifier(n_estimators=50, random_state=0).fit(seen, positive, weights)
        np.testing.assert_allclose(2 * decision, peer.decision_function(seen), atol=1e-9)


def test_adaboost_stops_at_a_perfect_stump_and_cuts_midway():
    step = replace(CLASSIFIERS["adaboost"], components=2)
    train, positive = np.array([[0.0, 1], [5, 2], [1, 6], [4, 7]]), np.arange(4) > 1

    decisions = step.decide(train, positive, np.array([[9, 3.9], [9, 4.1]]), step.candidates)

    assert decisions.tolist() == [[-1, 1]]


@pytest.mark.parametrize("decimals", [8, 0])
def test_adaboost_is_moved_by_neither_rounding_nor_a_columns_sign(decimals, rng):
    # Few people give many equal stumps, and small errors, which magnify any drift in the weights.
    step, positive = CLASSIFIERS["adaboost"], np.arange(20) % 2 == 1
    for _ in range(50):
        rows = rng.normal(size=(40, 12)).round(decimals)
        rows[:20, 0] += positive
        moved = rows * rng.normal(1, 1e-8, rows.shape)
        if decimals:  # whole numbers often lie midway, where a sign must decide
            moved *= rng.choice([-1, 1], 12)

        first, second = (step.decide(v[:20], positive, v, step.candidates) for v in (rows, moved))

        np.testing.assert_allclose(first, second, atol=1e-9)


def test_naive_bayes_equals_scikit_learns(rng):
    train, positive, rows, _ = problem(rng)
    step = CLASSIFIERS["bayes"]

    for decision, _, seen, new in each_candidate(step, train, positive, rows):
        peer = GaussianNB(priors=[0.5, 0.5], var_smoothing=step.smoothing).fit(seen, positive)
        np.testing.assert_allclose(decision, peer.predict_joint_log_proba(new) @ [-1, 1])


def test_intervals_vote_as_worked_by_hand():
    train, positive = np.array([[0.0], [1], [3], [4], [2], [6]]), np.arange(6) > 3
    step = replace(CLASSIFIERS["vfi"], components=1)
    # The cuts are 0, 2, 4 and 6. From 2 to 4 lie 1.5 of 4 negatives and 0.5 of 2 positives, and
    # from 0 to 2 the same; from 4 to 6 lie 0.5 of 4 and 0.5 of 2.
    expected = {-1: -1, 1: -0.2, 3: -0.2, 4: (-0.2 + 1 / 3) / 2, 5: 1 / 3, 7: 1}

    votes = step.decide(train, positive, np.array([[*expected]], float).T, step.candidates)

    np.testing.assert_allclose(votes[0], [*expected.values()])


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("columns", [25, 140])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("name", "estimator"), [("gepsvm", GEPSVM), ("tsvm", TwinSVM), ("ls-tsvm", LeastSquaresTwinSVM)]
)
def test_steps_decide_as_their_estimators(name, estimator, kernel, columns, rng):
    train, positive, rows, _ = problem(rng, columns)
    step = CLASSIFIERS[name if kernel == "linear" else f"{name}-rbf"]

    for decision, chosen, seen, new in each_candidate(step, train, positive, rows):
        # A linear estimator's ridge and distances are relative to the variance that it is given.
        variance = seen.var(axis=0).sum() if kernel == "linear" else 1
        penalty = {"C": chosen["penalty"]} if "penalty" in chosen else {}
        model = estimator(
            kernel=kernel, gamma=0.5, ridge=chosen["ridge"] / variance, rescale=False, **penalty
        )
        expected = model.fit(seen, positive).decision_function(new) * np.sqrt(variance)
        np.testing.assert_allclose(decision, expected, atol=1e-4)


@every_step
def test_a_difference_is_found_in_new_people(name, rng):
    train, positive, rows, truth = problem(rng, shift=1.5)
    step = CLASSIFIERS[name]

    for decision in step.decide(train, positive, rows, step.candidates):
        assert roc_auc_score(truth, decision) > 0.85


@pytest.mark.parametrize("name", ["svm-rbf", "svm-poly", "gepsvm-rbf", "tsvm-rbf", "ls-tsvm-rbf"])
def test_kernels_separate_rings(name):
    rows, labels = make_circles(200, noise=0.08, factor=0.4, random_state=0)
    step, positive = CLASSIFIERS[name], labels == 1

    for decision in step.decide(rows[:100], positive[:100], rows[100:], step.candidates):
        assert roc_auc_score(positive[100:], decision) > 0.98


@every_step
@pytest.mark.parametrize("columns", [25, 140])
def test_a_decision_depends_on_no_other_row_or_candidate(name, columns, rng):
    train, positive, rows, _ = problem(rng, columns)
    step = CLASSIFIERS[name]

    together = step.decide(train, positive, np.concatenate([train, rows]), step.candidates)

    for s, expected in enumerate(together[:, -1]):
        alone = {key: values[s : s + 1] for key, values in step.candidates.items()}
        assert step.decide(train, positive, rows[-1:], alone) == pytest.approx(expected, abs=1e-6)


@every_step
@pytest.mark.parametrize("columns", [1, 5, 30])
def test_degenerate_columns_and_rows_give_finite_decisions(name, columns, rng):
    step, positive = CLASSIFIERS[name], np.arange(12) < 4
    noise = rng.normal(size=(12, columns))
    cases = [
        (np.zeros_like(noise), positive),
        (np.full_like(noise, 0.1), positive),
        (noise * (np.arange(columns) % 2), positive),
        (np.tile(noise[:2], (6, 1)), positive),
        (noise * positive[:, None], positive),
        (noise, np.arange(12) < 1),
    ]

    for train, labels in cases:
        decisions = step.decide(train, labels, np.concatenate([train, noise]), step.candidates)
        assert decisions.shape == (len(step.candidates["components"]), 24)
        assert np.isfinite(decisions).all()


def test_a_given_setting_is_not_tuned():
    candidates = replace(CLASSIFIERS["tsvm"], penalty="0.7", components=5).candidates

    assert {name: values.tolist() for name, values in candidates.items()} == {
        "ridge": [0.3, 0.01],
        "components": [5, 5],
        "penalty": [0.7, 0.7],
    }


@pytest.mark.parametrize(
    ("name", "setting"),
    [("svm", {"penalty": 0}), ("adaboost", {"rounds": 2.5}), ("svm-rbf", {"scheme": "all"})],
)
def test_a_bad_setting_is_named(name, setting):
    with pytest.raises(MorphodxError, match=next(iter(setting))):
        replace(CLASSIFIERS[name], **setting)
