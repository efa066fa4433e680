"""Compare two groups of people in many columns at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr

from morphodx.runtime.errors import MorphodxError

Floats = NDArray[np.float64]

_COLUMNS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class GroupTest:
    """A value for each column. A constant column has t = 0 and p = 1."""

    t: Floats
    p: Floats
    p_fdr: Floats  # Benjamini-Hochberg
    p_fwe: Floats  # from the permutation distribution of the largest |t|


def two_sample(a: ArrayLike, b: ArrayLike, permutations: int = 1000, seed: int = 0) -> GroupTest:
    """Return Student's two-sided test of a minus b, for (people, columns) arrays."""
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:] or min(len(a), len(b)) < 2:
        raise MorphodxError(
            "a and b must be (people, columns) with the same columns and two people or more; "
            f"got {a.shape} and {b.shape}."
        )
    contrast = _unit_columns(np.repeat([[1.0], [0.0]], [len(a), len(b)], axis=0))[:, 0]
    shuffled = np.random.default_rng(seed).permuted(np.tile(contrast, (permutations, 1)), axis=1)
    # t rises with the correlation between a column and the groups, which is one product.
    correlation = np.empty(a.shape[1])
    largest = np.zeros(permutations)
    for start in range(0, a.shape[1], _COLUMNS_AT_ONCE):
        strip = slice(start, start + _COLUMNS_AT_ONCE)
        columns = _unit_columns(np.concatenate([a[:, strip], b[:, strip]], dtype=np.float64))
        correlation[strip] = contrast @ columns
        largest = np.maximum(largest, np.abs(shuffled @ columns).max(axis=1))
    freedom = len(contrast) - 2
    t = correlation * np.sqrt(freedom / np.maximum(1 - correlation**2, 1e-15))
    p = 2 * stdtr(freedom, -np.abs(t))
    smaller = np.searchsorted(np.sort(largest), np.abs(correlation) - 1e-12)
    return GroupTest(t, p, _false_discovery_rate(p), 1 - smaller / (permutations + 1))


def _unit_columns(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise MorphodxError("a and b must be finite. Leave out the columns that hold NaN.")
    shifted = values - values[0]  # makes a constant column exactly zero
    shifted -= shifted.mean(axis=0)
    norms = np.sqrt(np.einsum("pc,pc->c", shifted, shifted))
    return shifted / np.where(norms > 0, norms, 1)


def _false_discovery_rate(p: Floats) -> Floats:
    # SciPy has this too, but importing scipy.stats takes longer than most tests.
    order = np.argsort(p)[::-1]
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
