"""Find a scan's rows in a table of people, by the IDs and the visit that its path holds."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from morphodx.cohort.people import ID_COLUMNS, people_of
from morphodx.cohort.scan_paths import scan_path
from morphodx.cohort.table import Table
from morphodx.cohort.table_files import read_table
from morphodx.cohort.values import is_missing, text_key
from morphodx.cohort.visit_names import (
    VISIT_COLUMNS,
    VISIT_LIKE,
    surest_visit_in,
    visit_in,
    visit_key,
)
from morphodx.image.names import IMAGE_SUFFIX, half_named

_WORD = re.compile(r"[^\W_]+")
_PERSON = r"(?<![a-z])(?:sub|subj|subject|participant|patient|id)[-_ ]?"
_BEFORE_NUMBER = re.compile(rf"(?:^|/|{_PERSON})$")
_AFTER_PERSON = re.compile(rf"{_PERSON}(\d+)(?![^\W_])")
# A number in a folder's name may be a person's, unless it is one of these.
_NUMBER = re.compile(r"\d")
_NO_PERSON = re.compile(
    r"(?<![a-z\d])(?:(?:dis[ck]|site|cent(?:re|er)|batch|part|group|cohort|adni|oasis|spm|cat|ses"
    r"|session|visit|wave|timepoint)[-_ ]?\d+|t\dw?|v\d|(?:1\.5|3|7)t)(?![a-z\d])",
    re.IGNORECASE,
)
# After the ID, or at the start of a name that is not a series' own.
_BESIDE_ID = re.compile(r"/(?:[_ -]|(?!\d+[^/]*(?:mp-?rage|spgr)))(\d+)(?![^\W_])", re.IGNORECASE)


def read_people(path: Path) -> Table:
    """Return the table whose header has a `scan` column or an ID under one of its usual names."""
    return read_table(path, known_column=("scan", *ID_COLUMNS))


class Matcher:
    """The rows of a table, by the file in their `scan` column, by person and by visit."""

    def __init__(self, table: Table) -> None:
        self.table = table
        rows = list(table.records)
        self.people: dict[int, str] = dict(zip(rows, people_of(table).tolist(), strict=True))
        self.visits: dict[int, str] = {}  # of the rows that name theirs
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_file: dict[str, list[int]] = defaultdict(list)
        self._by_part: dict[tuple[str, bool], list[int]] = {}
        for row, person in self.people.items():
            if person:
                self._by_id[text_key(person)].append(row)
        # An ID may name a visit, as OASIS's do.
        for column in map(table.find, ID_COLUMNS):
            for row, name in () if column is None else zip(rows, column.tolist(), strict=True):
                person = self.people[row]
                if not person or name == person or row in self.visits:
                    continue
                key, stem = text_key(name), text_key(person)
                if key.startswith(stem) and (visit := _visit_of_id(name[len(stem) :])):
                    self._by_id[key].append(row)
                    self.visits[row] = visit
        if (column := table.find(*VISIT_COLUMNS)) is not None:
            named = zip(rows, column.tolist(), strict=True)
            self.visits = {row: name for row, name in named if not is_missing(name)} | self.visits
        self.visit_keys = set(map(visit_key, set(self.visits.values())))
        if (column := table.find("scan")) is not None:
            for row, cell in zip(rows, column.tolist(), strict=True):
                if scan := scan_path(table, cell):
                    self._by_file[_place(scan)].append(row)

    def rows_of_file(self, scan: str) -> list[int]:
        return self._by_file.get(_place(scan), []) if self._by_file else []

    def rows_of_person(self, person: str) -> list[int]:
        return self._by_id.get(text_key(person), [])

    def rows_in_path(self, path: str) -> list[int]:
        """Return the rows of a path's IDs. Below a numbered folder, a bare number is a series."""
        *folders, name = path.split("/")
        rows, is_outermost = [], True
        for folder in folders:
            rows += self.rows_named_in(folder, is_outermost)
            is_outermost = is_outermost and not _NUMBER.search(_NO_PERSON.sub("", folder))
        return rows + self.rows_named_in(name, is_outermost)

    def visit_of(
        self, rest: str, rows: Sequence[int], visit: str = ""
    ) -> tuple[str, Sequence[int]]:
        """Return the visit that a path `without_id` names, and which of its person's rows fit.

        `visit` is its name, if the caller knows it.
        """
        visit = visit or surest_visit_in(rest)
        named = [row for row in rows if row in self.visits] if self.visits else ()
        if not named:
            return visit, rows
        names = [visit] if visit else self._visit_words(rest)
        keys = set(map(visit_key, names))
        if fit := [row for row in named if visit_key(self.visits[row]) in keys]:
            return self.visits[fit[0]], fit
        # Another visit's row never stands in for one that is missing.
        return (names[0], [row for row in rows if row not in self.visits]) if names else ("", rows)

    def _visit_words(self, rest: str) -> list[str]:
        """Return the table's own names, and words like them. A number must be beside the ID."""
        numbers = [n for n in _BESIDE_ID.findall(rest) if len(n) < 3 or self._is_visit(n)]
        words = (word for word in _WORD.findall(rest) if not word.isdigit())
        return [w for w in words if self._is_visit(w) or VISIT_LIKE.fullmatch(w)] + numbers

    def _is_visit(self, word: str) -> bool:
        return visit_key(word) in self.visit_keys

    def rows_named_in(self, part: str, bare_numbers: bool) -> list[int]:
        """Return the rows of the IDs in a file's or folder's name; a longer ID hides its parts."""
        if (rows := self._by_part.get((part, bare_numbers))) is None:
            is_plain = part.endswith(".nii.gz")
            stem = text_key(part[:-7] if is_plain else IMAGE_SUFFIX.sub("", part))
            if (rows := self._by_id.get(stem)) is None or (stem.isdigit() and not bare_numbers):
                rows = list(dict.fromkeys(self._rows_within(stem, bare_numbers))) or [
                    row for n in _AFTER_PERSON.findall(stem) for row in self._by_id.get(n, ())
                ]
            self._by_part[part, bare_numbers] = rows
        return rows

    def _rows_within(self, stem: str, bare_numbers: bool) -> Iterator[int]:
        spans = [word.span() for word in _WORD.finditer(stem)]
        reached = 0
        for start, _ in spans:
            for _, end in reversed(spans):
                if end <= start or end <= reached:
                    break
                name = stem[start:end]
                # `run-1` is not person 1.
                if name in self._by_id and (
                    not name.isdigit()
                    or (_BEFORE_NUMBER.search(stem[:start]) if start else bare_numbers)
                ):
                    reached = end
                    yield from self._by_id[name]


def without_id(path: str, person: str) -> str:
    """Return a path with `/` for the person's ID, so that no part of it is taken for a visit."""
    lower, name, kept, start, at = path.lower(), person.lower(), "", 0, -1
    while (at := lower.find(name, at + 1)) >= 0:
        end = at + len(name)
        if not lower[end : end + 1].isalnum() and (
            _BEFORE_NUMBER.search(lower[:at])
            if name.isdigit()
            else not lower[at - 1 : at].isalnum()
        ):
            kept, start = f"{kept}{path[start:at]}/", end
    return kept + path[start:]


def _visit_of_id(suffix: str) -> str:
    return visit_in(suffix) or ("" if "run" in suffix.lower() else suffix.strip("_/ -"))


def _place(scan: str) -> str:
    return os.path.realpath(half_named(scan, "img"))
