"""The user's own pass or fail for named scans."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from morphodx.cohort.scan_paths import scan_path
from morphodx.cohort.table import Table
from morphodx.cohort.table_files import read_table
from morphodx.cohort.values import is_missing, text_key

Override = Literal["pass", "fail"]

_CHOICES: dict[str, Override] = {"pass": "pass", "fail": "fail"}


def read_overrides(path: Path, scans: Iterable[str]) -> dict[str, Override]:
    """Return the verdicts of a table with the columns `scan` and `qc`, by the names in `scans`.

    A row that says `warn`, or nothing, leaves its scan to the automatic check, so an edited copy
    of qc.tsv can be given as it is.
    """
    table, names = read_table(path, known_column="scan"), _Names(scans)
    overrides: dict[str, Override] = {}
    for row, cell, text in zip(
        table.cells.index, table.column("scan"), table.column("qc"), strict=True
    ):
        if is_missing(text) or text_key(text) == "warn":
            continue
        if (verdict := _CHOICES.get(text_key(text))) is None:
            raise table.error(row, f"qc must be pass or fail; got {text!r}")
        scan = names.find(table, row, cell)
        if overrides.setdefault(scan, verdict) != verdict:
            raise table.error(row, f"an earlier row says the opposite of {scan}. Remove one")
    return overrides


class _Names:
    """A scan is named by its path, from the working folder or the table's, or by the path's end."""

    def __init__(self, scans: Iterable[str]) -> None:
        self._parts = {scan: Path(scan).absolute().parts for scan in scans}
        self._by_file = {os.path.realpath(scan): scan for scan in self._parts}

    def find(self, table: Table, row: int, cell: str) -> str:
        # qc.tsv puts an apostrophe before a name that a spreadsheet would take for a formula.
        for name in (cell, cell.removeprefix("'")):
            if name in self._parts:
                return name
            for file in (scan_path(table, name) or "", name):
                if file and (scan := self._by_file.get(os.path.realpath(file))):
                    return scan
        parts = Path(cell.replace("\\", "/")).parts
        found = [scan for scan, own in self._parts.items() if own[-len(parts) :] == parts]
        if len(found) > 1:
            raise table.error(row, f"{cell!r} could be {found[0]} or {found[1]}. Give its path")
        if not found:
            raise table.error(
                row,
                f"{cell!r} is none of the {len(self._parts)} scans, such as "
                f"{next(iter(self._parts))}. Correct the name, or remove the row",
            )
        return found[0]
