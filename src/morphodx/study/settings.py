"""What a user can choose about a study, checked before any work starts."""

from dataclasses import dataclass, field
from typing import Any

from morphodx.runtime.settings import Number, Step, setting
from morphodx.study.recipes import Recipe, load_recipes


@dataclass(frozen=True)
class Settings(Step):
    recipes: tuple[Recipe, ...] = field(default_factory=load_recipes)
    folds: int = setting(10, Number(int, 2, 1000))
    repeats: int = setting(50, Number(int, 1, 1000))
    holdout: float | None = setting(None, Number(float, 0.05, 0.5))  # in place of folds
    seed: int = setting(0, Number(int, 0, 2**32 - 1))

    def summary(self) -> dict[str, Any]:
        return self.settings | {"recipes": {each.name: each.summary() for each in self.recipes}}
