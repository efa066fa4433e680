"""AdaBoost on stumps."""

from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.classifiers import Classifier, Settings, column_counts
from morphodx.learn.arrays import Bools, Floats
from morphodx.learn.boosting import boost_stumps
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class AdaBoost(Classifier):
    rounds: int = setting(50, Number(int, 1, 10_000))

    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        return np.array(
            [
                boost_stumps(train[:, :count], positive, rows, rounds=self.rounds)
                for count in column_counts(train, settings)
            ]
        )


STEPS = {"adaboost": AdaBoost(scheme="rest")}
