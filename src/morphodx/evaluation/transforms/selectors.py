"""Keep the columns that best tell the training fold's classes apart, each judged alone."""

import math
from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.features import Features
from morphodx.evaluation.transforms import Transform
from morphodx.learn.arrays import Floats
from morphodx.learn.schemes import class_pairs
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class Selector(Transform):
    """Keep the best `keep` columns, best first, but no more than `share` of those that vary."""

    linear = True
    keep: int = setting(500, Number(int, 1, 20_000))
    share: float = setting(0.5, Number(float, 0.0001, 1))

    def merit(self, features: Features) -> Floats:
        """Return a finite value of 0 or more for each column; higher is better."""
        raise NotImplementedError

    def apply(self, features: Features) -> Features:
        varies = (features.moments.variance > 0) & (features.weights > 0)
        merit = np.where(varies, self.merit(features), -1)
        count = max(min(self.keep, math.ceil(self.share * np.count_nonzero(varies))), 1)
        best = np.flatnonzero(merit >= np.partition(merit, -count)[-count])
        return features.select(best[np.argsort(-merit[best], kind="stable")[:count]])


@dataclass(frozen=True)
class Welch(Selector):
    """Welch's t, squared, and summed over the pairs of classes."""

    def merit(self, features: Features) -> Floats:
        moments = features.moments
        errors = _floored(features, 1e-12) / np.maximum(moments.counts - 1, 1)
        total = np.zeros_like(moments.mean)
        for a, b in class_pairs(len(errors)):
            total += (moments.means[a] - moments.means[b]) ** 2 / (errors[a] + errors[b])
        return total


@dataclass(frozen=True)
class Pearson(Selector):
    """The share of variance that lies between classes. With two, that is Pearson's r, squared."""

    def merit(self, features: Features) -> Floats:
        moments = features.moments
        shares = moments.counts[:, 0] / moments.counts.sum()
        return shares @ (moments.means - moments.mean) ** 2 / (moments.variance + 1e-100)


@dataclass(frozen=True)
class Bhattacharyya(Selector):
    """The Bhattacharyya distance between normal distributions, summed over the pairs of classes."""

    def merit(self, features: Features) -> Floats:
        # Without the floor, a column that happens to be constant in one class would always win.
        means, variances = features.moments.means, _floored(features, 0.01)
        total = np.zeros(means.shape[1])
        for a, b in class_pairs(len(means)):
            both = variances[a] + variances[b]
            total += (means[a] - means[b]) ** 2 / both
            total += np.log(both**2 / (4 * variances[a] * variances[b]))
        return total / 4


def _floored(features: Features, share: float) -> Floats:
    """Return each class's variances, but at least a share of the whole fold's."""
    return np.maximum(features.moments.variances, share * features.moments.variance + 1e-100)


STEPS = {"welch": Welch(), "pearson": Pearson(), "bhattacharyya": Bhattacharyya()}
