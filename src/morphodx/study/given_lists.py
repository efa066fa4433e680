"""The scans that a table or a folder in a known layout lists, whatever their labels."""

import re
import sys
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from morphodx.cohort import Exclusion
from morphodx.cohort.characteristics import characteristics_of, present_in
from morphodx.cohort.joins import ONLY_IN_TABLE
from morphodx.cohort.map_names import parse_name
from morphodx.cohort.sources import Found, commonest, find, find_in_layout
from morphodx.cohort.table import Table
from morphodx.cohort.tree import TABLE_SUFFIXES
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.preprocess.sources import Source, source_of
from morphodx.runtime.arguments import Location
from morphodx.runtime.errors import MorphodxError

# What SPM and CAT12 put before a head's name, as in c1, y_, p0, wm and smwc1.
_TOOLS_PREFIX = re.compile(r"(?:s[\d.]*_?)?(?:m0?|w|r|[cp][0-6]|i?y_|[uj]_)+")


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


def without_products(sources: list[Source], named: Container[Path]) -> list[Source]:
    """Pass over what SPM or CAT12 made of a head that is there too, unless it is `named` itself."""
    places = [_place(source.path) for source in sources]
    mapped = {
        (folder, name.after_tissue)
        for folder, stem in places
        if (name := parse_name(stem)) and name.producer.startswith(("SPM", "CAT12"))
    }
    heads = mapped.intersection(places)

    def is_product(folder: Path, stem: str) -> bool:
        cuts = (cut for cut in range(len(stem)) if (folder, stem[cut:]) in heads)
        return (folder, stem) not in heads and any(
            _TOOLS_PREFIX.fullmatch(stem, 0, c) for c in cuts
        )

    kept = [
        source
        for source, place in zip(sources, places, strict=True)
        if Path(source.path) in named or not is_product(*place)
    ]
    if count := len(sources) - len(kept):
        print(f"Passed over: what SPM or CAT12 made of the heads ({count}).", file=sys.stderr)
    return kept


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


def _place(scan: str) -> tuple[Path, str]:
    """Return a file's folder and stem. CAT12 writes in mri/, below the head."""
    folder, stem = Path(scan).parent, IMAGE_SUFFIX.sub("", Path(scan).name)
    return folder.parent if folder.name == "mri" else folder, stem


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
