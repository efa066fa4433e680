import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from morphodx.learn.svm import fit_svm, solve_dual


@given(st.integers(0, 10_000), st.integers(1, 60), st.sampled_from([0.01, 0.3, 10.0]))
def test_planes_equal_libsvms_with_balanced_class_weights(seed, features, penalty):
    rng = np.random.default_rng(seed)
    positive = rng.permutation(np.arange(47) < 13)
    rows = rng.normal(size=(47, 60)) / 4 + 0.1 * positive[:, None]
    rows[1] = rows[0]
    columns = np.array([60, features])

    planes = fit_svm(rows, positive, columns=columns, penalties=np.full(2, penalty), tolerance=1e-8)

    for plane, count in zip(planes, columns, strict=True):
        peer = SVC(kernel="linear", C=penalty, class_weight="balanced", tol=1e-8)
        peer.fit(rows[:, :count], positive)
        np.testing.assert_allclose(plane[1 : 1 + count], peer.coef_[0], atol=1e-3)
        if len(np.unique(np.abs(peer.dual_coef_).round(9))) > 2:  # a free multiplier fixes b
            np.testing.assert_allclose(plane[0], peer.intercept_[0], atol=1e-3)


@given(st.integers(0, 10_000), st.sampled_from([0.3, 30.0]))
def test_an_indefinite_kernel_ends_at_the_optimality_conditions(seed, penalty):
    rows, positive = np.random.default_rng(seed).normal(size=(40, 3)), np.arange(40) < 10
    gram, dual = np.tanh(2 * rows @ rows.T), np.empty(40)
    assert np.linalg.eigvalsh(gram)[0] < -1

    intercept = solve_dual(gram, positive, penalty, 1e-6, dual)

    signs = np.where(positive, 1, -1)
    share = signs * dual / (penalty * np.where(positive, 2, 2 / 3))
    margins = signs * (gram @ dual + intercept)
    assert abs(dual.sum()) < 1e-9
    assert (margins[share > 1e-9] < 1 + 1e-5).all()
    assert (margins[share < 1 - 1e-9] > 1 - 1e-5).all()
