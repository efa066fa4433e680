"""Steps and their settings, which are checked whether they come from Python, TOML or `--set`."""

import math
import pkgutil
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from morphodx.runtime.errors import MorphodxError, described, unknown_name


class Rule(Protocol):
    def check(self, name: str, value: object) -> Any: ...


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
                f"{name} must be {kind} from {self.low:,} to {self.high:,}; got {described(value)}."
            )
        return number


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]

    def check(self, name: str, value: object) -> Any:
        if value not in self.names:
            raise unknown_name(name, value, self.names)
        return value


@dataclass(frozen=True)
class Flag:
    def check(self, name: str, value: object) -> bool:
        return bool(Choice(("true", "false")).check(name, str(value).lower()) == "true")


def words_of(value: object) -> list[str]:
    """Return the distinct words of a text with commas between them, or of a list of such texts."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def setting(default: object, rule: Rule, *, per_scan: bool = True) -> Any:
    """Declare a step's setting. One that acts only on groups is no part of a scan's cache key."""
    return field(default=default, metadata={"rule": rule, "per_scan": per_scan})


@dataclass(frozen=True)
class Step:
    """Equal steps do equal work, so a study does it once. A field without a rule is no setting."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if each.metadata and value is not each.default:
                object.__setattr__(self, each.name, each.metadata["rule"].check(each.name, value))

    @property
    def settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.metadata}


@cache
def discover(package: str) -> dict[str, Any]:
    """Return the steps, by name, that the modules of a package list in their `STEPS`."""
    modules = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    lists = (getattr(import_module(module.name), "STEPS", {}) for module in modules)
    return {name: step for steps in lists for name, step in steps.items()}
