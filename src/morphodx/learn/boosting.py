"""Discrete AdaBoost (Freund and Schapire 1997) on stumps, from equal weights for the classes."""

import numpy as np
from numpy.typing import NDArray

from morphodx.learn.arrays import Bools, Floats, Indices, compiled

TINY = 1e-12


def boost_stumps(
    train: Floats, positive: Bools, rows: Floats, *, columns: Indices, rounds: Indices
) -> Floats:
    """Return (settings, rows): the stumps' weighted vote for the positive class, from −1 to 1.

    Setting s uses the first `columns[s]` features and `rounds[s]` stumps, each split by Gini
    impurity. Settings with the same columns share their stumps.
    """
    train = np.ascontiguousarray(train[:, : columns.max()])
    order = np.argsort(train, axis=0).astype(np.uint32)
    ordered = np.sort(train, axis=0)
    weights = np.where(positive, 0.5 / positive.sum(), -0.5 / (~positive).sum())
    decisions = np.empty((len(columns), len(rows)))
    for count in set(columns):
        shared = columns == count
        stumps = np.zeros((rounds[shared].max(), 4))
        _boost(train, order, ordered, count, weights.copy(), stumps)
        column, threshold, below, above = stumps.T
        votes = np.where(rows[:, column.astype(np.intp)] > threshold, above, below)
        counted = np.arange(len(stumps)) < rounds[shared, None]
        totals = np.maximum(counted @ np.abs(above), TINY)
        decisions[shared] = (counted / totals[:, None]) @ votes.T
    return decisions


@compiled
def _boost(
    train: Floats,
    order: NDArray[np.uint32],
    ordered: Floats,
    width: int,
    weights: Floats,
    stumps: Floats,
) -> None:
    """Fill each stump's column, threshold, and votes below and above it.

    A weight carries its sample's class as its sign, and their sizes sum to 1.
    """
    count = len(train)
    signed, mass = np.empty(width), np.empty(width)
    gains, ranks = np.empty(width), np.empty(width)
    for stump in range(len(stumps)):
        balance = 0.0
        for i in range(count):
            balance += weights[i]
        for j in range(width):
            signed[j] = mass[j] = gains[j] = ranks[j] = 0.0
        # All columns advance by one rank together, so that the arithmetic vectorises.
        for rank in range(count - 1):
            for j in range(width):
                weight = weights[order[rank, j]]
                signed[j] += weight
                mass[j] += abs(weight)
            for j in range(width):
                excess = signed[j] - balance * mass[j]
                gain = excess * excess / (mass[j] * (1.0 - mass[j]) + TINY)
                better = (gain > gains[j]) & (ordered[rank, j] < ordered[rank + 1, j])
                gains[j] = gain if better else gains[j]
                ranks[j] = rank if better else ranks[j]
        column = 0
        for j in range(width):
            if gains[j] > gains[column]:
                column = j
        last = int(ranks[column])
        threshold = (ordered[last, column] + ordered[last + 1, column]) / 2
        lower = 0.0
        for i in range(count):
            lower += 0.0 if train[i, column] > threshold else weights[i]
        below, above = (1.0 if lower > 0 else -1.0), (1.0 if balance > lower else -1.0)
        error = (1.0 - below * lower - above * (balance - lower)) / 2
        if error > 0.5 - TINY:
            return
        say = 1.0 if error < TINY else np.log((1.0 - error) / error)
        stumps[stump, 0], stumps[stump, 1] = column, threshold
        stumps[stump, 2], stumps[stump, 3] = say * below, say * above
        if error < TINY:
            return
        for i in range(count):
            vote = above if train[i, column] > threshold else below
            weights[i] /= 2 * (error if vote * weights[i] < 0 else 1.0 - error)
