"""The Gram matrix of the slices in which a training fold's classes differ most."""

import numpy as np

from morphodx.evaluation.folds import Split
from morphodx.evaluation.pca import FoldGram, centre
from morphodx.learn.arrays import Floats, Indices
from morphodx.learn.pairs import class_pairs
from morphodx.runtime.errors import MorphodxError


def inter_class_variance(grams: Floats, labels: Indices) -> Floats:
    """Return ‖μ₁ − μ₀‖² for each of grams (slices, scans, scans), summed over pairs of classes.

    A scan whose label is negative takes no part.
    """
    members = np.asarray(labels) == np.arange(np.max(labels) + 1)[:, None]
    members = members[members.any(axis=1)]
    means = members / members.sum(axis=1, keepdims=True)
    contrasts = (means[second] - means[first] for first, second in class_pairs(len(means)))
    return sum((contrast @ grams @ contrast for contrast in contrasts), np.zeros(len(grams)))


class KeySliceKernel:
    """Key slices as in Zhang and Wang (2015), equation 1, chosen by each training fold.

    Parameters
    ----------
    intensity_grams : (slices, scans, scans)
        Inner products of each candidate slice's intensities, which choose the slices.
    block_grams : (blocks, slices, scans, scans)
        Inner products of each slice's features. Every block gets the same training variance.
    fraction
        A slice is kept if its inter-class variance is above this fraction of the largest.
    """

    def __init__(self, intensity_grams: Floats, block_grams: Floats, fraction: float = 0.5) -> None:
        if not 0 <= fraction <= 1:
            raise MorphodxError(f"The key-slice fraction must be from 0 to 1; got {fraction}.")
        if np.shape(block_grams)[1:] != np.shape(intensity_grams):
            raise ValueError(
                f"block_grams must be (blocks, *{np.shape(intensity_grams)}); "
                f"got {np.shape(block_grams)}."
            )
        self.intensity_grams = np.ascontiguousarray(intensity_grams, dtype=np.float64)
        self.block_grams = np.ascontiguousarray(block_grams, dtype=np.float64)
        self.fraction = fraction
        if not (np.isfinite(self.intensity_grams).all() and np.isfinite(self.block_grams).all()):
            raise ValueError("The Gram matrices must be finite.")

    def __call__(self, split: Split) -> FoldGram:
        blocks, slices, scans, _ = self.block_grams.shape
        labels = np.full(scans, -1)
        labels[split.train] = split.labels
        variance = inter_class_variance(self.intensity_grams, labels)
        chosen = ((variance > self.fraction * variance.max()) | (variance == variance.max())) * 1.0

        grams = (chosen @ self.block_grams.reshape(blocks, slices, -1)).reshape(blocks, scans, -1)
        mean = (labels >= 0) / len(split.train)
        power = grams.diagonal(axis1=1, axis2=2) @ mean
        spread = power - mean @ grams @ mean
        # A block that is the same in everyone has only rounding error to scale up.
        weights = 1 / np.where(spread > 1e-10 * power, blocks * spread, np.inf)
        gram = (weights @ grams.reshape(blocks, -1)).reshape(scans, scans)
        return FoldGram(*centre(gram, split), {"slice": dict(enumerate(chosen.tolist()))})
