"""Columns of the table as numbers for a model: confounds, predictors and nuisance terms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.cohort.characteristics import usual_name
from morphodx.cohort.values import some_of, value_key
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.settings import words_of

MAX_WIDTH = 200

# With their sums, parts and visits, as in CDRSB, CDR_sum_of_boxes, NACCMMSE or MMSE_bl.
_CLINICAL_SCORES = re.compile("cdr|mmse", re.IGNORECASE)
_OWN_COLUMNS = ("participant_id", "scan", "label", "row")


@dataclass(frozen=True)
class CovariateNames:
    """The rule for a setting that names columns of the table."""

    def check(self, name: str, value: object) -> tuple[str, ...]:
        columns = tuple(dict.fromkeys(map(usual_name, words_of(value))))
        for column in columns:
            if _CLINICAL_SCORES.search(column):
                raise MorphodxError(
                    f"{name} cannot use {column}, which is the diagnosis by another name."
                )
            if column in _OWN_COLUMNS:
                raise MorphodxError(
                    f"{name} cannot use a column named {column}. Name one that describes the "
                    "person or the scanner, such as age, sex or site."
                )
        return columns


@dataclass(frozen=True)
class Coding:
    """A number stays as it is. A category becomes a 0 or 1 for each of its levels but the first."""

    columns: tuple[str, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()  # of each column; none for a number

    @classmethod
    def of(cls, rows: pd.DataFrame, columns: Sequence[str]) -> "Coding":
        """Return the coding that covers these rows. It looks at no label."""
        coding = cls(tuple(columns), tuple(_levels(_complete(rows, name)) for name in columns))
        if coding.width > MAX_WIDTH:
            raise MorphodxError(
                f"{', '.join(columns)} make {coding.width} terms, and the limit is {MAX_WIDTH}."
            )
        return coding

    @property
    def width(self) -> int:
        return sum(len(levels) - 1 if levels else 1 for levels in self.levels)

    def encode(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """Return (rows, width). Nothing that is missing or new is guessed."""
        terms = [np.empty((len(rows), 0))]
        for name, levels in zip(self.columns, self.levels, strict=True):
            column = _complete(rows, name)
            terms.append(_indicators(column, levels) if levels else _numbers(column))
        return np.hstack(terms)

    def summary(self) -> list[dict[str, Any]]:
        pairs = zip(self.columns, self.levels, strict=True)
        return [{"column": name, "levels": list(levels)} for name, levels in pairs]

    @classmethod
    def from_summary(cls, summary: Any) -> "Coding":
        """Raise `ValueError` for anything that `summary` could not have written."""
        columns, levels = [], []
        for each in summary if isinstance(summary, list) else [None]:
            match each:
                case {"column": str(name), "levels": [*texts]} if set(map(type, texts)) <= {str}:
                    columns.append(name)
                    levels.append(tuple(texts))
                case _:
                    raise ValueError("a covariate needs a column's name and a list of levels")
        coding = cls(tuple(columns), tuple(levels))
        if max(coding.width, len(columns)) > MAX_WIDTH:
            raise ValueError(f"it has over {MAX_WIDTH} covariates")
        return coding


def _complete(rows: pd.DataFrame, name: str) -> pd.Series:
    if name not in rows:
        raise MorphodxError(f"The covariate {name} is not in the table. Add that column.")
    if (is_missing := rows[name].isna()).any():
        first = rows[is_missing].iloc[0]
        place = f"in row {first['row']}" if first.get("row") else f"for {first.get('scan')}"
        raise MorphodxError(
            f"The covariate {name} is missing for {is_missing.sum()} of {len(rows)} scans, first "
            f"{place}. Fill it in, or leave out those rows."
        )
    return rows[name]


def _levels(column: pd.Series) -> tuple[str, ...]:
    if column.name == "sex":
        return ("F", "M")
    if pd.api.types.is_numeric_dtype(column):
        return ()
    levels = tuple(sorted(column.unique()))
    # Such a column would also put people's names into the stored model.
    if len(levels) > max(len(column) / 3, 2):
        raise MorphodxError(
            f"The covariate {column.name} has {len(levels)} different words in {len(column)} "
            "rows, which is too many to fit. Merge the rare ones, or leave it out."
        )
    return levels


def _indicators(column: pd.Series, levels: tuple[str, ...]) -> NDArray[np.float64]:
    place_of = {value_key(level): place for place, level in enumerate(levels)}
    places = column.astype(str).map(value_key).map(place_of)
    if places.isna().any():
        raise MorphodxError(
            f"The covariate {column.name} is {str(column[places.isna()].iloc[0])!r}, which the "
            f"training cohort did not have. The model knows {', '.join(some_of(levels))}."
        )
    return np.eye(len(levels))[places.to_numpy(int), 1:]


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if not (is_finite := np.isfinite(values)).all():
        raise MorphodxError(
            f"The covariate {column.name} is {str(column[~is_finite].iloc[0])!r}, and the model "
            "needs a number."
        )
    return values[:, None]
