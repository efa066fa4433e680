import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from morphodx.evaluation import Chain, evaluate, make_folds, make_pipelines
from morphodx.evaluation.transforms.pca import Pca
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers


class FirstColumn(BaseEstimator):
    """It has no scores, and it spoils its input."""

    def fit(self, X, y):
        X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        return (np.abs(X[:, 0]) > 0.05) * 1


def run(samples, source, transforms, *estimators):
    chains = {f"mine-{i}": Chain(source, transforms, each) for i, each in enumerate(estimators)}
    pipelines, _ = make_pipelines(chains, Workers(1))
    return list(evaluate(samples, make_folds(samples, 4, 1), pipelines, Workers(1)).values())


@pytest.mark.parametrize("people", [(30, 14), (16, 12, 10)])
@pytest.mark.parametrize("transforms", [(), (Pca(),)])
def test_an_estimator_predicts_as_it_does_alone(simulate, build, people, transforms):
    cohort = simulate(people)
    samples, values = cohort.samples, np.hstack(cohort.blocks[0])
    estimators = (
        FirstColumn(),
        LogisticRegression(C=30, tol=1e-6),
        KNeighborsClassifier(4),
        SVC(C=5, decision_function_shape="ovo"),
    )

    outcomes = run(samples, build.source(values), transforms, *estimators)

    for fold in range(4):
        test = outcomes[0].fold[0] == fold
        rows = (values - values[~test].mean(axis=0)) / np.sqrt(values[~test].var(axis=0).sum())
        rows = PCA(0.95).fit(rows[~test]).transform(rows) if transforms else rows
        models = [clone(each).fit(rows[~test], samples.labels[~test]) for each in estimators]
        for outcome, model in zip(outcomes, models, strict=True):
            np.testing.assert_array_equal(outcome.predicted[0, test], model.predict(rows[test]))
        decisions = models[1].decision_function(rows[test]).reshape(test.sum(), -1)
        np.testing.assert_allclose(outcomes[1].scores[0, test, -1], decisions[:, -1], atol=0.01)
        np.testing.assert_allclose(outcomes[2].scores[0, test], models[2].predict_proba(rows[test]))
    assert not hasattr(estimators[1], "coef_")


@pytest.mark.parametrize(
    "step",
    [ExtraTreesClassifier(3), CalibratedClassifierCV(SVC(), cv=KFold(2, shuffle=True))],
    ids=["forest", "shuffled folds"],
)
def test_the_seed_fixes_an_estimator_that_has_none(simulate, step):
    cohort, estimator = simulate(), make_pipeline(step)

    first, second = run(cohort.samples, cohort.source, (Pca(),), estimator, estimator)

    np.testing.assert_array_equal(first.scores, second.scores)
    assert getattr(step, "cv", step).random_state is None


@pytest.mark.parametrize("wrap", [lambda frozen: frozen, make_pipeline])
def test_an_estimator_that_keeps_an_earlier_fit_is_refused(simulate, build, wrap):
    cohort = simulate()
    values = np.hstack(cohort.blocks[0])
    frozen = FrozenEstimator(LogisticRegression().fit(values, cohort.samples.labels))

    with pytest.raises(MorphodxError, match="FrozenEstimator"):
        run(cohort.samples, build.source(values), (), wrap(frozen))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [(SVC(C=-1), "'C' parameter"), (LinearRegression(), "return a class"), (SVC, "instance")],
)
def test_a_failing_estimator_gives_a_message_that_names_its_pipeline(simulate, estimator, cause):
    cohort = simulate()

    with pytest.raises(MorphodxError, match=f"pipeline mine-0 failed .*{cause}"):
        run(cohort.samples, cohort.source, (Pca(),), estimator)


@pytest.mark.parametrize("cv", [None, 3, KFold(4, shuffle=True, random_state=0), GroupKFold(3)])
@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
def test_a_search_of_the_users_own_never_parts_a_person(simulate, cv, wrap):
    nearest = []

    def record(model, X, y):
        nearest.append(model.kneighbors(X)[0].min())
        return 0.0

    cohort = simulate(scans=2)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv, scoring=record)

    run(cohort.samples, cohort.source, (), wrap(search))

    assert len(nearest) == 4 * getattr(cv, "n_splits", cv or 5)
    assert min(nearest) > 0.5  # a person's two scans lie about 0.03 apart
    assert search.cv is cv


def test_a_search_by_groups_runs_where_everyone_has_one_scan(simulate):
    cohort = simulate(effect=1)
    search = GridSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=GroupKFold(3))

    (outcome,) = run(cohort.samples, cohort.source, (Pca(),), search)

    assert outcome.metrics["auc"].mean > 0.9
