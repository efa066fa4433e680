"""Voting feature intervals (Demiröz and Güvenir 1997)."""

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices, compiled


def interval_votes(train: Floats, positive: Bools, rows: Floats) -> Floats:
    """Return (rows, features): each feature's vote for the positive class less that for the other.

    The least and greatest value of each class cut a feature into intervals. An interval shares one
    vote between the classes, by the share of each class that it holds. A value on a cut belongs
    half to the interval on either side, in training and in voting.
    """
    groups = train[~positive], train[positive]
    cuts = np.array([extreme(group, axis=0) for group in groups for extreme in (np.min, np.max)])
    width = train.shape[1]
    shares = np.zeros((2, 5 * width))
    for group, share in zip(groups, shares, strict=True):
        share += np.bincount(_intervals(group, cuts).ravel(), minlength=5 * width) / len(group)
    total = shares.sum(axis=0)
    votes = np.divide(shares[1] - shares[0], total, out=np.zeros(5 * width), where=total > 0)
    return votes[_intervals(np.ascontiguousarray(rows), cuts)].mean(axis=0)


@compiled
def _intervals(rows: Floats, cuts: Floats) -> Indices:
    """Return (2, rows, features): the intervals just below and just above each value."""
    intervals = np.empty((2, rows.shape[0], rows.shape[1]), np.intp)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            below = above = 5 * j
            for cut in range(4):
                below += cuts[cut, j] < rows[i, j]
                above += cuts[cut, j] <= rows[i, j]
            intervals[0, i, j], intervals[1, i, j] = below, above
    return intervals
