"""Where a chain starts: the slices that a training fold chooses, and each block's weight."""

from functools import partial

import numpy as np

from morphodx.evaluation.adjust import adjustment
from morphodx.evaluation.features import Features
from morphodx.evaluation.folds import Split
from morphodx.evaluation.gram import FoldGram, centre
from morphodx.evaluation.matrix import AdjustedMatrix, Matrix
from morphodx.evaluation.pipeline import Choices
from morphodx.evaluation.source import Source, gram_bytes
from morphodx.learn.arrays import Floats, Indices
from morphodx.learn.schemes import contests
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.workers import Workers

_KEPT_BYTES = 32_000_000  # of sums over slices, since most folds choose as another has


def inter_class_variance(grams: Floats, labels: Indices, split: Split | None = None) -> Floats:
    """Return ‖μ₁ − μ₀‖² for each of grams (slices, scans, scans), summed over pairs of classes.

    A scan whose label is negative takes no part. The confounds of a `split` are taken out first.
    """
    contrasts = _contrasts(labels)
    if split is not None and (adjusted := adjustment(split)) is not None:
        contrasts[:, split.order] = adjusted.unadjusted(contrasts[:, split.order])
    products = grams.reshape(-1, len(labels)) @ contrasts.T  # one product for all the slices
    return products.reshape(len(grams), -1) @ contrasts.T.ravel()


def _contrasts(labels: Indices) -> Floats:
    """Return (pairs of classes, scans): the sums of scans that give each difference of means."""
    sizes = np.bincount(labels[labels >= 0])
    present = sizes.nonzero()[0][:, None]
    return contests("pairs", len(present)) @ ((labels == present) / sizes[present])


class KeySlices:
    """A source's features in each fold, with every block at the same training variance.

    With a `key_fraction`, a group of columns is kept if its inter-class variance is above that
    fraction of the largest (Zhang and Wang 2015, equation 1). Without one, all are kept.
    The split's confounds are taken out first, of the intensities too.
    """

    def __init__(self, source: Source, workers: Workers) -> None:
        self._fraction = source.key_fraction
        self._grams = _group_grams(source, workers)
        if not np.isfinite(self._grams).all():
            raise Unavailable("the feature has values that are not finite")
        blocks = source.feature_blocks
        self._block_grams = self._grams[-len(blocks) :]
        self._sizes = source.blocks[0].shape[1] if self._fraction is None else source.group_sizes
        self._sums: dict[bytes, Floats] = {}
        self._matrix = Matrix.of_blocks(blocks)
        self._cells = None if source.cells is None else np.tile(source.cells, (len(blocks), 1))

    def __call__(self, split: Split) -> Features:
        blocks, _, scans, _ = self._block_grams.shape
        labels = np.full(scans, -1)
        labels[split.train] = split.labels
        order, adjusted = split.order, adjustment(split)
        chosen, grams = np.ones(1), self._block_grams[:, 0]
        choices: Choices = {}
        if self._fraction is not None:
            variance = inter_class_variance(self._grams[0], labels, split)
            top = variance.max()
            chosen = ((variance > self._fraction * top) | (variance == top)) * 1.0
            grams = self._summed(chosen)
            choices = {"slice": dict(enumerate(chosen.tolist()))}

        matrix, mean = self._matrix, (labels >= 0) / len(split.train)
        if adjusted is not None:
            grams = adjusted.gram(grams.take(order, axis=1).take(order, axis=2))
            matrix = AdjustedMatrix(matrix, order, adjusted)
            mean, order = mean[order], np.arange(len(order))
        power = grams.diagonal(axis1=1, axis2=2) @ mean
        spread = power - mean @ grams @ mean
        # A block that is the same in everyone has only rounding error to scale up.
        shares = 1 / np.where(spread > 1e-10 * power, blocks * spread, np.inf)
        weigh = partial(_column_weights, shares, chosen, self._sizes)
        gram = partial(_fold_gram, grams, shares, order, order[: len(split.train)])
        return Features(split, matrix, order, weigh, self._cells, choices, known_gram=gram)

    def _summed(self, chosen: Floats) -> Floats:
        """Return each block's Gram matrix over the chosen groups."""
        grams = self._sums.get(chosen.tobytes())
        if grams is None:
            blocks, groups, scans, _ = self._block_grams.shape
            flat = self._block_grams.reshape(blocks, groups, -1)
            grams = (chosen @ flat).reshape(blocks, scans, scans)
            if (len(self._sums) + 1) * grams.nbytes <= _KEPT_BYTES:
                self._sums[chosen.tobytes()] = grams
        return grams


def _column_weights(shares: Floats, chosen: Floats, sizes: Indices | int) -> Floats:
    return np.repeat(np.sqrt(shares)[:, None] * chosen, sizes, axis=1).ravel()


def _group_grams(source: Source, workers: Workers) -> Floats:
    """Return (blocks, groups, scans, scans); groups that no fold will choose among become one."""
    scans, groups = source.blocks[0].shape[0], len(source.group_sizes)
    apart = source.key_fraction is not None
    grams = np.zeros((len(source.blocks), groups if apart else 1, scans, scans))
    by_group = workers.map(
        lambda group: [block.gram(group) for block in source.blocks],
        range(groups),
        title="Comparing scans",
        task_bytes=len(source.blocks) * gram_bytes(scans),
    )
    for group, each in enumerate(by_group):
        grams[:, group if apart else 0] += each
    return grams


def _fold_gram(grams: Floats, shares: Floats, order: Indices, train: Indices) -> FoldGram:
    gram = (shares @ grams.reshape(len(grams), -1)).reshape(grams.shape[1:])
    return centre(gram.take(order, axis=0).take(train, axis=1), gram.diagonal()[order])
