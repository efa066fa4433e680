"""Array types, and arrays from what a caller gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.runtime.errors import MorphodxError, described

Floats = NDArray[np.float64]
Array = NDArray[Any]


def as_numbers(name: str, value: object, advice: str = "") -> Array:
    """Return an array of real numbers. One that already is such is not copied."""
    try:
        values = np.asarray(value)
        values = values.astype(np.float64) if values.dtype.kind in "OU" else values
    except (TypeError, ValueError):
        values = None
    if values is None or values.dtype.kind not in "biuf" or values.ndim == 0:
        raise MorphodxError(
            f"{name} must be numbers in an array, none missing; got {described(value)}.{advice}"
        )
    return values
