import json

import numpy as np
import pandas as pd
import pytest

from morphodx import MorphodxError
from morphodx.cohort import Coding, load_cohort
from morphodx.study.given_scans import given_scans
from morphodx.study.settings import Settings


@pytest.fixture
def table(tmp_path):
    def write(**columns):
        names = [f"{n}.nii" for n in range(12)]
        for name in names:
            (tmp_path / name).write_text("x")
        rows = {"id": range(12), "scan": names, "diagnosis": ["NC", "AD"] * 6, **columns}
        pd.DataFrame(rows).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
        return tmp_path / "t.tsv"

    return write


def coded(path, *names):
    columns = Settings(adjust=names).adjust
    scans = load_cohort(path, columns=columns).scans
    return Coding.of(scans, columns), scans


def test_numbers_stay_and_categories_become_indicators_as_in_pandas(table):
    hand = ["L", "r", "R", "both"] * 3
    path = table(Age=np.arange(60, 72), Gender=["f", "Male", "M"] * 4, SITE=[7, 2] * 6, hand=hand)

    coding, scans = coded(path, "AGE,gender", "Site", "hand")

    assert coding.columns == ("age", "sex", "site", "hand")
    assert coding.levels == ((), ("F", "M"), ("2", "7"), ("L", "both", "r"))
    expected = pd.get_dummies(scans[list(coding.columns)], drop_first=True)
    np.testing.assert_array_equal(coding.encode(scans), expected.to_numpy(float))
    assert Coding.from_summary(json.loads(json.dumps(coding.summary()))) == coding


def test_new_rows_are_coded_as_the_training_rows_were(table):
    coding, _ = coded(table(ward=["1", "A", "B"] * 4), "ward")

    def encoded(ward):
        scans = given_scans(table(ward=[ward] * 12), raw=False, columns=["ward"])
        return coding.encode(pd.DataFrame([scan.facts for scan in scans]))[0].tolist()

    assert encoded(1) == [0, 0]
    assert encoded("b") == [0, 1]
    with pytest.raises(MorphodxError, match=r"ward is 'C'.* knows A, B, 1"):
        encoded("C")


@pytest.mark.parametrize(
    ("columns", "name", "message"),
    [
        ({}, "age", "Unknown column 'age'"),
        ({"age": [70] * 11 + [None]}, "age", "missing for 1 of 12 scans, first in row 13"),
        ({"bmi": [*range(20, 31), "2o"]}, "bmi", "row 13: bmi is '2o', which is not a number"),
        ({"name": list("abcdefghijkl")}, "name", "12 different words"),
        ({}, "Diagnosis", "is the label"),
        ({"MMSCORE": range(12)}, "MMSCORE", "diagnosis by another name"),
        ({}, "scan", "cannot use a column named scan"),
    ],
)
def test_a_column_that_cannot_serve_is_named(table, columns, name, message):
    with pytest.raises(MorphodxError, match=message):
        coded(table(**columns), name)


@pytest.mark.parametrize("summary", [None, [{}], [{"column": 1, "levels": []}], ["age"]])
def test_a_damaged_coding_is_refused(summary):
    with pytest.raises(ValueError, match="covariate"):
        Coding.from_summary(summary)
