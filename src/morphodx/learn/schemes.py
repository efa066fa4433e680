"""Three ways to decide among any number of classes with classifiers of two."""

from functools import cache
from itertools import combinations

import numpy as np

from morphodx.learn.arrays import Floats


def class_pairs(classes: int) -> list[tuple[int, int]]:
    """Return (0, 1), (0, 2), ..., (1, 2), ...; the second of a pair is its positive class."""
    return list(combinations(range(classes), 2))


@cache
def contests(scheme: str, classes: int) -> Floats:
    """Return (contests, classes): 1 on a contest's positive side, -1 on its other, else 0.

    "pairs" sets one class against one, and "rest" one against all others. "tree" parts the first
    class from all later ones, then the second, and so on. With two classes the three are the same.
    """
    identity = np.eye(classes)
    first, second = np.triu_indices(classes, 1)  # in the order of `class_pairs`
    pairs = identity[second] - identity[first]
    tree = (np.triu(np.ones_like(identity)) - 2 * identity)[:-1]
    rest = 2 * identity - 1 if classes > 2 else pairs
    return {"pairs": pairs, "rest": rest, "tree": tree}[scheme]


def worst_contest(decisions: Floats, sides: Floats) -> Floats:
    """Turn decisions (scans, contests) into scores (scans, classes): each class's worst result.

    The best score is then that of the class that wins all its pairs, of the largest decision
    against the rest, or of the leaf that the tree leads to. Unlike votes, scores do not tie.
    """
    scores = np.empty((len(decisions), sides.shape[1]))
    for side, score in zip(sides.T, scores.T, strict=True):
        (decisions * side).min(axis=1, where=side != 0, initial=np.inf, out=score)
    return scores
