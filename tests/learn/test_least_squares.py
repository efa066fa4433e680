import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from morphodx.learn.least_squares import fit_least_squares, fit_least_squares_planes

cases = given(st.integers(0, 10_000), st.integers(1, 40), st.sampled_from([1e-3, 0.1, 10.0]))


def two_classes(seed):
    positive = np.arange(29) < 9
    return np.random.default_rng(seed).normal(2, 1, (29, 40)) + positive[:, None] / 2, positive


def regression(rows, own, *, targets, other_weight, ridge):
    weights = np.where(own, 1 / own.sum(), other_weight / (~own).sum())
    peer = Ridge(ridge).fit(rows, np.where(own, *targets), weights)
    return np.r_[peer.intercept_, peer.coef_, np.zeros(40 - rows.shape[1])]


@cases
def test_the_least_squares_svm_is_a_weighted_ridge_regression(seed, count, ridge):
    rows, positive = two_classes(seed)

    plane = fit_least_squares(rows, positive, columns=np.array([count]), ridges=np.array([ridge]))

    expected = regression(rows[:, :count], positive, targets=(1, -1), other_weight=1, ridge=ridge)
    np.testing.assert_allclose(plane[0], expected, atol=1e-8)


@cases
def test_each_twin_plane_is_a_weighted_ridge_regression(seed, count, ridge):
    rows, positive = two_classes(seed)
    settings = {"columns": np.array([count]), "ridges": np.array([ridge])}

    planes = fit_least_squares_planes(rows, positive, **settings, penalties=np.array([0.3]))

    for plane, own in zip(planes[0], (~positive, positive), strict=True):
        expected = regression(rows[:, :count], own, targets=(0, -1), other_weight=0.3, ridge=ridge)
        np.testing.assert_allclose(plane, expected / np.linalg.norm(expected[1:]), atol=1e-7)
