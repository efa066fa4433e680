"""A table of text, with the names and row numbers that its owner sees."""

import re
from dataclasses import dataclass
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

    def find(self, *names: str) -> pd.Series | None:
        """Return the column for the first of the names that the table has, spelt loosely."""
        for name in names:
            exact = [text_key(header) == text_key(name) for header in self.cells]
            loose = [_without_unit(header) == name_key(name) != "" for header in self.cells]
            if any(exact) or any(loose):
                return self._only(self.cells.loc[:, exact if any(exact) else loose])
        return None

    def column(self, name: str, *other_names: str) -> pd.Series:
        column = self.find(name, *other_names)
        if column is None:
            raise MorphodxError(f"{self.path}: {unknown_name('column', name, self.cells.columns)}")
        return column

    def error(self, row: int, problem: str) -> MorphodxError:
        return MorphodxError(f"{self.path}, row {row}: {problem}.")

    def _only(self, columns: pd.DataFrame) -> pd.Series:
        first = columns.iloc[:, 0]
        if not columns.eq(first, axis=0).all(axis=None):
            raise MorphodxError(
                f"{self.path}: the columns {' and '.join(map(repr, columns))} have the same name "
                "and different values. Rename or remove one."
            )
        return first


def _without_unit(header: str) -> str:
    return name_key(_UNIT.sub("", header))
