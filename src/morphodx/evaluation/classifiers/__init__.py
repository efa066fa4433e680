"""The classifier steps. A module of this package adds its own by listing them in `STEPS`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import ClassVar

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices
from morphodx.runtime.settings import Choice, Number, Step, discover, setting

# Name: one value for each candidate. `components` is an upper limit.
Settings = Mapping[str, Floats]
Grid = Mapping[str, Sequence[float]]

ALL = np.inf
COMPONENTS = (ALL, 10)
WEIGHT = Number(float, 1e-6, 10_000)
GAMMA = Number(float, 1e-4, 100)


@dataclass(frozen=True)
class Classifier(Step):
    """A classifier of two classes, fitted with several settings in one call.

    Inner folds choose among the values in `grid`, except where a setting of that name is given.
    The columns have a total variance of 1 and come best first, so `components` counts from the
    left. `scheme` says how more than two classes are split into problems of two.
    """

    grid: ClassVar[Grid] = {"components": COMPONENTS}
    head: ClassVar[str | None] = None  # if it is made of planes: "linear" or "nearer-plane"
    tolerance: ClassVar[float] = 1e-3  # of the solvers that iterate

    components: int | None = setting(None, Number(int, 1, 1_000_000))
    scheme: str = setting("pairs", Choice(("pairs", "rest", "tree")))

    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        """Return (candidates, rows), higher for a row more like the positive class."""
        raise NotImplementedError

    def planes(self, train: Floats, positive: Bools, settings: Settings) -> Floats:
        """With a `head`, return the one or two rows (b, w) by which one candidate decides."""
        raise NotImplementedError

    @cached_property
    def candidates(self) -> Settings:
        """Every combination; the last name changes fastest, and of equals the first wins."""
        fixed = {name: [value] for name, value in self.settings.items() if value is not None}
        values = (fixed.get(name, choices) for name, choices in self.grid.items())
        table = np.array(list(product(*values)), dtype=np.float64)
        return dict(zip(self.grid, table.T.copy(), strict=True))


def column_counts(train: Floats, settings: Settings) -> Indices:
    """Return how many leading columns each candidate uses."""
    return np.minimum(settings["components"], train.shape[1]).astype(np.intp)


CLASSIFIERS: dict[str, Classifier] = discover(__name__)
