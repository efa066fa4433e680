"""The columns that describe a person, under their usual names and spellings."""

import pandas as pd

from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing, number, text_key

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
}
_SEXES = {
    **dict.fromkeys(("f", "female", "w", "woman"), "F"),
    **dict.fromkeys(("m", "male", "man"), "M"),
    **dict.fromkeys(("o", "other", "u", "x", "d", "diverse", "intersex", "non-binary", "none"), ""),
}
_MISSING_CODES = (-1, -4, -9, -99, -999)  # ADNI uses the first two


def characteristics_of(table: Table) -> pd.DataFrame:
    """Return the recognised columns that the table has: `sex` as F or M, the rest as floats."""
    found = {}
    for name, other_names in OTHER_NAMES.items():
        column = table.find(name, *other_names)
        if column is None or column.map(is_missing).all():
            continue
        if name == "sex":
            found[name] = _sexes(table, column)
        # A column of words is something else: schooling by name, or `ses` for session.
        elif name == "age" or column.map(number).notna().any():
            found[name] = numbers_of(table, column)
    return pd.DataFrame(found, index=table.cells.index)


def numbers_of(table: Table, column: pd.Series) -> pd.Series:
    """Return a characteristic as floats. Other negative values show that codes are not in use."""
    values = table.numbers(column)
    is_code = values.isin(_MISSING_CODES)
    return values.mask(is_code) if is_code[values < 0].all() else values


def sex_of(text: str) -> str:
    """Return F or M for their usual spellings, empty for neither, and any other text as it is."""
    return "" if is_missing(text) else _SEXES.get(text_key(text), text)


def _sexes(table: Table, column: pd.Series) -> pd.Series:
    sexes = column.map(sex_of)
    for row in sexes.index[~sexes.isin(("F", "M", ""))]:
        raise table.error(
            row,
            f"{column.name} is {column[row]!r}, and codes for sex differ between studies. "
            "Write F or M, or leave the cell empty",
        )
    return sexes.mask(sexes == "")
