"""How image loops are compiled. They use one thread, and scans run side by side."""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
# For what only kernels call: it compiles sooner without a Python entry point.
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
inner_kernel = njit(**_INNER_OPTIONS)
inlined_kernel = njit(forceinline=True, **_INNER_OPTIONS)
