"""Three ways to decide among any number of classes with classifiers of two."""

from functools import cache

import numpy as np

from morphodx.learn.arrays import Floats
from morphodx.learn.pairs import class_pairs


@cache
def contests(scheme: str, classes: int) -> Floats:
    """Return (contests, classes): 1 on a contest's positive side, -1 on its other, else 0.

    "pairs" sets one class against one, and "rest" one against all others. "tree" parts the first
    class from all later ones, then the second, and so on. With two classes the three are the same.
    """
    identity = np.eye(classes)
    pairs = np.array([identity[second] - identity[first] for first, second in class_pairs(classes)])
    tree = (np.triu(np.ones_like(identity)) - 2 * identity)[:-1]
    rest = 2 * identity - 1 if classes > 2 else pairs
    return {"pairs": pairs, "rest": rest, "tree": tree}[scheme]


def worst_contest(decisions: Floats, sides: Floats) -> Floats:
    """Return a class's score: its worst result in its contests, which are the last axis of both.

    The best score is then that of the class that wins all its pairs, of the largest decision
    against the rest, or of the leaf that the tree leads to.
    """
    return np.where(sides != 0, decisions * sides, np.inf).min(axis=-1)
