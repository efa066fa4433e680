"""Discrete AdaBoost (Freund and Schapire 1997) on stumps, from equal weights for the classes."""

import numpy as np
from numpy.typing import NDArray

from morphodx.learn.arrays import Bools, Floats, compiled

TINY = 1e-12
TIE = 1e-9  # of a cut's gain: gains that are closer differ by the order of their sums
BLUR = 1e-6  # of a column's range: values that are closer differ by single-precision rounding


def boost_stumps(train: Floats, positive: Bools, rows: Floats, *, rounds: int) -> Floats:
    """Return each row's weighted vote for the positive class, from −1 to 1.

    Each round adds the stump of least Gini impurity, until one is perfect or no better than chance.
    Equal stumps are common. The first column's wins, and then that in the widest gap, so that
    neither rounding nor a principal component's arbitrary sign has a say.
    """
    train = np.ascontiguousarray(train)
    order = np.argsort(train, axis=0).astype(np.uint32)
    votes = np.zeros(len(rows))
    total = _boost(train, order, positive, rounds, np.ascontiguousarray(rows), votes)
    return votes / max(total, TINY)


@compiled
def _boost(
    train: Floats,
    order: NDArray[np.uint32],
    positive: Bools,
    rounds: int,
    rows: Floats,
    votes: Floats,
) -> float:
    """Add each stump's vote to `votes`, and return the sum of the stumps' says.

    A weight carries its sample's class as its sign, and their sizes sum to 1.
    """
    count, width = train.shape
    signed, mass = np.empty(width), np.empty(width)
    weights, positives, total = np.empty(count), 0, 0.0
    blur = np.empty(width)
    for j in range(width):
        blur[j] = BLUR * (train[order[-1, j], j] - train[order[0, j], j])
    for i in range(count):
        positives += positive[i]
    for i in range(count):
        weights[i] = 0.5 / (positives if positive[i] else positives - count)
    for _ in range(rounds):
        balance = 0.0
        for i in range(count):
            balance += weights[i]
        for j in range(width):
            signed[j] = mass[j] = 0.0
        best, column, gap, threshold = TINY, 0, 0.0, np.inf
        # All columns advance by one rank together, and few ranks hold a better cut, so most of
        # the search vectorises and needs no division.
        for rank in range(count - 1):
            for j in range(width):
                weight = weights[order[rank, j]]
                signed[j] += weight - balance * abs(weight)
                mass[j] += abs(weight)
            rivals, least = 0, best * (1.0 - TIE)
            for j in range(width):
                rivals += signed[j] ** 2 > least * (mass[j] * (1.0 - mass[j]) + TINY)
            for j in range(width if rivals else 0):
                spread = mass[j] * (1.0 - mass[j]) + TINY
                if signed[j] ** 2 > best * (1.0 - TIE) * spread:
                    low, high = train[order[rank, j], j], train[order[rank + 1, j], j]
                    gain = signed[j] ** 2 / spread
                    wins_tie = j < column or (j == column and high - low > gap + blur[j])
                    if high - low > blur[j] and (gain > best * (1.0 + TIE) or wins_tie):
                        best, column, gap = gain, j, high - low
                        threshold = (low + high + blur[j]) / 2  # a new value may lie just midway
        lower = 0.0
        for i in range(count):
            lower += 0.0 if train[i, column] > threshold else weights[i]
        below, above = (1.0 if lower > TINY else -1.0), (1.0 if balance - lower > TINY else -1.0)
        # Each is summed: taking one from 1 would let the weights' total drift, more each round.
        right, error = 0.0, 0.0
        for i in range(count):
            agreement = weights[i] * (above if train[i, column] > threshold else below)
            right, error = right + max(agreement, 0.0), error - min(agreement, 0.0)
        if error > 0.5 - TINY:
            break
        say = 1.0 if error < TINY else np.log(right / error)
        total += say
        for i in range(len(rows)):
            votes[i] += say * (above if rows[i, column] > threshold else below)
        if error < TINY:
            break
        for i in range(count):
            vote = above if train[i, column] > threshold else below
            weights[i] /= 2 * (error if vote * weights[i] < 0 else right)
    return total
