"""What cross-validation asks of a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from morphodx.evaluation.folds import Split
from morphodx.learn.arrays import Floats, Indices

# Setting: value: 1 if the fold chose it, else 0.
Choices = Mapping[str, Mapping[float, float]]


@dataclass(frozen=True)
class Prediction:
    """`scores` is (test scans, classes).

    Unless `predicted` says otherwise, the highest wins, and the first class wins a tie.
    `contribution` is the cumulative share of variance by principal component.
    """

    scores: Floats
    choices: Choices = field(default_factory=dict)
    contribution: Floats | None = None
    predicted: Indices | None = None


@dataclass(frozen=True)
class Pipeline:
    """`predict` fits on a split's training scans and scores its test scans, in any thread."""

    name: str
    predict: Callable[[Split], Prediction]
