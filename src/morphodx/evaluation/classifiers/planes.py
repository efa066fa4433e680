"""GEPSVM and the twin SVM."""

from dataclasses import dataclass
from typing import ClassVar

from morphodx.evaluation.classifiers import (
    COMPONENTS,
    WEIGHT,
    Classifier,
    Grid,
    Settings,
    column_counts,
)
from morphodx.learn.arrays import Bools, Floats
from morphodx.learn.planes import fit_planes, nearer_plane
from morphodx.runtime.settings import setting


@dataclass(frozen=True)
class Proximal(Classifier):
    grid: ClassVar[Grid] = {"ridge": (0.3, 0.03), "components": COMPONENTS}

    ridge: float | None = setting(None, WEIGHT)

    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        planes = fit_planes(
            train,
            positive,
            columns=column_counts(train, settings),
            ridges=settings["ridge"],
            penalties=settings.get("penalty"),
            tolerance=self.tolerance,
        )
        return nearer_plane(planes, rows)


@dataclass(frozen=True)
class Twin(Proximal):
    grid: ClassVar[Grid] = {"ridge": (0.3, 0.01), "components": COMPONENTS, "penalty": (0.3, 1)}

    penalty: float | None = setting(None, WEIGHT)


STEPS = {"gepsvm": Proximal(), "tsvm": Twin()}
