"""A table of text, with the names and row numbers that its owner sees."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from morphodx.cohort.values import name_key, text_key
from morphodx.runtime.errors import MorphodxError, unknown_name

_UNIT = re.compile(r"[(\[].*[)\]]$")


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` holds stripped text, empty where blank, and is indexed by row number in the file."""

    path: Path
    cells: pd.DataFrame
    sheet: str = ""  # its name, if the workbook has others

    @cached_property
    def records(self) -> dict[int, dict[str, str]]:
        """Each row's cells by column, for work that goes row by row."""
        names, rows = list(self.cells.columns), self.cells.to_numpy().tolist()
        if len(set(names)) < len(names):
            for name in names:
                self._only(self.cells[[name]])
        cells = (dict(zip(names, row, strict=False)) for row in rows)
        return dict(zip(self.cells.index.tolist(), cells, strict=True))

    def find(self, *names: str) -> pd.Series | None:
        """Return the column for the first of the names that the table has, spelt loosely."""
        for name in names:
            text, letters = text_key(name), name_key(name)
            exact = [key == text for key, _ in self._keys]
            loose = [key == letters != "" for _, key in self._keys]
            if any(exact) or any(loose):
                return self._only(self.cells.loc[:, exact if any(exact) else loose])
        return None

    def column(self, name: str, *other_names: str) -> pd.Series:
        column = self.find(name, *other_names)
        if column is None:
            raise MorphodxError(f"{self.path}: {unknown_name('column', name, self.cells.columns)}")
        return column

    def error(self, row: int, problem: str, column: object = None) -> MorphodxError:
        return MorphodxError(f"{self.path}, row {row}: {problem}.")

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return [(text_key(header), header_key(header)) for header in self.cells.columns]

    def _only(self, columns: pd.DataFrame) -> pd.Series:
        first = columns.iloc[:, 0]
        if columns.shape[1] > 1 and not columns.eq(first, axis=0).all(axis=None):
            raise MorphodxError(
                f"{self.path}: the columns {' and '.join(map(repr, columns))} have the same name "
                "and different values. Rename or remove one."
            )
        return first


def header_key(header: str) -> str:
    """Return the `name_key` of a column's name, without a unit in brackets."""
    return name_key(_UNIT.sub("", header))
