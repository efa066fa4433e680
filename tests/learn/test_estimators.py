import subprocess
import sys

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from morphodx.learn import GEPSVM, LeastSquaresTwinSVM, TwinSVM
from morphodx.learn.planes import fit_planes, nearer_plane

ESTIMATORS = [GEPSVM, TwinSVM, LeastSquaresTwinSVM]
both = pytest.mark.parametrize("estimator", [GEPSVM, TwinSVM])
every = pytest.mark.parametrize("estimator", ESTIMATORS)


@parametrize_with_checks([each(kernel=name) for each in ESTIMATORS for name in ("linear", "rbf")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_defaults_are_competitive_with_a_linear_svm(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    svm = make_pipeline(StandardScaler(), SVC(kernel="linear"))

    peer, gepsvm, twin = (
        cross_val_score(model, X, y, cv=folds).mean() for model in (svm, GEPSVM(), TwinSVM())
    )

    assert gepsvm > peer - 0.04
    assert twin > peer - 0.015


def test_gepsvm_finds_crossing_planes(rng):
    along, y = rng.uniform(-1, 1, 400), np.arange(400) % 2
    slopes = np.array([2.0, -0.5])
    X = np.column_stack([along, slopes[y] * along]) + rng.normal([3, -7], 0.005, (400, 2))

    model = GEPSVM().fit(X[:200], y[:200])

    assert model.score(X[200:], y[200:]) > 0.97
    np.testing.assert_allclose(-model.coef_[:, 0] / model.coef_[:, 1], slopes, rtol=0.1)


@every
def test_a_rare_class_is_found_as_often_as_a_common_one(estimator, rng):
    y = (rng.random(10_000) < 0.05).astype(int)
    X = rng.normal(size=(10_000, 6)) + 0.8 * y[:, None]

    predicted = estimator().fit(X[:5000], y[:5000]).predict(X[5000:])

    assert balanced_accuracy_score(y[5000:], predicted) > 0.78  # the best possible is 0.836
    assert predicted[y[5000:] == 1].mean() > 0.7


@every
def test_units_origin_and_constant_features_do_not_matter(estimator):
    X, y = datasets.load_wine(return_X_y=True)
    changed = np.column_stack([X * np.logspace(-6, 6, 13) + 0.5, np.full(len(X), 0.1)])

    np.testing.assert_allclose(
        estimator().fit(changed, y).decision_function(changed),
        estimator().fit(X, y).decision_function(X),
        atol=1e-4,
    )


@pytest.mark.parametrize(("estimator", "penalties"), [(GEPSVM, None), (TwinSVM, np.ones(1))])
def test_more_features_than_samples_give_the_planes_of_the_full_space(estimator, penalties, rng):
    y = np.arange(20) < 7
    X, new = rng.normal(size=(20, 50)) + y[:, None] / 2, rng.normal(size=(9, 50))
    scale = np.sqrt(X.var(axis=0).sum())
    settings = {"columns": np.array([50]), "ridges": np.array([0.02]), "penalties": penalties}
    planes = fit_planes(X / scale, y, **settings, tolerance=1e-10)[0]

    model = estimator(ridge=0.02, rescale=False).fit(X, y)

    np.testing.assert_allclose(
        model.decision_function(new), nearer_plane(planes, new / scale), atol=1e-5
    )


@every
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("X", [np.ones((8, 3)), np.tile([[0.0, 1], [2, 5]], (4, 1))])
def test_classes_with_the_same_rows_give_finite_scores(estimator, kernel, X):
    model = estimator(kernel=kernel).fit(X, [0, 0, 0, 0, 1, 1, 1, 1])

    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("setting", [{"C": 0}, {"ridge": -1.0}, {"tol": np.nan}, {"C": "big"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be a positive number"):
        TwinSVM(**setting).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("setting", [{"kernel": "sigmoid"}, {"gamma": 0}, {"degree": 1.5}])
def test_a_bad_kernel_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        GEPSVM(**setting).fit([[0], [1]], [0, 1])


@every
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_separates_rings_that_no_plane_does(estimator, kernel):
    X, y = datasets.make_circles(400, noise=0.08, factor=0.4, random_state=0)

    assert estimator().fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.75
    assert estimator(kernel=kernel).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


@every
def test_a_kernel_fit_is_the_linear_fit_on_the_kernels_eigenvectors(estimator, rng):
    X, y = rng.normal(size=(50, 3)), np.arange(50) % 3 == 0
    X = (X - X[:40].mean(axis=0)) / np.sqrt(X[:40].var(axis=0).sum())
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=2))
    features = vectors * np.sqrt(values)

    model = estimator(kernel="rbf", gamma=2, rescale=False).fit(X[:40], y[:40])

    expected = estimator(rescale=False).fit(features[:40], y[:40]).decision_function(features)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_a_penalty_that_leaves_no_plane_is_reported(rng):
    y = np.arange(500) % 2
    X = rng.normal(size=(500, 3)) + 0.3 * y[:, None]

    with pytest.warns(UserWarning, match="Use C=1 or less"):
        TwinSVM(C=10).fit(X, y)
    assert TwinSVM(C=10).fit(X + 3 * y[:, None], y).score(X + 3 * y[:, None], y) > 0.98


@both
def test_a_ridge_lost_in_rounding_is_refused(estimator, rng):
    with pytest.raises(ValueError, match="too small for these features"):
        estimator(ridge=1e-30).fit(rng.normal(size=(40, 35)), np.arange(40) % 2)


def test_a_study_does_not_load_scikit_learn():
    code = "import sys, morphodx.evaluation; print('sklearn' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
