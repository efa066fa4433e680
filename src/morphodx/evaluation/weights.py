"""A fitted pipeline as a few planes, which hold no scan's features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from morphodx.evaluation.calibration import Calibration
from morphodx.evaluation.pipeline import Prediction
from morphodx.learn.arrays import Floats
from morphodx.learn.schemes import worst_contest

PLANES_PER_CONTEST = {"linear": 1, "nearer-plane": 2}
ARRAYS = ("planes", "covariate_planes", "offsets", "thresholds", "gains", "trends", "sides")


@dataclass(frozen=True, eq=False)
class Weights:
    """A scan's heights are `planes @ features + covariate_planes @ covariates + offsets`.

    The features are a plan's blocks end to end, and the covariates are the confounds and then the
    predictors. A "linear" head has one height for each contest. A "nearer-plane" head has two, and
    takes the size of the first less that of the second. A contest's decision is that value less
    its threshold, times its gain, less `trends @ covariates`. `sides` (contests, classes) is 1
    where a class wants a high decision, -1 a low one, and 0 where it takes no part. A class's score
    is its worst result, so with the identity for `sides` the decisions are the scores.
    """

    head: str
    planes: Floats  # (planes, features)
    covariate_planes: Floats  # (planes, covariates)
    offsets: Floats  # (planes,)
    thresholds: Floats  # (contests,)
    gains: Floats  # (contests,)
    trends: Floats  # (contests, covariates)
    sides: Floats  # (contests, classes)
    calibration: Calibration

    @property
    def features(self) -> int:
        return int(self.planes.shape[1])

    @property
    def covariates(self) -> int:
        return int(self.covariate_planes.shape[1])

    @property
    def classes(self) -> int:
        return int(self.sides.shape[1])

    def predict(self, rows: NDArray[np.floating], covariates: Floats | None = None) -> Prediction:
        """Score `rows` (scans, features) with their `covariates` (scans, covariates)."""
        covariates = np.zeros((len(rows), 0)) if covariates is None else covariates
        heights = rows @ self.planes.T + covariates @ self.covariate_planes.T + self.offsets
        values = contest_values(self.head, heights)
        decisions = (values - self.thresholds) * self.gains - covariates @ self.trends.T
        scores = worst_contest(decisions, self.sides)
        return Prediction(
            scores,
            predicted=scores.argmax(axis=1),
            probabilities=self.calibration.probabilities(scores),
        )

    def summary(self) -> dict[str, Any]:
        return {
            "head": self.head,
            "features": self.features,
            "covariates": self.covariates,
            "classes": self.classes,
            "contests": len(self.sides),
        }

    def arrays(self) -> dict[str, Floats]:
        arrays = {name: getattr(self, name) for name in ARRAYS}
        arrays["calibration_slope"] = [self.calibration.slope]
        arrays["calibration_offsets"] = self.calibration.offsets
        return {name: np.ascontiguousarray(values, np.float64) for name, values in arrays.items()}

    @classmethod
    def restore(cls, summary: Any, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `summary` and `arrays`, or raise a ValueError that says what is wrong with them."""
        for name, shape in _shapes(summary).items():
            values = arrays.get(name)
            if values is None or values.dtype != np.float64 or values.shape != shape:
                raise ValueError(f"the weights' {name} must be float64 of shape {shape}")
            # Far beyond any fit, and yet too small for a score to overflow.
            if not (np.abs(values) < 1e60).all():
                raise ValueError(f"the weights' {name} must be finite and of a plausible size")
        if not np.isin(arrays["sides"], (-1, 0, 1)).all() or not arrays["sides"].any(axis=0).all():
            raise ValueError("the weights' sides must be -1, 0 or 1, with each class in a contest")
        slope, offsets = arrays["calibration_slope"], arrays["calibration_offsets"]
        return cls(
            head=summary["head"],
            calibration=Calibration(float(slope[0]), offsets),
            **{name: arrays[name] for name in ARRAYS},
        )


def contest_values(head: str, heights: Floats) -> Floats:
    """Return (scans, contests) from (scans, planes)."""
    return heights if head == "linear" else np.abs(heights[:, 0::2]) - np.abs(heights[:, 1::2])


def _shapes(summary: Any) -> dict[str, tuple[int, ...]]:
    if not isinstance(summary, dict) or summary.get("head") not in tuple(PLANES_PER_CONTEST):
        raise ValueError(f"the weights' head must be {' or '.join(PLANES_PER_CONTEST)}")
    least = {"features": 1, "covariates": 0, "classes": 2, "contests": 1}
    for name, bound in least.items():
        if type(summary.get(name)) is not int or summary[name] < bound:
            raise ValueError(f"the weights' {name} must be a whole number, {bound} or more")
    features, covariates, classes, contests = (summary[name] for name in least)
    planes = contests * PLANES_PER_CONTEST[summary["head"]]
    return {
        "planes": (planes, features),
        "covariate_planes": (planes, covariates),
        "offsets": (planes,),
        "thresholds": (contests,),
        "gains": (contests,),
        "trends": (contests, covariates),
        "sides": (contests, classes),
        "calibration_slope": (1,),
        "calibration_offsets": (classes,),
    }
