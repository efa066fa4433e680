"""Give each visit its row of a clinical table. A later join's cells replace an earlier one's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import DATE_COLUMNS, ELAPSED_COLUMNS, checked_days, day_in
from morphodx.cohort.listing import GAP, Visit
from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing, number, text_key, value_key

ONLY_IN_TABLE = "no scan was found for a row"
WINDOW_MARK = "(--window)"
_ELAPSED_DAYS = re.compile(r"(?<![a-z\d])d(\d+)$", re.IGNORECASE)  # as in ses-d0129
_UNDATED = "the scan has no date, so no clinical visit can be matched to it"


def join_by_id(visits: Sequence[Visit], table: Table, people: Iterable[str]) -> list[Exclusion]:
    """Join each person's rows, in any letter case; return those with no scan.

    `people` has an entry for each row, empty to pass the row over.
    """
    owners = dict(zip(table.records, people, strict=True))
    rows_by_person = defaultdict(list)
    for row, person in owners.items():
        rows_by_person[text_key(person)].append(row)
    for visit in visits:
        join_rows(visit, table, rows_by_person[text_key(visit.person)])
    return people_without_scans(table, owners, visits)


def join_nearest(
    visits: Sequence[Visit],
    table: Table,
    people: Iterable[str],
    days: Iterable[float | None],
    window_days: float,
    *,
    needs: str | None = None,
) -> list[Exclusion]:
    """Join the person's row nearest to `Visit.day`, within the window; return those with no scan.

    `people` and `days` have an entry for each row. Rows with no day, or no value in the column
    `needs`, are passed over. What two equally near rows disagree on stays unknown.
    """
    owners, dated = dict(zip(table.records, people, strict=True)), defaultdict(list)
    for (row, person), day in zip(owners.items(), days, strict=True):
        if day is not None and not (needs and is_missing(table.records[row][needs])):
            dated[text_key(person)].append((row, day))
    for visit in visits:
        if visit.day is None:
            visit.unknown = _UNDATED
        elif (key := text_key(visit.person)) not in dated:
            visit.unknown = f"it has no clinical visit in {table.path.name}"
        else:
            _join_within(visit, table, {r: day - visit.day for r, day in dated[key]}, window_days)
    return people_without_scans(table, owners, visits)


def join_candidates(
    rows_of: Mapping[Visit, Sequence[int]],
    table: Table,
    rows_of_person: Callable[[str], Sequence[int]],
    named: Mapping[int, str],
    window_days: float,
) -> tuple[set[int], list[str]]:
    """Join the rows that fit by ID and visit, and by time if the table tells it.

    `named` has the rows that name their visit. Return the rows that have a scan, and the choices.
    """
    scan_days, row_days = _times(list(rows_of), table)
    claims = Counter(row for rows in rows_of.values() for row in rows)
    used, unchecked = set(claims), 0
    for visit, rows in rows_of.items():
        if (day := scan_days.get(visit)) is not None:
            if not rows and (day_in(visit.name) or _ELAPSED_DAYS.search(visit.name)):
                used.update(rows := rows_of_person(visit.person))
            if gaps := {row: row_days[row] - day for row in rows if row in row_days}:
                _join_within(visit, table, gaps, window_days)
            elif any(row in named for row in rows):
                join_rows(visit, table, rows)
            else:
                visit.unknown = f"it has no clinical visit in {table.path.name}"
        elif row_days and (dated := [r for r in rows if r in row_days and r not in named]):
            if any(claims[row] > 1 for row in dated):
                visit.unknown = _UNDATED
            else:
                join_rows(visit, table, rows)
                unchecked += 1
        else:
            join_rows(visit, table, rows)
    choices = [window_rule(table, window_days)] if scan_days else []
    if unchecked:
        choices.append(
            f"Scans with no date ({unchecked}) take their own row of {table.path.name}. "
            "How far apart the two lie could not be checked."
        )
    if not row_days and max(claims.values(), default=0) > 1:
        choices.append(
            f"A row of {table.path.name} that names no visit labels all its person's visits."
        )
    return used, choices


def _times(visits: list[Visit], table: Table) -> tuple[dict[Visit, float], dict[int, float]]:
    """Return the days of the scans and rows that have one: by date, or else since entry."""
    scans: dict[Visit, float] = {}
    days: Sequence[float | None] = ()
    dates, elapsed = table.find(*DATE_COLUMNS), table.find(*ELAPSED_COLUMNS)
    if dates is not None:
        scans = {visit: visit.day for visit in visits if visit.day is not None}
        if scans:
            days = checked_days(table, dates)
        else:  # only whether a row is dated counts
            days = [None if is_missing(text) else 0 for text in dates]
    if elapsed is not None and not scans:
        scans = {v: int(found[1]) for v in visits if (found := _ELAPSED_DAYS.search(v.name))}
        days = [number(text) for text in elapsed] if scans or dates is None else days
    pairs = zip(table.records, days, strict=False)
    return scans, {row: day for row, day in pairs if day is not None}


def join_rows(visit: Visit, table: Table, rows: Sequence[int]) -> None:
    """Join the rows that fit a visit equally. What they disagree on is left empty, and noted."""
    if not rows:
        visit.unknown = visit.unknown or f"it has no row in {table.path.name}"
        return
    for column in _merge(visit, table, rows):
        visit.disputes = (visit.disputes or {}) | {
            column: f"{_rows_in(table, rows)} disagree on {column}, and fit {visit.scan} equally. "
            "Correct or remove one, or say which visit each row is"
        }


def forget_unlisted(visits: Iterable[Visit], table: Table) -> None:
    """Where the user's own table has no row for a visit, no other table may label it."""
    for visit in visits:
        if not any(source is table for source, _ in visit.rows):
            visit.cells.clear()


def rows_without_scans(
    table: Table, people: Mapping[int, str], used: Container[int] = ()
) -> list[Exclusion]:
    """Return an exclusion for each row of `people` that is not `used`."""
    reason = f"{ONLY_IN_TABLE} of {table.path.name}"
    return [
        Exclusion(person or f"row {row}", None, f"{reason}: row {row}")
        for row, person in people.items()
        if row not in used
    ]


def people_without_scans(
    table: Table, people: Mapping[int, str], visits: Iterable[Visit]
) -> list[Exclusion]:
    """Return an exclusion for the first row of each person who has no visit."""
    seen, first_rows = {"", *(text_key(visit.person) for visit in visits)}, {}
    for row, person in people.items():
        if (key := text_key(person)) not in seen:
            seen.add(key)
            first_rows[row] = person
    return rows_without_scans(table, first_rows)


def window_rule(table: Table, window_days: float) -> str:
    """Return the sentence for `Listing.choices` that goes with `join_nearest`."""
    return (
        f"Each scan takes the nearest clinical visit in {table.path.name}, up to "
        f"{window_days:g} days before or after it {WINDOW_MARK}."
    )


def _join_within(visit: Visit, table: Table, gaps: dict[int, float], window_days: float) -> None:
    nearest = min(map(abs, gaps.values()))
    if nearest > window_days:
        visit.unknown = (
            f"no clinical visit lies within {window_days:g} days: the nearest is {nearest:g} away"
        )
        return
    rows = [row for row, gap in gaps.items() if abs(gap) == nearest]
    if _merge(visit, table, rows):
        visit.unknown = f"equally near clinical visits disagree: {_rows_in(table, rows)}"
    visit.cells[GAP] = f"{gaps[rows[0]]:g}"


def _merge(visit: Visit, table: Table, rows: Sequence[int]) -> list[str]:
    """Add what the rows agree on to the visit; return the other columns."""
    visit.rows += ((table, rows[0]),)
    cells, disputed = table.records[rows[0]], []
    if len(rows) > 1:
        cells = dict(cells)
        for column in cells:
            texts = (table.records[row][column] for row in rows)
            known = {value_key(text): text for text in texts if not is_missing(text)}
            cells[column] = known.popitem()[1] if len(known) == 1 else ""
            if known:
                disputed.append(column)
    for column in visit.cells.keys() & cells.keys():
        del visit.cells[column]  # the order of the cells shows which table came later
    visit.cells.update(cells)
    return disputed


def _rows_in(table: Table, rows: Sequence[int]) -> str:
    return f"rows {', '.join(map(str, rows[:-1]))} and {rows[-1]} of {table.path.name}"
