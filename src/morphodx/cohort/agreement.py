"""Rows that describe one person, or one visit, must agree."""

import pandas as pd

from morphodx.cohort.characteristics import names_of
from morphodx.cohort.dates import DATE_COLUMNS
from morphodx.cohort.people import ID_COLUMNS
from morphodx.cohort.table import Table
from morphodx.cohort.values import each, is_missing
from morphodx.cohort.visit_names import VISIT_COLUMNS, visit_in, visit_key


def check_sexes(table: Table, scans: pd.DataFrame) -> None:
    """Refuse one ID with two sexes, which often means two people."""
    if "sex" in scans:
        column = table.column(*names_of("sex"))
        _check(table, scans, scans["participant_id"], scans["sex"], column, "")


def check_visit_labels(table: Table, scans: pd.DataFrame, column: pd.Series) -> None:
    """Refuse two labels for one visit, where the table or its IDs say which visit a row is."""
    if not scans["participant_id"].duplicated().any():
        return
    named = [table.find(*VISIT_COLUMNS), table.find(*DATE_COLUMNS)]
    if (ids := table.find(*ID_COLUMNS)) is not None:
        pairs = zip(ids[scans.index], scans["participant_id"], strict=True)
        named.append(pd.Series([visit_in(n[len(person) :]) for n, person in pairs], scans.index))
    if keys := [each(names[scans.index], _key) for names in named if names is not None]:
        visits = keys[0].str.cat(keys[1:], sep="/") if keys[1:] else keys[0]
        owners = (scans["participant_id"] + "/" + visits)[visits.str.strip("/") != ""]
        _check(table, scans, owners, scans["label"], column, " for the same visit")


def _key(name: str) -> str:
    return "" if is_missing(name) else visit_key(name)


def _check(
    table: Table,
    scans: pd.DataFrame,
    owners: pd.Series,
    values: pd.Series,
    column: pd.Series,
    scope: str,
) -> None:
    values = values[owners.index[owners.duplicated(keep=False)]].dropna()
    distinct = pd.DataFrame({"owner": owners[values.index], "value": values}).drop_duplicates()
    for row in distinct.index[distinct["owner"].duplicated()]:
        first = distinct.index[distinct["owner"] == owners[row]][0]
        raise table.error(
            row,
            f"{column.name} of {scans['participant_id'][row]} is {column[row]}, but row "
            f"{scans['row'][first]} says {column[first]}{scope}. Correct one, or give two people "
            "two IDs",
            column.name,
        )
