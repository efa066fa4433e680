"""Any number of classes from a classifier of two."""

from itertools import combinations

import numpy as np

from morphodx.learn.arrays import Floats


def class_pairs(classes: int) -> list[tuple[int, int]]:
    """Return (0, 1), (0, 2), ..., (1, 2), ...; the second of a pair is its positive class."""
    return list(combinations(range(classes), 2))


def class_scores(decisions: Floats, classes: int) -> Floats:
    """Turn decisions (..., pairs) into scores (..., classes): each class's worst contest.

    A class that wins all its contests has the only positive score, as in a vote, but the scores
    are continuous and do not tie.
    """
    scores = np.full((classes, *decisions.shape[:-1]), np.inf)
    for pair, (negative, positive) in enumerate(class_pairs(classes)):
        np.minimum(scores[positive], decisions[..., pair], out=scores[positive])
        np.minimum(scores[negative], -decisions[..., pair], out=scores[negative])
    return np.moveaxis(scores, 0, -1)
