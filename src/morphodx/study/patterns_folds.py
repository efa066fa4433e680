"""Activation patterns (Haufe et al. 2014) as weighted sums of the scans.

A pattern regresses each feature on the model's scores, so it is linear in the features. All folds
then share one matrix product with a strip of columns, and no fold reads a feature itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphodx.evaluation import Samples
from morphodx.evaluation.adjust import fit_adjustment
from morphodx.image.volume import Floats32
from morphodx.learn.arrays import Floats, Indices

_FLAT = 1e-6  # of the largest: a direction of the scores, or a feature's spread, that is rounding


@dataclass(frozen=True, eq=False)
class FoldPatterns:
    """Turns columns of features into every fold's pattern of each class against the controls."""

    scan_weights: Floats  # (classes compared, folds, scans); 0 for a fold's test scans
    class_basis: Floats  # (scans, k), orthonormal: spans the class means and any confounds

    @classmethod
    def of(
        cls,
        train_scores: Sequence[tuple[Indices, Floats]],
        samples: Samples,
        compared: Sequence[int],
    ) -> "FoldPatterns":
        labels, scans = samples.labels, len(samples.labels)
        confounds = np.empty((scans, 0)) if samples.confounds is None else samples.confounds
        weights = np.zeros((len(compared), len(train_scores), scans))
        for fold, (train, scores) in enumerate(train_scores):
            each = _regression(scores, labels[train], samples.control, compared)
            if confounds.size:
                is_control = labels[train] == samples.control
                each = fit_adjustment(confounds[train], is_control).unadjusted(each)
            weights[:, fold, train] = each
        indicators = labels[:, None] == np.unique(labels)
        return cls(weights, _basis(np.hstack([indicators, _standardised(confounds)])))

    def __call__(self, strip: Floats32) -> Floats:
        """Return (classes compared, folds, columns), in each column's SD within classes."""
        scans, rank = self.class_basis.shape
        values = strip[:scans].astype(np.float64)  # a second cohort's rows may follow
        size = np.abs(values[0])
        values -= values.mean(axis=0)
        explained = self.class_basis.T @ values
        squares = np.einsum("ij,ij->j", values, values) - np.square(explained).sum(axis=0)
        spread = np.sqrt(np.maximum(squares, 0) / max(scans - rank, 1))
        values /= np.where(spread > _FLAT * size, spread, np.inf)
        return (self.scan_weights.reshape(-1, scans) @ values).reshape(
            *self.scan_weights.shape[:2], -1
        )

    def agreement_of_noise(self) -> list[float | None]:
        """Return how alike the folds' patterns would be for features that are pure noise."""
        return [mean_cosine(weights @ weights.T) for weights in self.scan_weights]


def mean_cosine(inner_products: Floats) -> float | None:
    """Return the mean cosine between different vectors, or None without two that have a length."""
    lengths = np.sqrt(inner_products.diagonal())
    kept = np.flatnonzero(lengths)
    if len(kept) < 2:
        return None
    cosines = inner_products[np.ix_(kept, kept)] / np.outer(lengths[kept], lengths[kept])
    return float(cosines[np.triu_indices(len(kept), 1)].mean())


def _regression(scores: Floats, labels: Indices, control: int, compared: Sequence[int]) -> Floats:
    """Return (classes compared, scans): Haufe's A = cov(x, s) cov(s)⁻¹, times a step of s.

    The step leads from the controls' mean scores to the class's, which cancels the scores' scale.
    """
    against_control = scores[:, compared] - scores[:, [control]]
    centred = against_control - against_control.mean(axis=0)
    centred[np.abs(centred) <= 1e-12 * np.abs(scores).max()] = 0
    origin = centred[labels == control].mean(axis=0)
    steps = np.array([centred[labels == label].mean(axis=0) - origin for label in compared])
    return steps @ np.linalg.pinv(centred, _FLAT)


def _standardised(columns: Floats) -> Floats:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _basis(columns: Floats) -> Floats:
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, sizes > _FLAT * sizes[0]]
