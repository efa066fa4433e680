from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphodx.cohort import load_cohort
from morphodx.cohort.table import Table
from morphodx.cohort.where import Condition, failures, parse_condition
from morphodx.runtime.errors import MorphodxError

COMPARISONS = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
SPACES = st.sampled_from(["", " ", "  "])
HALVES = st.integers(-6, 6).map(lambda n: n / 2)
COLUMNS = {
    "participant_id": ["01", "1", "x"],
    "M/F": ["F", "male", ""],
    "Scan site": ["Guy's", "St Mary", "n/a"],
    "age": ["-4", "60.0", "89+"],
}


def passing(text, columns=COLUMNS):
    table = Table(Path("table.csv"), pd.DataFrame(columns))
    failed = failures(table, parse_condition(text), table.cells.index)
    return [row for row in table.cells.index if row not in failed]


@given(st.lists(st.none() | HALVES, min_size=1), COMPARISONS, HALVES, SPACES)
def test_numbers_compare_as_in_pandas(values, comparison, limit, space):
    cells = {"x": ["" if value is None else f"{value:.2f}" for value in values]}
    expected = pd.DataFrame({"x": values}, dtype=float).dropna().query(f"x {comparison} {limit}")

    assert passing(f"x{space}{comparison}{space}{limit:g}", cells) == expected.index.tolist()


@given(st.text("a <=!'(", min_size=1), st.text("b >=!';", min_size=1), SPACES)
def test_quotes_protect_any_name_and_value(column, value, space):
    condition = parse_condition(f'{space}"{column}"{space}!={space}"{value}"{space}')

    assert condition == Condition(column, "!=", value)


@given(st.lists(st.sampled_from(["age", "sex", "60", "F", "=", "<", "!", '"', "(", " "])))
def test_any_text_filters_or_is_refused_plainly(pieces):
    try:
        rows = passing("".join(pieces))
    except MorphodxError:
        return
    assert any(sign in pieces for sign in "=<")
    assert len(rows) < 3  # both columns have a missing value


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sex = Female", [0]),
        ("m/f != F", [1]),
        ("scan_site == guy's", [0]),
        ("Scan site != 'St Mary'", [0]),
        ("scan site == n/a", [2]),
        ("AGE < 89", [1]),
        ("age == 60", [1]),
        ("participant_id != 1", [0, 2]),
    ],
)
def test_conditions(text, rows):
    assert passing(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age", "not one comparison"),
        ("age => 60", "not one comparison"),
        ("60 < age < 80", "not one comparison"),
        ("sex == F and age > 60", "not one comparison"),
        ("age > 50 + 10", "needs a number"),
        ("age > nan", "needs a number"),
        ("len(age) > 1", "Unknown column"),
        ("agee > 60", "Choose from: participant_id, M/F, Scan site, age"),
        ("scan site != Guys", "'Guys'. Choose from: Guy's, n/a, St Mary"),
        ("scan site > 1", "row 0: Scan site is .* not a number"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(MorphodxError, match=message):
        passing(text)


def test_a_unit_in_the_header_changes_no_comparison():
    columns = {"Sex (M/F)": ["F", "female", "M"], "Age (y)": ["-4", "60", "80"], "site": [*"1A2"]}

    assert passing("sex == F", columns) == [0, 1]
    assert passing("age < 70", columns) == [1]
    assert passing("site != 1", columns) == [1, 2]


@pytest.mark.parametrize("header", ["participant_id", "Subject (code)"])
def test_a_reason_names_no_one(table_of, header):
    path = table_of(**{"age": [1, 2, 3], "participant_id": None, header: ["p", "q", "smith"]})

    (exclusion,) = load_cohort(path, where=f"{header} != smith").excluded

    assert exclusion.reason == f"fails --where on {header}"
