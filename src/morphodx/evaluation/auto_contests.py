"""From classes to the targets of a regression, and from its outputs back to classes."""

import numpy as np

from morphodx.learn.arrays import Floats, Indices
from morphodx.learn.schemes import contests

# An axis that held-out scans do not bear out keeps this sliver of its direction, never the reverse.
_LEAST_CORRELATION = 0.01
_LEAST_VARIANCE = 1e-4


def class_codes(labels: Indices, classes: int) -> Floats:
    """Return (classes, outputs): codes that are uncorrelated over the scans, with variance 1."""
    shares = np.bincount(labels, minlength=classes) / len(labels)
    if classes == 2 and shares.all():  # the same, in closed form
        odds = (shares[1] / shares[0]) ** 0.5
        return np.array([[-odds], [1 / odds]])
    values, vectors = np.linalg.eigh(np.diag(shares) - np.outer(shares, shares))
    codes = vectors[:, 1:] / np.sqrt(np.where(values[1:] > 1e-12, values[1:], np.inf))
    return codes - shares @ codes


def fit_contests(held_out: Floats, labels: Indices, codes: Floats) -> tuple[Floats, Floats]:
    """Return (outputs, contests) and offsets that give each pair's log likelihood ratio.

    This is a discriminant that weighs all classes alike, on the axes along which held-out outputs
    follow their targets. Stages of one disease share one axis, so a middle stage gets a stretch
    of it; classes that differ in kind keep an axis each. No order is assumed.
    """
    targets, centre = codes[labels], held_out.mean(axis=0)
    cross = targets.T @ (held_out - centre) / len(labels)
    slopes, axes = np.linalg.eigh((cross + cross.T) / 2)
    along, codes = (held_out - centre) @ axes, codes @ axes
    slopes = np.maximum(slopes, _LEAST_CORRELATION * along.std(axis=0))
    means = codes * slopes
    variances = (along - means[labels]).var(axis=0) + _LEAST_VARIANCE
    planes = axes @ (means / variances).T
    offsets = -(means**2 / variances).sum(axis=1) / 2 - centre @ planes
    sides = contests("pairs", len(codes))
    return planes @ sides.T, sides @ offsets
