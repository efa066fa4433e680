"""The linear model of two groups and their covariates, for many orderings of the people at once."""

import numpy as np
from numpy.typing import ArrayLike

from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.settings import Flag
from morphodx.stats.arrays import Array, Floats, as_numbers

_ROUNDING = 1e-10


class Design:
    """`in_a` marks the people of group a; `covariates` is (people, any number).

    A column's t follows from a few weighted sums of its values, which `weights` holds as rows.
    Permuting the weights permutes the people, so all permutations are one matrix product.
    """

    def __init__(self, in_a: ArrayLike, covariates: ArrayLike | None, equal_variance: bool) -> None:
        in_a = as_numbers("in_a", in_a)
        if in_a.ndim != 1 or set(in_a.tolist()) != {False, True}:
            raise MorphodxError("in_a must be True or False for each person, with some of both.")
        in_a = in_a.astype(bool)
        self.equal_variance = equal_variance = Flag().check("equal_variance", equal_variance)
        self._nuisance = _orthonormal(_checked(covariates, len(in_a)))
        groups = np.array([in_a, ~in_a], float)
        self._sizes = groups.sum(axis=1)

        contrast = groups[0] - groups[0].mean()
        contrast -= self._nuisance @ (contrast @ self._nuisance)
        if contrast @ contrast < _ROUNDING:
            raise MorphodxError(
                "The covariates tell the groups apart exactly, so no difference is left to test. "
                "Leave out the covariate that repeats the label."
            )
        contrast /= contrast @ contrast  # now its product with a column is a minus b

        # Axes for the covariates within groups, turned to be orthogonal in each group alone too.
        within = self._nuisance - groups.T @ (groups @ self._nuisance / self._sizes[:, None])
        within = np.linalg.qr(within)[0]
        self._share_in_a, turn = np.linalg.eigh(within[in_a].T @ within[in_a])
        within = (within @ turn).T
        self._freedom = self._sizes - 1 - (groups @ within.T**2).sum(axis=1)
        self._spread = groups @ contrast**2
        if (self._freedom.sum() if equal_variance else self._freedom.min()) < 0.01:
            raise MorphodxError(
                f"Groups of {in_a.sum()} and {(~in_a).sum()} people are too small for these "
                "covariates. Use fewer covariates."
            )
        if equal_variance:
            self.weights = np.vstack([contrast, self._nuisance.T])
        else:
            self.weights = np.vstack([contrast, groups[0], within * in_a, within * ~in_a])

    def residuals(self, values: Array) -> tuple[Floats, Floats]:
        """Return what the covariates leave of each column, scaled to length 1, and its length.

        These are what Freedman and Lane (1983) permute.
        """
        if not np.isfinite(values).all():
            raise MorphodxError("a and b must be finite. Leave out the columns that hold NaN.")
        # The shift makes a constant column exactly zero.
        left = np.subtract(values, values[0], dtype=np.float64)
        left -= left.mean(axis=0)
        explained = self._nuisance.T @ left
        if len(explained):
            left -= self._nuisance @ explained
        lengths = np.sqrt(np.einsum("pc,pc->c", left, left))
        lengths[lengths <= _ROUNDING * np.linalg.norm(explained, axis=0)] = 0
        left *= 1 / np.where(lengths > 0, lengths, np.inf)
        return left, lengths

    def test(self, residuals: Floats) -> tuple[Floats, Floats, Floats | float]:
        """Return each column's difference, its t, and the degrees of freedom."""
        sums = self.weights @ residuals
        if self.equal_variance:
            freedom = self._freedom.sum()
            left = 1 - np.sum(sums[1:] ** 2, axis=0) - sums[0] ** 2 / self._spread.sum()
            variance = np.maximum(left, 1e-15) * self._spread.sum() / freedom
        else:
            parts = np.maximum(self._variances(sums, self.weights[1] @ residuals**2), 1e-18)
            variance = parts.sum(axis=0)
            freedom = variance**2 / ((1 / self._freedom) @ parts**2)  # Satterthwaite
        return sums[0], sums[0] / np.sqrt(variance), freedom

    def strength(self, t: Floats) -> Floats:
        """Map |t| to a correlation, from 0 to 1, on which float32 rounding stays small."""
        return np.abs(t) / np.sqrt(t**2 + self._freedom.sum())

    def largest_strengths(self, permuted_weights: Array, residuals: Array) -> Array:
        """Return the largest `strength` over the columns, for (rows, permutations, people)."""
        rows, permutations, people = permuted_weights.shape
        sums = (permuted_weights.reshape(-1, people) @ residuals).reshape(rows, permutations, -1)
        spread = float(self._spread.sum())
        if rows == 1:
            return np.maximum(sums[0].max(axis=1), -sums[0].min(axis=1)) / spread**0.5
        squared = np.square(sums[0], out=sums[0])
        if self.equal_variance:
            total = spread * (1 - np.einsum("rpc,rpc->pc", sums[1:], sums[1:]))
        else:
            in_a, in_b = self._variances(sums, permuted_weights[1] @ residuals**2)
            total = squared + float(self._freedom.sum()) * (in_a + in_b)
        squared /= np.maximum(total, 1e-6 * spread, out=total)
        return np.sqrt(squared.max(axis=1))

    def _variances(self, sums: Array, squares_in_a: Array) -> tuple[Array, Array]:
        """Return what each group's own scatter about the fit adds to the difference's variance."""
        (size_a, size_b), count = self._sizes.tolist(), len(self._share_in_a)
        total_squared = sums[1] ** 2  # the two groups' totals cancel
        left_a = squares_in_a - total_squared / size_a
        left_b = 1 - squares_in_a - total_squared / size_b
        for axis, share in enumerate(self._share_in_a.tolist()):
            from_a, from_b = sums[2 + axis], sums[2 + count + axis]
            slope = from_a + from_b
            left_a += slope * (share * slope - 2 * from_a)
            left_b += slope * ((1 - share) * slope - 2 * from_b)
        weight_a, weight_b = (self._spread / self._freedom).tolist()
        return weight_a * left_a, weight_b * left_b


def _checked(covariates: ArrayLike | None, people: int) -> Floats:
    if covariates is None:
        return np.empty((people, 0))
    values = as_numbers("covariates", covariates, " Code a category as 0 and 1.").astype(float)
    if values.ndim not in (1, 2) or len(values) != people:
        raise MorphodxError(
            f"covariates must have a row for each of the {people} people, those of a first; "
            f"got the shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise MorphodxError(
            "covariates have missing or infinite values. Fill them in, or leave those people out."
        )
    return values.reshape(people, -1)


def _orthonormal(covariates: Floats) -> Floats:
    """Return centred axes that span the covariates; a constant or repeated one adds none."""
    varying = covariates[:, np.ptp(covariates, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    axes, lengths, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    return axes[:, lengths > 1e-8]
