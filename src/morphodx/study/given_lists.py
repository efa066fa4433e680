"""The scans that a table or a folder in a known layout lists, whatever their labels."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from morphodx.cohort import Exclusion
from morphodx.cohort.characteristics import characteristics_of, present_in
from morphodx.cohort.joins import ONLY_IN_TABLE
from morphodx.cohort.sources import Found, commonest, find, find_in_layout
from morphodx.cohort.table import Table
from morphodx.cohort.tree import TABLE_SUFFIXES
from morphodx.preprocess.sources import Source, source_of
from morphodx.runtime.arguments import Location
from morphodx.runtime.errors import MorphodxError


def listed_in(
    path: Path, columns: Sequence[str], participants: Location | None, *, raw: bool
) -> list[tuple[Source, dict[str, Any]]]:
    """Return each scan with its cells in `columns`; nothing if the path is no table or layout."""
    found = None
    if path.is_dir():
        found = find_in_layout(path, None if participants is None else Path(participants), raw=raw)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        found = find(path)
    if found is None:
        return []
    rows = _usable_rows(found)
    facts = facts_by_row(found.table, rows["participant_id"], columns)
    _tell_left_out(path, found.left_out)
    return [(source_of(scan), facts[row]) for row, scan in zip(facts, rows["scan"], strict=True)]


def facts_by_row(
    table: Table, people: pd.Series, columns: Sequence[str]
) -> dict[Any, dict[str, Any]]:
    """Return the known values of `columns` for the rows of `people`, who are `participant_id`."""
    if not columns:  # then no age or sex needs to be legible
        return {row: {} for row in people.index}
    own = [name for name in present_in(table, columns) if name != "participant_id"]
    rows = characteristics_of(table, people.index, own).assign(participant_id=people)
    return {
        row: {n: cells[n] for n in columns if pd.notna(cells.get(n)) and cells[n] != ""}
        for row, cells in rows.to_dict("index").items()
    }


def _usable_rows(found: Found) -> pd.DataFrame:
    rows, path = found.rows.dropna(subset="scan"), found.table.path
    if rows.empty and found.listing:
        raise found.nothing_matched()
    if rows.empty:
        raise MorphodxError(f"{path} names no scan. Put the scans' paths in its 'scan' column.")
    found.check_settled(rows.index.tolist())
    return rows


def _tell_left_out(folder: Path, left_out: Sequence[Exclusion]) -> None:
    # A table often lists more people than were downloaded. Those are no visits of the folder.
    if reasons := [each.reason for each in left_out if not each.reason.startswith(ONLY_IN_TABLE)]:
        print(f"Passed over in {folder}: {commonest(reasons)}.", file=sys.stderr)
