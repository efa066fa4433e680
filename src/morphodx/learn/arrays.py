"""Array types, how the solvers are compiled, and the loops that several of them need."""

import numpy as np
from numpy.typing import NDArray

from morphodx.runtime.kernels import decorators

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

_TILE = 64

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
compiled, inner, _inlined = decorators(fastmath={"reassoc", "contract"})


@_inlined
def dot(a: Floats, b: Floats) -> float:
    """Return the inner product over the length of `a`."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@_inlined
def add(target: Floats, factor: float, source: Floats) -> None:
    """Add a multiple of `source` over the length of `target`."""
    for j in range(len(target)):
        target[j] += factor * source[j]


@inner
def mirror(matrix: Floats, size: int) -> None:
    """Copy the lower triangle of the leading square to the upper one."""
    for left in range(0, size, _TILE):
        right = min(left + _TILE, size)
        for i in range(right):
            for j in range(max(left, i + 1), right):
                matrix[i, np.uintp(j)] = matrix[np.uintp(j), i]
