import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphodx.cohort import cohort_tests, load_cohort


@pytest.mark.parametrize("classes", [["NC", "AD"], ["NC", "MCI", "AD"]])
def test_equals_scipy(table_of, rng, classes):
    labels, sexes = rng.choice(classes, 26), rng.choice(["F", "M"], 26)
    ages = rng.integers(60, 90, 26) + 4 * (labels == "AD")
    cohort = load_cohort(table_of(diagnosis=labels, sex=sexes, age=ages))

    tests = cohort_tests(cohort).set_index(["characteristic", "classes"])

    counts = pd.crosstab(labels, sexes)
    expected = {
        ("age", "all"): stats.f_oneway(*(ages[labels == name] for name in classes)),
        ("age", "AD vs NC"): stats.ttest_ind(ages[labels == "AD"], ages[labels == "NC"]),
        ("sex", "all"): stats.chi2_contingency(counts),
    }
    if len(classes) == 3:
        expected["sex", "AD vs MCI"] = stats.chi2_contingency(counts.loc[["AD", "MCI"]])
    for row, result in expected.items():
        assert tests.loc[row, "statistic"] == pytest.approx(result.statistic)
        assert tests.loc[row, "p"] == pytest.approx(result.pvalue)
    assert len(tests) == {2: 3, 3: 8}[len(classes)]


def test_a_person_counts_once_in_their_first_class(table_of):
    path = table_of(
        participant_id="pppqrs",
        diagnosis=["NC", "NC", "AD", "NC", "AD", "AD"],
        age=[60, 62, 70, 65, 75, 80],
    )

    t = cohort_tests(load_cohort(path)).set_index("test").loc["t"]

    assert (t["people"], t["df"]) == (4, 2)
    assert t["statistic"] == pytest.approx(stats.ttest_ind([75, 80], [61, 65]).statistic)


def test_constant_and_missing_columns_have_no_result(table_of):
    path = table_of(
        diagnosis=["NC"] * 3 + ["AD"] * 3,
        sex="FFFFFF",
        nwbv=[0.7] * 6,
        cdr=[0, 0, 0, 1, 1, 1],
        mmse=[30, 29, 28, "", "", ""],
    )

    tests = cohort_tests(load_cohort(path))

    assert set(tests["characteristic"]) == {"sex", "nwbv", "cdr", "mmse"}
    assert np.isnan(tests[["statistic", "p"]]).all(axis=None)
