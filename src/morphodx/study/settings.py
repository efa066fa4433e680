"""What a user can choose about a study, checked before any work starts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from morphodx.image.volume import PLANES
from morphodx.runtime.errors import MorphodxError, unknown_name

RECIPES = ("displacement",)


@dataclass(frozen=True)
class Number:
    kind: type[int] | type[float]
    low: float
    high: float

    def check(self, name: str, value: object) -> Any:
        try:
            number = self.kind(str(value))
        except ValueError:
            number = math.nan
        if not self.low <= number <= self.high:
            kind = "a whole number" if self.kind is int else "a number"
            raise MorphodxError(
                f"{name} must be {kind} from {self.low:,} to {self.high:,}; got {value!r}."
            )
        return number


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]

    def check(self, name: str, value: object) -> Any:
        if value not in self.names:
            raise unknown_name(name, value, self.names)
        return value


THRESHOLD_MM = Number(float, 0.1, 50)


def _setting(default: object, rule: Number | Choice) -> Any:
    return field(default=default, metadata={"rule": rule})


class _Checked:
    """Turns each setting, which may come as text from the command line, into its checked value."""

    def __post_init__(self: Any) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.metadata and value is not setting.default:
                checked = setting.metadata["rule"].check(setting.name, value)
                object.__setattr__(self, setting.name, checked)


@dataclass(frozen=True)
class DisplacementSettings(_Checked):
    plane: str = _setting("auto", Choice(("auto", *PLANES)))
    slice_step_mm: float = _setting(10.0, Number(float, 0.1, 100))
    key_fraction: float = _setting(0.5, Number(float, 0, 0.99))
    iterations: int | None = _setting(None, Number(int, 1, 10_000))
    components: str = _setting("polar", Choice(("polar", "cartesian")))
    variance: float = _setting(0.95, Number(float, 0.01, 1))
    threshold_mm: float = _setting(5.0, THRESHOLD_MM)


@dataclass(frozen=True)
class Settings(_Checked):
    recipes: tuple[str, ...] = RECIPES
    folds: int = _setting(10, Number(int, 2, 1000))
    repeats: int = _setting(50, Number(int, 1, 1000))
    seed: int = _setting(0, Number(int, 0, 2**32 - 1))
    region_permutations: int = 5000
    displacement: DisplacementSettings = field(default_factory=DisplacementSettings)


def make_settings(
    recipes: str | Sequence[str], changes: Mapping[str, object], folds: int, repeats: int, seed: int
) -> Settings:
    names = tuple(dict.fromkeys([recipes] if isinstance(recipes, str) else recipes)) or RECIPES
    for name in names:
        Choice(RECIPES).check("recipe", name)
    keys = Choice(tuple(setting.name for setting in fields(DisplacementSettings)))
    chosen: dict[str, Any] = {
        keys.check("setting", key.removeprefix("displacement.")): value
        for key, value in changes.items()
    }
    return Settings(names, folds, repeats, seed, displacement=DisplacementSettings(**chosen))
