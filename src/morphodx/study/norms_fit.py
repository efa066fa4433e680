"""What to expect of a control of some age, sex and head size: least squares, kept as sums.

From the sums the fit to any subset of the terms follows, so a scan without an age is compared
with a wider, honest interval and not with a guessed age.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphodx.image.volume import Floats
from morphodx.runtime.cache import Arrays
from morphodx.study.model_fields import names, numbers, positive_definite, whole

LEAST_PEOPLE = 10
COVERAGE = 0.95
TERMS = ("age", "head_size", "sex", "age_squared")  # in the order in which they are admitted

# A person's leverage is the share of their own deviation that the fit at their covariates repeats.
_MOST_LEVERAGE = 0.4
_PEOPLE_PER_TERM = 7
_LEAST_WITH_AGE, _LEAST_WITH_OTHER = 0.5, 0.9  # shares of the controls who must have a term
_CURVED_SD_YEARS, _CURVED_PEOPLE = 12.0, 50
_ENDS_PEOPLE, _ENDS_YEARS = 3, 5


def terms_of(age: Any, sex: Any, icv_ml: Any) -> dict[str, Any]:
    """Return the terms of a person or of arrays of people. What is unknown is NaN."""
    decades = (np.asarray(age, float) - 60) / 10
    sex = np.asarray(sex, object)
    return {
        "age": decades,
        "head_size": np.log(np.asarray(icv_ml, float) / 1500),
        "sex": np.where(sex == "M", 1.0, np.where(sex == "F", 0.0, np.nan)),
        "age_squared": decades**2,
    }


class Sums(NamedTuple):
    """Of some measures over the controls. The last two are about the means."""

    mean: Floats
    squares: Floats
    products: Floats  # (terms, measures)

    def arrays(self, name: str) -> dict[str, NDArray[np.float32]]:
        return {f"{name}_{part}": a.astype(np.float32) for part, a in self._asdict().items()}

    @classmethod
    def restore(cls, arrays: Arrays, name: str, terms: int, count: int) -> "Sums":
        shapes = {"mean": (count,), "squares": (count,), "products": (terms, count)}
        sums = cls(*(numbers(arrays, f"{name}_{part}", shape) for part, shape in shapes.items()))
        if (sums.squares < 0).any():
            raise ValueError(f"{name}_squares must not be negative")
        return sums


class Expected(NamedTuple):
    centre: Floats
    sd: Floats  # of a new control about the centre, with the doubt in the fit
    t: float  # the prediction interval is this many of `sd` each way


@dataclass(frozen=True, eq=False)
class Controls:
    people: int
    terms: tuple[str, ...]
    mean: Floats
    scatter: Floats
    t_by_terms: Floats  # for a fit of 0, 1, ... terms; kept, since SciPy is slow to import
    ages: tuple[float, float] | None  # rounded ends of the range, which are no one's own

    def known(self, terms: Mapping[str, Any]) -> list[int]:
        return [n for n, name in enumerate(self.terms) if np.isfinite(terms[name])]

    def expect(self, sums: Sums, terms: Mapping[str, Any]) -> Expected:
        used = self.known(terms)
        x = np.array([terms[self.terms[n]] for n in used], float) - self.mean[used]
        inverse = np.linalg.inv(self.scatter[np.ix_(used, used)])
        slopes = inverse @ sums.products[used]
        left = np.maximum(sums.squares - (slopes * sums.products[used]).sum(axis=0), 0)
        variance = left / (self.people - 1 - len(used)) * (1 + 1 / self.people + x @ inverse @ x)
        sd = np.maximum(np.sqrt(variance), 1e-6)
        return Expected(sums.mean + x @ slopes, sd, float(self.t_by_terms[len(used)]))

    def summary(self) -> dict[str, Any]:
        return {
            "people": self.people,
            "terms": list(self.terms),
            "mean": self.mean.tolist(),
            "scatter": self.scatter.ravel().tolist(),
            "t_by_terms": self.t_by_terms.tolist(),
            "ages": list(self.ages) if self.ages else None,
        }

    @classmethod
    def restore(cls, summary: Mapping[str, Any]) -> "Controls":
        terms = names(summary, "terms", TERMS)
        size, ages = len(terms), None
        if "age" in terms:
            ages = tuple(numbers(summary, "ages", (2,)).clip(0, 200).tolist())
        return cls(
            whole(summary, "people", LEAST_PEOPLE, 10**7),
            terms,
            numbers(summary, "mean", (size,)),
            positive_definite(summary, "scatter", (size**2,)),
            numbers(summary, "t_by_terms", (size + 1,)).clip(1, 5),
            ages,
        )


@dataclass(frozen=True, eq=False)
class Design:
    """The controls that count, while their rows are at hand."""

    controls: Controls
    rows: NDArray[np.intp]
    centred: Floats  # (rows, terms)

    def sums(self, measures: NDArray[Any]) -> Sums:
        """`measures` has a row for every person, controls or not."""
        own = measures[self.rows].astype(np.float64)
        mean = own.mean(axis=0)
        own -= mean
        return Sums(mean, np.einsum("pm,pm->m", own, own), self.centred.T @ own)


def design_of(is_control: NDArray[np.bool_], age: Floats, sex: Any, icv: Floats) -> Design | None:
    """Admit each term that enough controls have. None if they are too few to hide one another."""
    from scipy.special import stdtrit

    rows = np.flatnonzero(is_control)
    if len(rows) < LEAST_PEOPLE:
        return None
    values = terms_of(age, sex, icv)
    terms: list[str] = []
    for name in TERMS:
        if name == "age_squared" and not ("age" in terms and _span_a_lifetime(age[rows])):
            continue
        columns = np.stack([values[each] for each in (*terms, name)], axis=1)
        kept = _without_outliers(columns, rows[np.isfinite(values[name][rows])])
        least = len(rows) * (_LEAST_WITH_AGE if name == "age" else _LEAST_WITH_OTHER)
        if len(kept) >= max(LEAST_PEOPLE, least, _PEOPLE_PER_TERM * columns.shape[1]):
            rows, terms = kept, [*terms, name]
    x = np.array([values[name][rows] for name in terms]).reshape(len(terms), len(rows)).T
    centred = x - x.mean(axis=0)
    t = stdtrit(len(rows) - 1 - np.arange(len(terms) + 1), (1 + COVERAGE) / 2)
    ages = age_range(age[rows]) if "age" in terms else None
    controls = Controls(len(rows), tuple(terms), x.mean(axis=0), centred.T @ centred, t, ages)
    return Design(controls, rows, centred)


def age_range(ages: Floats) -> tuple[float, float]:
    """Return the mean ages of the youngest and the oldest few, rounded outward."""
    ordered = np.sort(ages) / _ENDS_YEARS
    low, high = ordered[:_ENDS_PEOPLE].mean(), ordered[-_ENDS_PEOPLE:].mean()
    return float(_ENDS_YEARS * np.floor(low)), float(_ENDS_YEARS * np.ceil(high))


def _span_a_lifetime(ages: Floats) -> bool:
    """Loss quickens with age, which a straight line over many decades would miss."""
    return len(ages) >= _CURVED_PEOPLE and bool(ages.std() > _CURVED_SD_YEARS)


def _without_outliers(columns: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Leave out whoever would all but set a slope alone, for that slope would be their brain."""
    while len(rows) >= LEAST_PEOPLE:
        centred = columns[rows] - columns[rows].mean(axis=0)
        basis, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        if sizes.min() < 1e-3:
            break
        leverage = 1 / len(rows) + (basis**2).sum(axis=1)
        if leverage.max() <= _MOST_LEVERAGE:
            return rows
        rows = np.delete(rows, leverage.argmax())
    return rows[:0]
