"""The columns that describe a person, under their usual names and spellings."""

import re
from collections.abc import Sequence

import pandas as pd

from morphodx.cohort.numbers import numbers_in, readings_of
from morphodx.cohort.table import Table, header_key
from morphodx.cohort.values import each, is_missing, name_key, number, text_key, value_key

# Our name for each column, and the others that it goes by.
OTHER_NAMES = {
    "age": ("age_years", "age_at_scan", "age_at_visit"),
    "sex": ("gender", "m/f", "ptgender"),
    "education": ("educ", "pteducat", "education_years", "years_of_education"),
    "ses": (),
    "mmse": ("mmscore",),
    "cdr": ("cdr_global", "cdrtot", "cdglobal"),
    "etiv": ("icv", "tiv"),
    "nwbv": (),
    "site": ("site_id", "centre", "center"),
}
_USUAL_NAMES = {
    name_key(name): ours for ours, others in OTHER_NAMES.items() for name in (ours, *others)
}
# Categories, even when they are numbered.
_CATEGORIES = re.compile(r"site|cent(re|er)|scanner|manufacturer|protocol|batch")
_SEXES = {
    **dict.fromkeys(("f", "female", "w", "woman"), "F"),
    **dict.fromkeys(("m", "male", "man"), "M"),
    **dict.fromkeys(("o", "other", "u", "x", "d", "diverse", "intersex", "non-binary", "none"), ""),
}
_OLDEST_YEARS = 125
_MISSING_CODES = (-1, -4, -9, -99, -999)  # ADNI uses the first two


def usual_name(column: str) -> str:
    """Return our name for a recognised column, and any other name as it is."""
    return _USUAL_NAMES.get(name_key(column), column)


def names_of(column: str) -> tuple[str, ...]:
    """Return a name to look for, followed by its `OTHER_NAMES`."""
    return (column, *OTHER_NAMES.get(name_key(column), ()))


def meaning_of(column: pd.Series) -> str | None:
    """Return our name for a table's column, if it is a recognised one."""
    header = str(column.name)
    return _USUAL_NAMES.get(name_key(header)) or _USUAL_NAMES.get(header_key(header))


def characteristics_of(table: Table, rows: pd.Index, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """Return the recognised columns that the rows have, and those that are `wanted`.

    `sex` is F or M, `site` and other categories are text, and the rest are floats.
    """
    found = {}
    for name in present_in(table, list(OTHER_NAMES)):
        column = table.column(*names_of(name))[rows]
        if all(map(is_missing, column.unique())):
            continue
        if name == "sex":
            found[name] = _sexes(table, column)
        elif name == "age":
            found[name] = _ages(table, column)
        elif name == "site":
            found[name] = _categories(column)
        # A column of words is something else: schooling by name, or `ses` for session.
        elif any(map(readings_of, column.unique())):
            found[name] = numbers_of(table, column)
    for name in wanted:
        if name not in found:
            column = table.column(*names_of(name))[rows]
            texts = [text for text in column.unique() if not is_missing(text)]
            # A slip in a column of numbers must be an error, not a new category.
            is_numeric = 2 * sum(map(bool, map(readings_of, texts))) > len(texts)
            is_numeric &= not _CATEGORIES.search(name_key(name))
            found[name] = numbers_of(table, column) if is_numeric else _categories(column)
    return pd.DataFrame(found, index=rows)


def present_in(table: Table, names: Sequence[str]) -> list[str]:
    return [name for name in names if table.find(*names_of(name)) is not None]


def numbers_of(table: Table, column: pd.Series) -> pd.Series:
    """Return a characteristic as floats. Other negative values show that codes are not in use."""
    values = numbers_in(table, column)
    is_code = values.isin(_MISSING_CODES)
    return values.mask(is_code) if is_code[values < 0].all() else values


def without_codes(column: pd.Series) -> pd.Series:
    """Return a column of ratings with its codes for a missing value made blank."""
    return column.mask(each(column, number).isin(_MISSING_CODES), "")


def sex_of(text: str) -> str:
    """Return F or M for their usual spellings, empty for neither, and any other text as it is."""
    return "" if is_missing(text) else _SEXES.get(text_key(text), text)


def _categories(column: pd.Series) -> pd.Series:
    """Return each value in its first spelling."""
    return column.groupby(each(column, value_key)).transform("first").mask(each(column, is_missing))


def _ages(table: Table, column: pd.Series) -> pd.Series:
    ages = numbers_of(table, column)
    if (too_old := ages > _OLDEST_YEARS).any():
        raise table.error(
            too_old.idxmax(),
            f"{column.name} is {column[too_old.idxmax()]}. Give years, or leave the cell empty",
            column.name,
        )
    return ages


def _sexes(table: Table, column: pd.Series) -> pd.Series:
    sexes = each(column, sex_of)
    if (unread := ~sexes.isin(("F", "M", ""))).any():
        raise table.error(
            unread.idxmax(),
            f"{column.name} is {column[unread.idxmax()]!r}, and codes for sex differ between "
            "studies. Write F or M, or leave the cell empty",
            column.name,
        )
    return sexes.mask(sexes == "")
