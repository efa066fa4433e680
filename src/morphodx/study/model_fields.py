"""Read a stranger's JSON and arrays. Whatever is not as the format says raises `ValueError`."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from morphodx.image.volume import Floats

Value = TypeVar("Value")

_MAX_DEPTH = 12
_MAX_TEXT = 500
_MAX_NUMBER = 1e30
_MAX_FACTOR = 1e12  # so that no product of stored numbers overflows
# These would steer a terminal, reverse the text around them, or fail to encode.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def check_plain(value: object, depth: int = 0) -> None:
    """Allow only short, printable text and finite numbers, at any place in a document."""
    if depth > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            check_plain(part, depth + 1)
    elif isinstance(value, str):
        if len(value) > _MAX_TEXT or _CONTROL.search(value):
            raise ValueError(
                f"the text {value[:40]!r} has a control character, or over {_MAX_TEXT} characters"
            )
    elif isinstance(value, int | float) and not abs(value) <= _MAX_NUMBER:
        raise ValueError("it has a number that is not finite, or too large")


def field(record: Any, name: str, kind: Any) -> Any:
    if not isinstance(record, Mapping) or name not in record:
        raise ValueError(f"it lacks the field {name!r}")
    value = record[name]
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise ValueError(f"its field {name!r} has the wrong type")
    return value


def one_of(record: Any, name: str, known: Mapping[str, Value]) -> Value:
    if (word := field(record, name, str)) not in known:
        raise ValueError(f"its {name} is {word!r}, and this release knows {', '.join(known)}")
    return known[word]


def number(record: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not low <= (value := field(record, name, int | float)) <= high:
        raise ValueError(f"its field {name!r} is out of range")
    return float(value)


def whole(record: Any, name: str, low: int, high: int) -> int:
    number(record, name, low, high)
    return int(field(record, name, int))


def numbers(record: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """Return a list of the document, or an array of the file, as floats."""
    values = field(record, name, list | np.ndarray)
    with suppress(ValueError):  # rows of unequal length
        array = np.asarray(values)
        if array.dtype.kind in "fiu" and array.shape == shape and not _lists_a_boolean(values):
            floats = array.astype(np.float64)
            if (np.abs(floats) < _MAX_FACTOR).all():
                return floats
    raise ValueError(f"its field {name!r} must hold {'×'.join(map(str, shape))} finite numbers")


def _lists_a_boolean(values: object) -> bool:
    """NumPy would read one among numbers as 0 or 1."""
    if isinstance(values, list):
        return any(map(_lists_a_boolean, values))
    return isinstance(values, bool)


def names(record: Any, name: str, among: Collection[str] | None = None) -> tuple[str, ...]:
    words = field(record, name, list)
    known = {word for word in words if isinstance(word, str) and (among is None or word in among)}
    if len(known) < len(words):
        raise ValueError(f"its field {name!r} must hold known names, once each")
    return tuple(words)


def positive_definite(record: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """Return a matrix that is safe to invert. `shape` is as stored: square, or flat."""
    size = math.isqrt(math.prod(shape))
    matrix = numbers(record, name, shape).reshape(size, size)
    if not np.allclose(matrix, matrix.T) or (np.linalg.eigvalsh(matrix) < 1e-9).any():
        raise ValueError(f"its field {name!r} must be positive definite")
    return matrix
