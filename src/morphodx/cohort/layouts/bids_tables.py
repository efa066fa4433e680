"""The tables of a BIDS dataset: participants.tsv, and a sessions.tsv for each person."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import pandas as pd

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import DATE_COLUMNS, day_in
from morphodx.cohort.joins import forget_unlisted, join_candidates, join_rows, rows_without_scans
from morphodx.cohort.listing import Visit
from morphodx.cohort.matching import Matcher, read_people
from morphodx.cohort.table import Table
from morphodx.cohort.table_files import read_table
from morphodx.cohort.tree import Tree
from morphodx.cohort.values import is_missing
from morphodx.cohort.visit_names import visit_key
from morphodx.runtime.errors import MorphodxError

_PARTICIPANTS = re.compile(r"participants\.(tsv|csv|xlsx?)", re.IGNORECASE)


def one_dataset(tree: Tree, tops: set[str]) -> str:
    """Refuse several datasets: sub-01 in one need not be sub-01 in another."""
    first, *others = sorted(tops)
    if others:
        raise MorphodxError(
            f"{tree.root} holds several datasets, such as {tree.path(first)} and "
            f"{tree.path(others[0])}, whose IDs may clash. Name one of them."
        )
    return first


def join_tables(
    visits: list[Visit], tree: Tree, top: str, participants: Path | None, window_days: float
) -> tuple[list[Exclusion], list[str]]:
    """Join the dataset's tables, then the user's; return the rows with no scan, and the choices.

    Another dataset's participants.tsv, as the raw one for derivatives, brings its sessions along.
    """
    names = (name for name in tree.folders[top.rstrip("/")] if _PARTICIPANTS.fullmatch(name))
    own, home = tree.only_table([top + name for name in names]), None
    if participants and participants.name == "participants.tsv":
        own, participants = participants, None
        is_here = own.parent.resolve() == Path(tree.path(top)).resolve()
        if not is_here and any(own.parent.glob("sub-*/sub-*_sessions.tsv")):
            home = own.parent
    sessions = _sessions_of(visits, tree, top, home)
    _date(visits, sessions)
    unmatched: list[Exclusion] = []
    choices: list[str] = []
    if own:
        unmatched, choices = _join_people(visits, tree, read_people(own), window_days)
    for visit, (table, rows) in sessions.items():
        _join_session(visit, table, rows)
    if sessions:
        choices.append("A session's row in its sessions.tsv comes before the person's row.")
    if participants:
        table = read_people(participants)
        unmatched, more = _join_people(visits, tree, table, window_days)
        choices += [*more, f"{participants.name} comes before the dataset's own tables."]
        forget_unlisted(visits, table)
    return unmatched, choices


def _join_people(
    visits: list[Visit], tree: Tree, table: Table, window_days: float
) -> tuple[list[Exclusion], list[str]]:
    """Join a table with a row for each person, each session or each dated clinical visit."""
    matcher = Matcher(table)
    people = {row: _with_prefix(name) for row, name in matcher.people.items()}
    rows_by_person = defaultdict(list)
    for row, person in people.items():
        rows_by_person[person.lower()].append(row)
    choices = [f"Scans are matched to {table.path.name} by their sub- and ses- labels."]
    if table.find(*DATE_COLUMNS) is not None:
        _date_by_scans_tables(visits, tree)
    rows_of = {}
    for visit in visits:
        rows = rows_by_person.get(visit.person.lower(), [])
        visit.unknown = ""
        if visit.name and matcher.visits:
            keys = {row: visit_key(matcher.visits.get(row, "")) for row in rows}
            own = [row for row in rows if keys[row] == visit_key(visit.name)]
            rows = own or [row for row in rows if not keys[row]]
        rows_of[visit] = rows
    used, more = join_candidates(
        rows_of, table, lambda person: rows_by_person[person.lower()], matcher.visits, window_days
    )
    return rows_without_scans(table, people, used), choices + more


def _with_prefix(name: str) -> str:
    return name if not name or name[:4].lower() == "sub-" else f"sub-{name}"


def _date(visits: list[Visit], sessions: dict[Visit, tuple[Table, list[int]]]) -> None:
    """A session's day is its `acq_time`, or else the date that it is named after."""
    for visit in visits:
        visit.day = day_in(visit.name)
    for visit, (table, rows) in sessions.items():
        days = {day_in(table.records[row].get("acq_time", "")) for row in rows}
        if len(days) == 1:
            visit.day = days.pop() or visit.day


def _date_by_scans_tables(visits: list[Visit], tree: Tree) -> None:
    """Date the other scans by their row in the scans.tsv beside `anat`."""
    for visit in visits:
        folder, _, name = visit.scan.removeprefix(tree.path("")).rpartition("/anat/")
        for file in tree.folders.get(folder, ()) if visit.day is None else ():
            if file.endswith("_scans.tsv"):
                table, column = _read_small(tree.root / folder / file, "filename")
                for cells in table.records.values():
                    if cells[column].replace("\\", "/").rpartition("/")[2] == name:
                        visit.day = day_in(cells.get("acq_time", ""))


def _sessions_of(
    visits: list[Visit], tree: Tree, top: str, home: Path | None
) -> dict[Visit, tuple[Table, list[int]]]:
    """Return each visit's sessions.tsv and rows: in `home` if it is given, or else in the tree."""
    by_person = defaultdict(list)
    for visit in visits:
        by_person[visit.person].append(visit)
    found = {}
    for person, own in by_person.items():
        name = f"{person}_sessions.tsv"
        if home:
            is_there = (home / person / name).is_file()
        else:
            is_there = name in tree.folders.get(top + person, ())
        if is_there:
            table, column = _read_small(Path(home or tree.path(top), person, name), "session_id")
            keys = {row: visit_key(cells[column]) for row, cells in table.records.items()}
            for visit in own:
                key = visit_key(visit.name)
                found[visit] = table, [row for row in keys if not key or keys[row] == key]
    return found


def _join_session(visit: Visit, table: Table, rows: list[int]) -> None:
    records, sex = table.records, visit.cells.get("sex")
    visit.unknown = ""
    join_rows(visit, table, rows)
    if not rows:
        # What changes from session to session cannot be taken from the person's row.
        visit.cells.update(dict.fromkeys(next(iter(records.values()), ()), ""))
        visit.unknown = "its session has no row in the person's sessions.tsv"
    if sex and is_missing(visit.cells["sex"]):
        visit.cells["sex"] = sex


class _SmallTable(Table):
    """A table made from its records: pandas would take minutes over thousands of small files."""

    def __init__(self, path: Path, records: dict[int, dict[str, str]]) -> None:
        vars(self).update(path=path, records=records)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self.records, orient="index")


def _read_small(path: Path, key: str) -> tuple[Table, str]:
    """Return the table and its `key` column. Any but a plain file gets the full reader."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        text = ""
    lines = [list(map(str.strip, line.split("\t"))) for line in text.splitlines() or [""]]
    header, body = lines[0], [(row, cells) for row, cells in enumerate(lines[1:], 2) if any(cells)]
    is_even = all(len(cells) == len(header) for _, cells in body)
    if key in header and is_even and '"' not in text and len(set(header)) == len(header):
        records = {row: dict(zip(header, cells, strict=True)) for row, cells in body}
        return _SmallTable(path, records), key
    table = read_table(path, known_column=key)
    return table, str(table.column(key).name)
