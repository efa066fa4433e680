"""The table that describes a cohort's classes."""

import pandas as pd

from morphodx.cohort.cohort import Cohort

# The row's title and its decimal places. Units differ between studies, so only age has one.
_NUMERIC = {
    "age": ("Age (years)", 1),
    "education": ("Education", 1),
    "ses": ("Socioeconomic status", 1),
    "mmse": ("MMSE", 1),
    "cdr": ("CDR", 2),
    "etiv": ("eTIV", 0),
    "nwbv": ("nWBV", 3),
}


def demographics(cohort: Cohort) -> pd.DataFrame:
    """Return a `characteristic` column and a column of text for each class.

    Each person counts once in a class, with the mean over their scans in it. A class that is
    itself named "characteristic" is headed "characteristic (class)".
    """
    has_repeats = cohort.scans["participant_id"].duplicated().any()
    columns = {}
    for name in cohort.classes:
        heading = f"{name} (class)" if name == "characteristic" else name
        columns[heading] = _describe(cohort.scans[cohort.scans["label"] == name], has_repeats)
    return pd.DataFrame(columns).rename_axis("characteristic").reset_index()


def _describe(scans: pd.DataFrame, has_repeats: bool) -> dict[str, str]:
    people = scans.groupby("participant_id")
    cells = {"People": str(people.ngroups)}
    if has_repeats:
        cells["Scans"] = str(len(scans))
    if "sex" in scans:
        sexes = people["sex"].first()
        cells["Sex (F / M)"] = f"{(sexes == 'F').sum()} / {(sexes == 'M').sum()}{_missing(sexes)}"
    for column, (title, decimals) in _NUMERIC.items():
        if column in scans:
            values = people[column].mean()
            cells[title] = _mean_and_sd(values.dropna(), decimals) + _missing(values)
    return cells


def _mean_and_sd(values: pd.Series, decimals: int) -> str:
    if values.empty:
        return "n/a"
    if values.abs().max() < 10:  # eTIV in litres
        decimals = decimals or 2
    mean = f"{values.mean():.{decimals}f}"
    return f"{mean} ± {values.std():.{decimals}f}" if len(values) > 1 else mean


def _missing(values: pd.Series) -> str:
    count = values.isna().sum()
    return f" ({count} missing)" if count else ""
