"""Compare two groups of people in many columns at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from morphodx.runtime.errors import MorphodxError, described
from morphodx.runtime.settings import Number
from morphodx.runtime.workers import Workers
from morphodx.stats.arrays import Array, Floats, as_numbers
from morphodx.stats.design import Design

_WHOLE = Number(int, 0, math.inf)
_STRIP_COLUMNS = 8192  # read at once, by one worker
_STRIP_VALUES = 8_000_000  # but fewer columns of a large cohort
_TILE_COLUMNS = 1024  # a tile's products stay in the processor's cache
_TILE_PERMUTATIONS = 250
_TIE = 1e-5  # float32 rounding must not turn an equally strong permutation into a weaker one


@dataclass(frozen=True, eq=False)
class GroupTest:
    """A value for each column. A constant column has t = 0 and p = 1."""

    difference: Floats  # a minus b, adjusted for any covariates
    t: Floats
    p: Floats
    p_fdr: Floats  # Benjamini-Hochberg
    p_fwe: Floats  # from the permutation distribution of the largest |t|


def two_sample(
    a: ArrayLike,
    b: ArrayLike,
    permutations: int = 1000,
    seed: int = 0,
    *,
    equal_variance: bool = True,
    covariates: ArrayLike | None = None,
    workers: Workers | None = None,
) -> GroupTest:
    """Return the two-sided test of a minus b, for (people, columns) arrays.

    The test is Student's, or Welch's without `equal_variance`. `covariates` has a row for each
    person, those of a first. By default all cores work.
    """
    a, b = as_numbers("a", a), as_numbers("b", b)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:] or min(len(a), len(b)) < 2:
        raise MorphodxError(
            "a and b must be (people, columns) with the same columns and two people or more; "
            f"got {a.shape} and {b.shape}."
        )
    design = Design(np.repeat([True, False], [len(a), len(b)]), covariates, equal_variance)

    def read(start: int, stop: int) -> Array:
        return np.concatenate([a[:, start:stop], b[:, start:stop]])

    return two_sample_by_strips(read, a.shape[1], design, permutations, seed, workers)


def two_sample_by_strips(
    read: Callable[[int, int], Array],
    columns: int,
    design: Design,
    permutations: int,
    seed: int,
    workers: Workers | None = None,
) -> GroupTest:
    """Test columns that need not fit in memory. `read(start, stop)` gives (people, those)."""
    columns, seed = _WHOLE.check("columns", columns), _WHOLE.check("seed", seed)
    permutations = _WHOLE.check("permutations", permutations)
    workers = Workers() if workers is None else workers
    for name, value, is_right, wanted in (
        ("read", read, callable(read), "a function of (start, stop)"),
        ("design", design, isinstance(design, Design), "a Design"),
        ("workers", workers, isinstance(workers, Workers), "a Workers"),
    ):
        if not is_right:
            raise MorphodxError(f"{name} must be {wanted}; got {described(value)}.")
    weights = design.weights.astype(np.float32)
    people = np.arange(weights.shape[1])
    orders = np.random.default_rng(seed).permuted(np.tile(people, (permutations, 1)), axis=1)
    batches = [
        weights.take(orders[first : first + _TILE_PERMUTATIONS], axis=1)
        for first in range(0, permutations, _TILE_PERMUTATIONS)
    ]
    difference, t, p = np.empty((3, columns))
    width = min(
        _STRIP_COLUMNS, max(_STRIP_VALUES // len(people) // _TILE_COLUMNS, 1) * _TILE_COLUMNS
    )

    def test_strip(start: int) -> Floats:
        stop = min(start + width, columns)
        strip = as_numbers("What read returns", read(start, stop))
        if strip.shape != (shape := (len(people), stop - start)):
            raise MorphodxError(
                f"read({start}, {stop}) must give (people, columns) = {shape}; got {strip.shape}."
            )
        largest = np.zeros(permutations)
        for left in range(0, strip.shape[1], _TILE_COLUMNS):
            residuals, lengths = design.residuals(strip[:, left : left + _TILE_COLUMNS])
            tile = slice(start + left, start + left + len(lengths))
            unit_difference, t[tile], freedom = design.test(residuals)
            difference[tile] = unit_difference * lengths
            p[tile] = 2 * stdtr(freedom, -np.abs(t[tile]))
            if batches:
                singles = residuals.astype(np.float32)
                by_batch = [design.largest_strengths(batch, singles) for batch in batches]
                largest = np.maximum(largest, np.concatenate(by_batch))
        return largest

    starts = range(0, columns, width)
    largest = np.zeros(permutations)
    for of_strip in (
        workers.map(test_strip, starts, title="Testing voxels", local=True)
        if len(starts) > 1
        else map(test_strip, starts)  # starting threads would take longer than a small test
    ):
        largest = np.maximum(largest, of_strip)
    weaker = np.searchsorted(np.sort(largest), design.strength(t) - _TIE)
    p_fwe = (1 + permutations - weaker) / (1 + permutations)
    return GroupTest(difference, t, p, _false_discovery_rate(p), p_fwe)


def _false_discovery_rate(p: Floats) -> Floats:
    # SciPy has this too, but importing scipy.stats takes longer than most tests.
    order = np.argsort(p)[::-1]
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
