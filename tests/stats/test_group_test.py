import numpy as np
import pytest
from scipy import stats

from morphodx import MorphodxError
from morphodx.stats import two_sample


def test_equals_scipy(rng):
    a, b = rng.normal(0.4, 1, (9, 3000)), rng.normal(0, 1, (14, 3000))

    test, expected = two_sample(a, b, permutations=10), stats.ttest_ind(a, b)

    np.testing.assert_allclose(test.t, expected.statistic, atol=1e-9)
    np.testing.assert_allclose(test.p, expected.pvalue, atol=1e-9)
    np.testing.assert_allclose(test.p_fdr, stats.false_discovery_control(expected.pvalue))


def test_family_wise_errors_are_five_percent_on_null_data(rng):
    studies = rng.exponential(size=(600, 20, 30))
    false = [
        two_sample(s[:6], s[6:], 199, seed).p_fwe.min() <= 0.05 for seed, s in enumerate(studies)
    ]
    assert 0.025 < np.mean(false) < 0.075


def test_constant_and_separating_columns_are_finite():
    test = two_sample([[0.1, 1]] * 5, [[0.1, 0]] * 6)
    assert (test.t[0], test.p[0], test.p_fwe[0]) == (0, 1, 1)
    assert 1e3 < test.t[1] < np.inf


@pytest.mark.parametrize("b", [np.ones((1, 2)), np.ones((3, 3)), np.full((3, 2), np.nan)])
def test_bad_arrays_are_refused(b):
    with pytest.raises(MorphodxError, match="a and b must"):
        two_sample(np.ones((3, 2)), b)
