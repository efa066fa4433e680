"""Dates in cells and paths, as numbers of days."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

import pandas as pd

from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing

_EVENTS = ("mri", "scan", "session", "visit", "assessment", "exam", "examination", "evaluation")
DATE_COLUMNS = (
    *("scan_date", "acq_time", "acq_date", "visit_date", "examdate", "date"),
    *("visdate", "clinical_date", "clinic_date", "interview_date", "test_date"),
    *(form.format(event) for event in _EVENTS for form in ("{}_date", "date_of_{}")),
)
ELAPSED_COLUMNS = ("days_to_visit", "days_since_baseline", "days_from_entry", "days")
DAYS_IN_YEAR = 365.25

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)([-/._]?)(\d\d)\2(\d\d)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4})(?!\d)")
_DAY_FIRST, _MONTH_FIRST = (4, 3, 1), (4, 1, 3)  # its groups for the year, month and day
_NO_DATE = re.compile(r"-\d+(\.0)?|0000-00-00")  # as databases write a missing one
_PART = re.compile(r"\d+|[a-z]+", re.IGNORECASE)
_OTHER_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def day_in(text: str) -> int | None:
    """Return the number of the day that a text holds as 2006-04-18 or 20060418."""
    found = _YEAR_FIRST.search(text)
    return _day(found[1], found[3], found[4]) if found else None


def days_of(texts: Iterable[str], *, month_first: bool = False) -> list[int | None]:
    """Return the number of each date's day.

    3/4/2010 is read only if the other dates settle how, or else if `month_first` does.
    """
    texts = list(texts)
    year_last = {text: found for text in set(texts) if (found := _YEAR_LAST.match(text))}
    days = {text: day_in(text) or _in_other_form(text) for text in set(texts) - set(year_last)}
    orders = [
        order
        for order in (_DAY_FIRST, _MONTH_FIRST)
        if all(_day(*found.group(*order)) for found in year_last.values())
    ]
    if len(orders) != 1 and all(found[2] == "." for found in year_last.values()):
        orders = [_DAY_FIRST]
    if len(orders) != 1 and month_first:
        orders = [_MONTH_FIRST]
    if len(orders) == 1:
        days |= {text: _day(*found.group(*orders[0])) for text, found in year_last.items()}
    return [days.get(text) for text in texts]


def checked_days(table: Table, dates: pd.Series, *, month_first: bool = False) -> list[int | None]:
    """Return `days_of` a column. A row whose date is illegible might be a scan's nearest."""
    days = days_of(dates.tolist(), month_first=month_first)
    for (row, text), day in zip(dates.items(), days, strict=True):
        if day is None and not is_missing(text) and not _NO_DATE.fullmatch(text):
            raise table.error(row, f"{dates.name} is {text!r}. Write dates as 2006-04-18")
    return days


def _in_other_form(text: str) -> int | None:
    """Read 2010/4/3, 3-Apr-2010 or April 3, 2010."""
    parts = " ".join(_PART.findall(text)[:3])
    for form in _OTHER_FORMS:
        with suppress(ValueError):
            return datetime.strptime(parts, form).toordinal()
    return None


def _day(year: str, month: str, day: str) -> int | None:
    try:
        return date(int(year), int(month), int(day)).toordinal()
    except ValueError:
        return None
