import numpy as np
import pytest
from scipy import stats

from morphodx import MorphodxError
from morphodx.runtime.workers import Workers
from morphodx.stats import Design, two_sample, two_sample_by_strips

both_tests = pytest.mark.parametrize("equal_variance", [True, False])


def fit(values, in_a, covariates, equal_variance):
    """Return the difference, t and p by textbook least squares."""
    model = np.column_stack([in_a, np.ones(len(in_a)), covariates])
    inverse = np.linalg.pinv(model)
    errors, free = values - model @ inverse @ values, 1 - np.diag(model @ inverse)
    groups = [np.ones_like(in_a)] if equal_variance else [in_a, ~in_a]
    parts = [np.sum(inverse[0, g] ** 2) * np.sum(errors[g] ** 2, 0) / free[g].sum() for g in groups]
    freedom = sum(parts) ** 2 / sum(
        v**2 / free[g].sum() for v, g in zip(parts, groups, strict=True)
    )
    t = inverse[0] @ values / np.sqrt(sum(parts))
    return inverse[0] @ values, t, 2 * stats.t.sf(np.abs(t), freedom)


@both_tests
def test_equals_scipy(rng, equal_variance):
    a, b = rng.normal(100.4, 2, (9, 20_000)), rng.normal(100, 1, (14, 20_000))

    test = two_sample(a, b, permutations=10, equal_variance=equal_variance)

    expected = stats.ttest_ind(a, b, equal_var=equal_variance)
    np.testing.assert_allclose(test.t, expected.statistic, atol=1e-9)
    np.testing.assert_allclose(test.p, expected.pvalue, atol=1e-9)
    np.testing.assert_allclose(test.p_fdr, stats.false_discovery_control(expected.pvalue))


@both_tests
@pytest.mark.parametrize("count", [0, 1, 3])
def test_equals_least_squares_refitted_to_permuted_residuals(rng, equal_variance, count):
    in_a = np.arange(23) < 9
    covariates = rng.normal(70, 1, (23, count)) + in_a[:, None]
    values = rng.normal(size=(23, 40)) + covariates @ rng.normal(size=(count, 40))
    values[in_a] += np.linspace(0, 3, 40)

    test = two_sample(
        values[in_a], values[~in_a], 300, 5, equal_variance=equal_variance, covariates=covariates
    )

    expected = fit(values, in_a, covariates, equal_variance)
    np.testing.assert_allclose([test.difference, test.t, test.p], expected, atol=1e-7)
    nuisance = np.column_stack([np.ones(23), covariates])
    fitted = nuisance @ np.linalg.lstsq(nuisance, values)[0]
    orders = np.random.default_rng(5).permuted(np.tile(np.arange(23), (300, 1)), axis=1)
    shuffled = (fitted + (values - fitted)[np.argsort(order)] for order in orders)
    largest = np.array([abs(fit(y, in_a, covariates, equal_variance)[1]).max() for y in shuffled])
    p_fwe = (1 + np.sum(largest[:, None] >= np.abs(test.t), axis=0)) / 301
    np.testing.assert_allclose(test.p_fwe, p_fwe, atol=1.1 / 301)


@both_tests
@pytest.mark.parametrize("confounded", [False, True])
def test_family_wise_errors_are_five_percent_on_null_data(rng, equal_variance, confounded):
    false = []
    for seed in range(600):
        age = rng.normal(size=30) + (np.arange(30) < 10)
        values = rng.exponential(size=(30, 30)) + confounded * age[:, None]
        options = {"equal_variance": equal_variance, "covariates": age if confounded else None}
        false.append(two_sample(values[:10], values[10:], 99, seed, **options).p_fwe.min() <= 0.05)
    assert 0.025 < np.mean(false) < 0.075


@both_tests
def test_three_against_three_cannot_beat_their_twenty_splits(rng, equal_variance):
    a, b = rng.normal(50, 1, (3, 5)), rng.normal(0, 1, (3, 5))
    test = two_sample(a, b, 5000, equal_variance=equal_variance)
    assert test.p_fwe == pytest.approx(2 / 20, abs=0.015)


def test_any_number_of_workers_gives_one_result(rng):
    a, b = rng.normal(size=(2, 8, 20_000))
    one, three = (two_sample(a + 1, b, 50, workers=Workers(jobs)) for jobs in (1, 3))
    np.testing.assert_array_equal([one.t, one.p_fwe], [three.t, three.p_fwe])


@both_tests
def test_constant_and_separating_columns_are_finite(equal_variance):
    test = two_sample([[0.1, 1]] * 5, [[0.1, 0]] * 6, equal_variance=equal_variance)
    assert (test.t[0], test.p[0], test.p_fwe[0]) == (0, 1, 1)
    assert 1e3 < test.t[1] < np.inf
    assert test.p_fwe[1] < 0.02


@both_tests
def test_constant_and_repeated_covariates_change_nothing(rng, equal_variance):
    age, values = rng.normal(70, 5, 12), rng.normal(size=(12, 4))
    values[:, 0] = 0.3 * age  # nothing is left of this column
    plain, padded = (
        two_sample(values[:5], values[5:], equal_variance=equal_variance, covariates=covariates)
        for covariates in (age, np.column_stack([age, 12 * age, np.full(12, 0.1)]))
    )
    np.testing.assert_allclose(padded.p, plain.p)
    assert (plain.t[0], plain.p[0], plain.p_fwe[0]) == (0, 1, 1)


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ([3, 3, 3, 7, 7, 7], "repeats the label"),
        ([[1, 0], [2, 1], [3, 2], [1, 1], [5, 5], [2, 2]], "repeats the label"),
        ([1, 2, 3, 4, 5, np.nan], "missing"),
        (list("FMFMFM"), "must be numbers"),
        ([1, 2, 3], "each of the 6 people"),
        (np.eye(6)[:, [0, 1, 3, 4]], "too small"),
    ],
)
def test_bad_covariates_are_refused(rng, covariates, message):
    with pytest.raises(MorphodxError, match=message):
        two_sample(*rng.normal(size=(2, 3, 4)), covariates=covariates)


@pytest.mark.parametrize("b", [np.ones((1, 2)), np.ones((3, 3)), np.full((3, 2), np.nan)])
def test_bad_arrays_are_refused(b):
    with pytest.raises(MorphodxError, match="a and b must"):
        two_sample(np.ones((3, 2)), b)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"a": each} for each in (None, "maps.nii", [[1], [1, 2]], [["x", "y"]] * 3)),
        *({"permutations": each} for each in (-1, 2.5, "many")),
        {"seed": -1},
        {"equal_variance": "no"},
        {"workers": 2},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(MorphodxError, match=rf"^(Unknown )?{next(iter(wrong))} "):
        two_sample(**{"a": np.eye(3), "b": np.eye(3)} | wrong)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"read": np.ones((6, 4))}, "read must be a function"),
        ({"read": lambda *_: None}, "read returns must be numbers"),
        ({"read": lambda *_: np.eye(6)[:, :3]}, r"must give .*\(6, 4\); got \(6, 3\)"),
        ({"columns": None}, "columns must be a whole number"),
        ({"design": np.arange(6) < 3}, "design must be a Design"),
    ],
)
def test_strips_name_a_wrong_argument(wrong, message):
    right = {
        "read": lambda start, stop: np.eye(6)[:, start:stop],
        "columns": 4,
        "design": Design(np.arange(6) < 3, None, True),
    }
    with pytest.raises(MorphodxError, match=message):
        two_sample_by_strips(**right | wrong, permutations=5, seed=0)


def test_a_design_takes_ones_and_zeros_but_no_other_groups(rng):
    values, design = rng.normal(size=(6, 4)), Design([1, 1, 1, 0, 0, 0], None, True)

    test = two_sample_by_strips(lambda start, stop: values[:, start:stop], 4, design, 0, 0)

    np.testing.assert_allclose(test.t, stats.ttest_ind(values[:3], values[3:]).statistic)
    for groups in ([1, 1, 2, 2], [True] * 4):
        with pytest.raises(MorphodxError, match="in_a must be"):
            Design(groups, None, True)
