"""`--where`: a comparison on one column. It is matched by a pattern and never evaluated."""

import operator
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from morphodx.cohort.characteristics import meaning_of, names_of, numbers_of, sex_of
from morphodx.cohort.numbers import numbers_in
from morphodx.cohort.people import ID_COLUMNS
from morphodx.cohort.table import Table, header_key
from morphodx.cohort.values import is_missing, name_key, number, some_of, text_key, value_key
from morphodx.runtime.errors import MorphodxError, unknown_name

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_TERM = r"""("[^"]+"|'[^']+'|[^<>=!"'\s](?:[^<>=!]*[^<>=!\s])?)"""
_CONDITION = re.compile(rf"\s*{_TERM}\s*([=!<>]=|[<>=])\s*{_TERM}\s*")
_NAMES_SOMEONE = {name_key(name) for name in (*ID_COLUMNS, "scan")}


@dataclass(frozen=True)
class Condition:
    column: str
    comparison: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {self.value}"


def parse_condition(text: str) -> Condition:
    match = _CONDITION.fullmatch(text)
    if not match:
        raise MorphodxError(
            f"--where {text!r} is not one comparison. Write a column, one of "
            f'{" ".join(_COMPARISONS)} and a value, as in "age >= 60"; repeat --where for more.'
        )
    column, value = (term[1:-1] if term[0] in "\"'" else term for term in match.group(1, 3))
    comparison = "==" if match[2] == "=" else match[2]
    if comparison not in ("==", "!=") and number(value) is None:
        raise MorphodxError(
            f"--where {text!r}: {comparison} needs a number, and {value!r} is not one. "
            "Compare words with == or !=."
        )
    return Condition(column, comparison, value)


def failures(table: Table, condition: Condition, rows: pd.Index) -> dict[int, str]:
    """Return those of the rows that fail, and why. A missing value fails every comparison."""
    column = table.column(*names_of(condition.column))
    values, wanted = _comparable(table, column, condition, rows)
    unknown = values.isna()
    fails = unknown | ~_COMPARISONS[condition.comparison](values, wanted)
    # One person's reason should not name another.
    rule = f"--where on {column.name}" if names_someone(column) else f'--where "{condition}"'
    return {
        row: f"{column.name} is unknown, and {rule} needs it" if unknown[row] else f"fails {rule}"
        for row in rows[fails]
    }


def in_public(table: Table, condition: Condition) -> str:
    """Return a condition for a paper. A value that could be a person's name or ID is withheld."""
    column = table.column(*names_of(condition.column))
    is_ordering = condition.comparison not in ("==", "!=")
    if meaning_of(column) or (is_ordering and not names_someone(column)):
        return str(condition)
    return f"a condition on {column.name}"


def names_someone(column: pd.Series) -> bool:
    return header_key(str(column.name)) in _NAMES_SOMEONE


def _comparable(
    table: Table, column: pd.Series, condition: Condition, rows: pd.Index
) -> tuple[pd.Series, Any]:
    """Return the column, NaN where missing, and the condition's value, in the same terms."""
    meaning, wanted = meaning_of(column), condition.value
    if meaning == "sex":
        column, wanted = column.map(sex_of), sex_of(wanted)
    is_ordering = condition.comparison not in ("==", "!=")
    is_numeric = number(wanted) is not None and not names_someone(column)
    if is_ordering or (is_numeric and meaning not in (None, "sex", "site")):
        read = numbers_of if meaning else numbers_in
        return read(table, column[rows]), number(wanted)
    key = value_key if is_numeric else text_key
    keys = column.map(key)
    if not is_numeric and not (keys == key(wanted)).any():
        problem = unknown_name(f"{column.name} value", condition.value, some_of(column))
        raise MorphodxError(f'--where "{condition}": {problem}')
    return keys.mask(column.map(is_missing) & (keys != key(wanted)))[rows], key(wanted)
