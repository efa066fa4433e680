"""Read a table from a text file or a workbook, as people save them."""

import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from morphodx.cohort.table import Table
from morphodx.cohort.values import name_key
from morphodx.runtime.errors import MorphodxError

MAX_MEGABYTES = 50
MAX_ROWS = 100_000
MAX_CELLS = 10_000_000
HEADER_WITHIN_ROWS = 50

_TEXT_SUFFIXES = (".tsv", ".csv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls")
_SEPARATORS = "\t;,|"
_SCAN_SUFFIX = re.compile(r"\.(nii|hdr|img|mgz)\b", re.IGNORECASE)
_OF_PEOPLE = {"diagnosis", "dx", "group", "label", "cdr", "age", "sex", "gender", "mf"}
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"
_KINDS = "a .tsv, .csv, .xlsx or .xls table with a header and a row for each scan or person"


class NoHeader(MorphodxError):
    """The file is a table, but not of the kind that was asked for."""


def read_table(path: Path, *, known_column: str | Sequence[str]) -> Table:
    """Return the table whose header has `known_column`, or one of them, unlike a title above it."""
    known = [known_column] if isinstance(known_column, str) else list(known_column)
    try:
        _check_file(path)
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            name, sheet = _read_workbook(path, known)
        else:
            name, sheet = "", _read_text(path, known)
    except OSError as error:
        raise MorphodxError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    return replace(_below_header(path, sheet, known), sheet=name)


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise MorphodxError(f"{path} is a folder. Give {_KINDS}.")
    if not path.is_file():
        raise MorphodxError(f"{path}: there is no such file. Give {_KINDS}.")
    if path.suffix.lower() not in _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES:
        raise MorphodxError(f"{path} is not named as a table. Give {_KINDS}.")
    if path.stat().st_size == 0:
        raise MorphodxError(f"{path} is empty. Give {_KINDS}.")
    _check_limit(path, path.stat().st_size / 1e6, MAX_MEGABYTES, "MB")


def _check_limit(path: Path, amount: float, limit: int, unit: str) -> None:
    if amount > limit:
        raise MorphodxError(
            f"{path} is larger than the limit of {limit:,} {unit}. "
            "Keep only the rows and columns that the study needs."
        )


def _read_text(path: Path, known: list[str]) -> pd.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path) from error
    if "\0" in text:
        raise _not_utf8(path)
    text = text.rstrip(_SEPARATORS + " \n")  # spreadsheets save rows that were only formatted
    _check_limit(path, text.count("\n") - HEADER_WITHIN_ROWS, MAX_ROWS, "rows")
    lines = text.split("\n")
    top, separator = _header_line(path, lines, known)
    width = 1 + max([line.count(separator) for line in lines])
    _check_limit(path, width * len(lines), MAX_CELLS, "cells")
    try:
        sheet = pd.read_csv(
            io.StringIO("\n".join(lines[top:])),
            sep=separator,
            names=range(width),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise MorphodxError(
            f'{path} has a quotation mark (") that is never closed. Remove or close it.'
        ) from error
    sheet = sheet.fillna("").set_axis(sheet.index + top)
    # Two stray quotation marks make one cell of all the rows between them.
    for row, cells in zip(sheet.index, sheet.to_numpy(), strict=True) if '"' in text else ():
        if any(_holds_rows(cell, separator, width) for cell in cells if "\n" in cell):
            raise Table(path, sheet).error(
                row + 1, 'a quotation mark (") runs on into the next rows. Remove or close it'
            )
    return _stripped(sheet)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return bool(_SCAN_SUFFIX.search(cell)) or (
        (separator != "," or width > 3) and cell.count(separator) >= width - 1 > 0
    )


def _not_utf8(path: Path) -> MorphodxError:
    return MorphodxError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.")


def _header_line(path: Path, lines: list[str], known: list[str]) -> tuple[int, str]:
    """Return the index of the header's line, and the separator that sets its names apart."""
    top = lines[:HEADER_WITHIN_ROWS]
    for index, line in enumerate(top):
        for separator in _SEPARATORS:
            if _is_header(line.split(separator), known):
                return index, separator
    if top and name_key(top[0]) == known[0] and not any("\t" in line for line in top):
        return 0, "\t"  # a bare list of scans
    raise _no_header(path, [line.split(max(_SEPARATORS, key=line.count)) for line in top], known)


def _read_workbook(path: Path, known: list[str]) -> tuple[str, pd.DataFrame]:
    try:
        is_xlsx = path.suffix.lower() == ".xlsx"
        if is_xlsx:
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            _check_limit(path, unpacked / 1e6, MAX_MEGABYTES, "MB when unpacked")
        # The readers warn about styles, validation rules and merged cells; we need only values.
        with warnings.catch_warnings(action="ignore"):
            sheets = pd.read_excel(
                path,
                engine="openpyxl" if is_xlsx else "calamine",
                sheet_name=None,
                header=None,
                dtype=str,
                na_filter=False,
                nrows=MAX_ROWS + HEADER_WITHIN_ROWS + 1,
            )
    except (MorphodxError, PermissionError, ImportError):
        raise
    except Exception as error:  # a damaged workbook fails anywhere in the zip, XML or OLE readers
        raise MorphodxError(
            f"{path} is damaged, has a password or is not an Excel workbook. "
            "Open it and save it again as .xlsx or .csv."
        ) from error
    tops = {
        name: _top_rows(_stripped(sheet.head(HEADER_WITHIN_ROWS))) for name, sheet in sheets.items()
    }
    names = [name for name in tops if any(_is_header(row, known) for row in tops[name])]
    if not names:
        raise _no_header(path, [row for rows in tops.values() for row in rows], known)
    # A sheet that only explains the columns has their names too.
    names = [name for name in names if _SCAN_SUFFIX.search(str(tops[name]))] or names
    if "participant_id" in known:
        names = [name for name in names if _describes_people(tops[name], known)] or names
    if len(names) > 1:
        raise MorphodxError(
            f"{path} has {_wanted(known)} on several sheets: {', '.join(names)}. "
            "Save the sheet that you mean as a file of its own."
        )
    return names[0] if len(sheets) > 1 else "", _stripped(sheets[names[0]])


def _describes_people(rows: list[list[str]], known: list[str]) -> bool:
    header = next(row for row in rows if _is_header(row, known))
    return not _OF_PEOPLE.isdisjoint(map(name_key, header))


def _stripped(sheet: pd.DataFrame) -> pd.DataFrame:
    # Zero-width characters come with text pasted from the web, and str.strip leaves them.
    cells = [text.strip(_BLANKS) for text in sheet.fillna("").to_numpy().ravel().tolist()]
    return pd.DataFrame(np.array(cells, object).reshape(sheet.shape), sheet.index, dtype=str)


def _top_rows(sheet: pd.DataFrame) -> list[list[str]]:
    return sheet.head(HEADER_WITHIN_ROWS).to_numpy().tolist()


def _is_header(cells: list[str], known: list[str]) -> bool:
    # A title can be the bare word, so a header needs a second name.
    names = [key for key in map(name_key, cells) if key]
    return len(names) > 1 and any(name_key(name) in names for name in known)


def _no_header(path: Path, rows: list[list[str]], known: list[str]) -> MorphodxError:
    names = max(
        ([cell.strip() for cell in row if cell.strip()] for row in rows), key=len, default=[]
    )
    if not names:
        return MorphodxError(f"{path} is empty. Give {_KINDS}.")
    listed = ", ".join(names)[:300]
    return NoHeader(
        f"{path} has no header with {_wanted(known)}; it has: {listed}. Check the file, or rename "
        "the column."
    )


def _wanted(known: list[str]) -> str:
    if "participant_id" in known:
        return "an ID column, such as 'participant_id'"
    return f"a {known[0]!r} column"


def _below_header(path: Path, sheet: pd.DataFrame, known: list[str]) -> Table:
    rows = _top_rows(sheet)
    top = next((i for i, row in enumerate(rows) if _is_header(row, known)), None)
    if top is None and rows and list(map(name_key, rows[0])) == known[:1]:
        top = 0
    if top is None:
        raise _no_header(path, rows, known)
    header = rows[top]
    _check_limit(path, len(sheet) - top - 1, MAX_ROWS, "rows")
    body = sheet.iloc[top + 1 :].set_axis(sheet.index[top + 1 :] + 1)
    # Tables that were joined end to end repeat their header.
    body = body[(body != "").any(axis=1) & (body != header).any(axis=1)]
    if body.empty:
        raise MorphodxError(f"{path} has a header and no rows. Add a row for each scan.")
    named = [index for index, name in enumerate(header) if name]
    table = Table(path, body.iloc[:, named].set_axis([header[i] for i in named], axis=1))
    overflows = (body.iloc[:, named[-1] + 1 :] != "").any(axis=1)
    if overflows.any():
        raise table.error(
            overflows.idxmax(),
            "it has more cells than the header has names, so its values may be in the wrong "
            "columns. Name every column, and quote any value that holds the separator",
        )
    return table
