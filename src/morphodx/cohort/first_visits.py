"""Which of a person's visits came first."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from morphodx.cohort.characteristics import names_of
from morphodx.cohort.dates import DATE_COLUMNS, days_of
from morphodx.cohort.listing import DAY
from morphodx.cohort.table import Table
from morphodx.cohort.values import number
from morphodx.cohort.visit_names import VISIT_COLUMNS, stage_of, visit_in
from morphodx.runtime.errors import MorphodxError

_DAY_COLUMNS = (DAY, "mr_delay", "days", "days_since_baseline")


def later_visits(table: Table, people: pd.Series) -> list[int]:
    """Return all rows but each person's earliest: by day, date, age or the visit's name."""
    rows_by_person = defaultdict(list)
    repeated = people[people.duplicated(keep=False)]
    for row, person in zip(repeated.index.tolist(), repeated.tolist(), strict=True):
        rows_by_person[person].append(row)
    later = []
    for times in _clocks(table) if rows_by_person else ():
        for person, rows in list(rows_by_person.items()):
            if all(times[row] is not None for row in rows):
                first = min(times[row] for row in rows)
                later += [row for row in rows if times[row] != first]
                rows[:] = [row for row in rows if times[row] == first]
                if len(rows) == 1:
                    del rows_by_person[person]
        if not rows_by_person:
            break
    for person, rows in rows_by_person.items():
        scans = " and ".join(table.column("scan")[rows[:2]])
        raise MorphodxError(
            f"Nothing tells which scan of {person} came first: {scans}. Give each visit a "
            "'scan_date' (2006-04-18) or an 'age' in the table, or use --visits all."
        )
    return later


def _clocks(table: Table) -> Iterator[dict[int, Any]]:
    """Yield each row's time, or None, by each means that the table has; the surest first."""
    rows = table.cells.index.tolist()
    for names, read in (
        (_DAY_COLUMNS, _numbers),
        (DATE_COLUMNS, days_of),
        (names_of("age"), _ages),
        (VISIT_COLUMNS, _stages),
    ):
        for name in names:
            if (column := table.find(name)) is not None:
                yield dict(zip(rows, read(column.tolist()), strict=True))
    yield dict(zip(rows, _stages(list(map(visit_in, table.column("scan")))), strict=True))


def _numbers(texts: list[str]) -> list[float | None]:
    return list(map(number, texts))


def _ages(texts: list[str]) -> list[float | None]:
    """A code for a missing age, such as -4, is not the earliest."""
    return [age if age and age > 0 else None for age in _numbers(texts)]


def _stages(names: list[str]) -> list[float | None]:
    stages = {name: stage_of(name) for name in set(names)}
    return [stages[name] for name in names]
