"""What a model says of its study: counts and cross-validated figures, and nothing of a person."""

import math
from dataclasses import dataclass
from typing import Any

from morphodx.evaluation.outcome import Estimate
from morphodx.study.model_fields import field, number, numbers, whole

MAX_CLASSES = 50

_ALWAYS_SCORED = ("balanced_accuracy", "auc")


@dataclass(frozen=True, eq=False)
class Training:
    label: str  # the column that was classified
    people: dict[str, int]  # by class, in the order of the scores; the positive one is last
    scans: dict[str, int]
    control: str
    simulated: bool

    @property
    def class_proportions(self) -> dict[str, float]:
        return {name: count / sum(self.scans.values()) for name, count in self.scans.items()}

    def summary(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "classes": [
                {"name": name, "people": self.people[name], "scans": self.scans[name]}
                | {"proportion": share}
                for name, share in self.class_proportions.items()
            ],
            "control": self.control,
            "simulated": self.simulated,
        }

    @classmethod
    def from_summary(cls, summary: Any) -> "Training":
        classes = field(summary, "classes", list)
        by_name = {field(each, "name", str): each for each in classes}
        if not 2 <= len(by_name) == len(classes) <= MAX_CLASSES or "" in by_name:
            raise ValueError(f"it must have 2 to {MAX_CLASSES} classes, each with its own name")
        if (control := field(summary, "control", str)) not in by_name:
            raise ValueError("its control class is none of its classes")
        people, scans = (
            {name: whole(each, unit, 1, 10**9) for name, each in by_name.items()}
            for unit in ("people", "scans")
        )
        label, simulated = field(summary, "label", str), field(summary, "simulated", bool)
        return cls(label, people, scans, control, simulated)


def metrics_summary(metrics: dict[str, Estimate]) -> dict[str, Any]:
    """A figure that could not be computed is left out."""
    return {
        name: {
            "mean": float(each.mean),
            "sd": float(each.sd) if math.isfinite(each.sd) else None,
            "ci95": [float(end) for end in each.ci95],
        }
        for name, each in metrics.items()
        if all(map(math.isfinite, (each.mean, *each.ci95)))
    }


def metrics_from(summary: dict[str, Any]) -> dict[str, Estimate]:
    for name in _ALWAYS_SCORED:
        field(summary, name, dict)
    return {name: _estimate(each) for name, each in summary.items()}


def _estimate(summary: Any) -> Estimate:
    low, high = numbers(summary, "ci95", (2,)).tolist()
    sd = field(summary, "sd", int | float | None)
    return Estimate(number(summary, "mean", -1, 2), math.nan if sd is None else sd, (low, high))
