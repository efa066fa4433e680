from morphodx.cohort import demographics, load_cohort


def test_people_count_once_however_many_scans_they_have(table_of):
    path = table_of(
        participant_id="pppqrs",
        diagnosis=["NC"] * 5 + ["AD"],
        sex=["", "F", "F", "M", "", "M"],
        age=[59, 60, 61, 70, 80, 75],
        mmse=[30, 30, "", 28, "", ""],
    )

    assert demographics(load_cohort(path)).to_dict("list") == {
        "characteristic": ["People", "Scans", "Sex (F / M)", "Age (years)", "MMSE"],
        "NC": ["3", "5", "1 / 1 (1 missing)", "70.0 ± 10.0", "29.0 ± 1.4 (1 missing)"],
        "AD": ["1", "1", "0 / 1", "75.0", "n/a (1 missing)"],
        "statistic": ["n/a", "n/a", "χ²(1) = 0.00", "t(2) = 0.43", "n/a"],
        "p": ["n/a", "n/a", "1.000", "0.707", "n/a"],
    }


def test_a_class_may_be_named_characteristic(table_of):
    cohort = load_cohort(table_of(diagnosis=["NC", "NC", "characteristic"]))

    assert demographics(cohort).to_dict("list") == {
        "characteristic": ["People"],
        "NC": ["2"],
        "characteristic (class)": ["1"],
        "statistic": ["n/a"],
        "p": ["n/a"],
    }


def test_three_classes_get_an_f_test(table_of):
    path = table_of(diagnosis=["NC", "NC", "p", "p", "AD", "AD"], age=[60, 61, 70, 71, 80, 81])

    table = demographics(load_cohort(path)).set_index("characteristic")

    assert list(table) == ["NC", "p (class)", "AD", "statistic", "p"]
    assert list(table.loc["Age (years)"])[-2:] == ["F(2, 3) = 400.00", "<0.001"]
