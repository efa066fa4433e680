"""The Gram route against the same steps written plainly on the features."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from morphodx.evaluation import Chain, classifiers, evaluate, make_folds, make_pipelines
from morphodx.evaluation.calibration import fit_calibration
from morphodx.learn import GEPSVM, TwinSVM
from morphodx.learn.schemes import contests, worst_contest
from morphodx.runtime.workers import Workers


def plain_features(cohort, split):
    train = cohort.intensities[:, split.train]
    gap = train[:, split.labels == 1].mean(axis=1) - train[:, split.labels == 0].mean(axis=1)
    variance = (gap**2).sum(axis=1)
    blocks = [np.hstack(block[variance > variance.max() / 2]) for block in cohort.blocks]
    return np.hstack([b / np.sqrt(2 * b[split.train].var(axis=0).sum()) for b in blocks])


def plain_decisions(cohort, split, name):
    """Return (candidates, test scans) from scikit-learn's PCA and an estimator."""
    features = plain_features(cohort, split)
    all_scores = PCA(0.95, svd_solver="full").fit(features[split.train]).transform(features)
    candidates, result = classifiers.CLASSIFIERS[name].candidates, []
    for values in zip(*candidates.values(), strict=True):
        setting = dict(zip(candidates, values, strict=True))
        scores = all_scores[:, : int(min(setting["components"], all_scores.shape[1]))]
        # The estimators' ridge is relative to the variance that they are given.
        ridge = setting.get("ridge", 1) / scores[split.train].var(axis=0).sum()
        model = {
            "svm": SVC(
                kernel="linear", C=setting.get("penalty"), class_weight="balanced", tol=1e-8
            ),
            "gepsvm": GEPSVM(ridge=ridge, rescale=False),
            "tsvm": TwinSVM(C=setting.get("penalty"), ridge=ridge, rescale=False, tol=1e-8),
        }[name]
        decisions = model.fit(scores[split.train], split.labels).decision_function(scores)
        seen = decisions[split.train]
        result.append((decisions[split.test] - seen.mean()) / seen.std())
    return np.array(result)


def plain_tuned_scores(cohort, split, name):
    held_out = np.hstack([plain_decisions(cohort, inner, name) for inner, _ in split.inner])
    labels = np.concatenate([split.labels[places] for _, places in split.inner])
    weights = 1 / np.bincount(labels)[labels]
    thresholds = np.average(held_out, axis=1, weights=weights, keepdims=True)
    scales = np.sqrt(np.average((held_out - thresholds) ** 2, axis=1, weights=weights))[:, None]
    best = np.argmax(np.tanh((2 * labels - 1) * (held_out - thresholds) / scales) @ weights)
    return ((plain_decisions(cohort, split, name) - thresholds) / scales)[best]


@pytest.mark.parametrize("name", ["svm", "gepsvm", "tsvm"])
def test_the_gram_route_predicts_as_a_plain_scikit_learn_pipeline(
    simulate, build, monkeypatch, name
):
    cohort = simulate()
    folds = make_folds(cohort.samples, folds=4, repeats=1)
    pipelines = build.pipelines(cohort.source, f"field+pca+{name}")
    expected = np.empty(len(cohort.samples.labels))
    for split in (folds.split(cohort.samples, 0, fold) for fold in range(4)):
        expected[split.test] = plain_tuned_scores(cohort, split, name)

    usual = evaluate(cohort.samples, folds, pipelines, Workers(1))[f"field+pca+{name}"]
    monkeypatch.setattr(classifiers.Classifier, "tolerance", 1e-8)
    exact = evaluate(cohort.samples, folds, pipelines, Workers(1))[f"field+pca+{name}"]

    np.testing.assert_array_equal(usual.predicted[0], expected > 0)
    np.testing.assert_allclose(usual.scores[0, :, 1], expected, atol=0.02)
    np.testing.assert_allclose(exact.scores[0, :, 1], expected, atol=1e-4)


def test_no_classifier_falls_back_on_the_larger_class_in_many_dimensions(simulate):
    cohort = simulate(people=(98, 28), effect=0.08, width=400)
    folds = make_folds(cohort.samples, repeats=3)

    for outcome in evaluate(cohort.samples, folds, cohort.pipelines[:3], Workers(1)).values():
        metrics = {name: estimate.mean for name, estimate in outcome.metrics.items()}
        assert 0.65 < metrics["auc"] < 0.9
        assert metrics["balanced_accuracy"] > norm.cdf(norm.ppf(metrics["auc"]) / 2**0.5) - 0.05
        assert min(metrics["sensitivity"], metrics["specificity"]) > 0.6


def test_each_scheme_calls_the_class_that_its_rule_gives(rng):
    def called(scheme, decisions):
        return worst_contest(decisions, contests(scheme, 4)).argmax(axis=1)

    rest, tree, strength = rng.normal(size=(3, 200, 4))
    pairs = np.array([strength[:, b] - strength[:, a] for a, b in combinations(range(4), 2)]).T
    leaves = [next((k for k in range(3) if row[k] < 0), 3) for row in tree]

    np.testing.assert_array_equal(called("rest", rest), rest.argmax(axis=1))
    np.testing.assert_array_equal(called("tree", tree[:, :3]), leaves)
    np.testing.assert_array_equal(called("pairs", pairs), strength.argmax(axis=1))


@pytest.mark.parametrize("people", [(30, 14), (30, 16, 10)])
def test_every_scheme_finds_a_clear_difference(simulate, people):
    cohort = simulate(people, effect=0.8, width=100)
    chains = {
        scheme: Chain(cohort.source, (), replace(classifiers.CLASSIFIERS["svm"], scheme=scheme))
        for scheme in ("pairs", "rest", "tree")
    }
    pipelines, _ = make_pipelines(chains, Workers(1))

    outcomes = evaluate(cohort.samples, make_folds(cohort.samples, 4, 1), pipelines, Workers(1))

    for scheme, outcome in outcomes.items():
        assert outcome.metrics["balanced_accuracy"].mean > 0.95
        same = np.array_equal(outcome.scores, outcomes["pairs"].scores)
        assert same == (len(people) == 2 or scheme == "pairs")


def test_probabilities_suit_new_scans_which_score_nearer_zero_than_training_scans(simulate):
    cohort = simulate((40, 40), effect=0.2, width=400)
    folds, errors = make_folds(cohort.samples, 4), []
    for split in (folds.split(cohort.samples, 0, fold) for fold in range(4)):
        said = cohort.pipelines[2].predict(split)
        timid = fit_calibration(said.train_scores, split.labels, 2).probabilities(said.scores)
        truth = np.eye(2)[cohort.samples.labels[split.test]]
        errors.append([np.mean((each - truth) ** 2) for each in (said.probabilities, timid)])

    own, from_training_scores = np.mean(errors, axis=0)
    assert own < 0.6 * from_training_scores
