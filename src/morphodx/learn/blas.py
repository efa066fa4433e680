"""SciPy's matrix product, Cholesky factor and inverse for compiled code, on C-ordered doubles."""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from morphodx.learn.arrays import Floats, compiled, inner, mirror

# Fortran takes every argument by its address, and sees each matrix transposed.
_PLAIN, _TRANSPOSED, _UPPER, _LEFT = (np.array([letter], np.uint8) for letter in b"NTUL")
_ONE, _ZERO = np.ones(1), np.zeros(1)


def _link(library: str, name: str, arguments: int) -> Any:
    """Link by name: Numba does not cache code that holds an address."""
    add_symbol(f"morphodx_{name}", get_cython_function_address(f"scipy.linalg.{library}", name))
    return types.ExternalFunction(f"morphodx_{name}", types.void(*[types.voidptr] * arguments))


_gemm, _trsm = _link("cython_blas", "dgemm", 13), _link("cython_blas", "dtrsm", 11)
_potrf, _potri = _link("cython_lapack", "dpotrf", 5), _link("cython_lapack", "dpotri", 5)


@inner
def cross(left: Floats, right: Floats, depth: int, out: Floats) -> None:
    """Fill `out` with that corner of left[:depth]ᵀ·right[:depth]; `np.dot` compiles far slower."""
    sizes = np.empty(5, np.intc)
    sizes[0], sizes[1], sizes[2] = out.shape[1], len(out), depth
    sizes[3], sizes[4] = right.shape[1], left.shape[1]
    if out.size:
        _gemm(
            _PLAIN.ctypes, _TRANSPOSED.ctypes, sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes,
            _ONE.ctypes, right.ctypes, sizes[3:].ctypes, left.ctypes, sizes[4:].ctypes,
            _ZERO.ctypes, out.ctypes, sizes.ctypes,
        )  # fmt: skip


@inner
def factorise(matrix: Floats) -> bool:
    """Overwrite the lower triangle with L, where matrix = L·Lᵀ. Say whether there is such an L."""
    size, failure = np.empty(1, np.intc), np.empty(1, np.intc)
    size[0] = len(matrix)
    _potrf(_UPPER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, failure.ctypes)
    return bool(failure[0] == 0)


@inner
def whiten(factor: Floats, rows: Floats) -> None:
    """Overwrite each row x with L⁻¹x, for the L of `factorise`."""
    sizes = np.empty(2, np.intc)
    sizes[0], sizes[1] = len(factor), len(rows)
    _trsm(
        _LEFT.ctypes, _UPPER.ctypes, _TRANSPOSED.ctypes, _PLAIN.ctypes, sizes.ctypes,
        sizes[1:].ctypes, _ONE.ctypes, factor.ctypes, sizes.ctypes, rows.ctypes, sizes.ctypes,
    )  # fmt: skip


@compiled
def invert(matrix: Floats) -> None:
    """Overwrite a positive definite matrix, of which only the lower triangle is read."""
    if len(matrix) != matrix.shape[1] or not factorise(matrix):
        raise ValueError("matrix must be square and positive definite.")
    size, failure = np.empty(1, np.intc), np.empty(1, np.intc)
    size[0] = len(matrix)
    _potri(_UPPER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, failure.ctypes)
    mirror(matrix, len(matrix))
