"""AdaBoost on stumps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from morphodx.evaluation.classifiers import COMPONENTS, Classifier, Grid, Settings, column_counts
from morphodx.learn.arrays import Bools, Floats
from morphodx.learn.boosting import boost_stumps
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class AdaBoost(Classifier):
    grid: ClassVar[Grid] = {"components": COMPONENTS, "rounds": (10, 50)}

    rounds: int | None = setting(None, Number(int, 1, 10_000))

    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        columns, rounds = column_counts(train, settings), settings["rounds"].astype(np.intp)
        return boost_stumps(train, positive, rows, columns=columns, rounds=rounds)


STEPS = {"adaboost": AdaBoost(scheme="rest")}
