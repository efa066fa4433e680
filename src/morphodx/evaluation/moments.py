"""Each column's mean and variance in each class of a training fold."""

from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.matrix import Matrix, Strip
from morphodx.learn.arrays import Floats, Indices, compiled

TILE = 1024  # columns whose sums stay in the nearest cache


@dataclass(frozen=True)
class Moments:
    """Of the classes in the fold. Variances divide by the count; a constant's is exactly 0."""

    counts: Indices  # (classes, 1)
    means: Floats  # (classes, columns)
    variances: Floats  # (classes, columns)
    mean: Floats  # (columns,), of all classes together
    variance: Floats


def class_moments(matrix: Matrix, rows: Indices, labels: Indices) -> Moments:
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means, variances = np.zeros((2, len(counts) + 1, matrix.columns))
    for span, strip in matrix.strips():
        _fill(strip, rows, labels, counts, span.start, means, variances)
    return Moments(counts[:, None], means[:-1], variances[:-1], means[-1], variances[-1])


@compiled
def _fill(
    strip: Strip,
    rows: Indices,
    labels: Indices,
    counts: Indices,
    offset: int,
    means: Floats,
    variances: Floats,
) -> None:
    """Fill a row for each class, and the last for all together."""
    for start in range(0, strip.shape[1], TILE):
        stop = min(start + TILE, strip.shape[1])
        left, right = offset + start, offset + stop
        # Sums about one of the scans lose no digits to a large mean.
        origin = strip[rows[0], start:stop]
        for i in range(len(rows)):
            values = strip[rows[i], start:stop]
            sums, squares = means[labels[i], left:right], variances[labels[i], left:right]
            for j in range(len(values)):
                value = np.float64(values[j] - origin[j])
                sums[j] += value
                squares[j] += value * value
        all_sums, all_squares = means[-1, left:right], variances[-1, left:right]
        for c in range(len(means)):
            sums, squares = means[c, left:right], variances[c, left:right]
            if c < len(counts):
                for j in range(len(sums)):
                    all_sums[j] += sums[j]
                    all_squares[j] += squares[j]
            share = 1 / (counts[c] if c < len(counts) else len(rows))
            for j in range(len(sums)):
                mean = sums[j] * share
                squares[j] = max(squares[j] * share - mean * mean, 0.0)
                sums[j] = mean + origin[j]
