"""How hot loops are compiled. They use one thread, since scans and folds run side by side."""

import warnings
from collections.abc import Callable
from inspect import getfile
from pathlib import Path
from typing import Any

from llvmlite.binding import Linkage
from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import is_jitted

from morphodx.runtime.cache import checksum, digest

Decorator = Callable[[Any], Any]

_NUMBA_SYMBOL = "_ZN"


class _PrivateCopies(JITCodeLibrary):
    """Machine code that calls its own copies of other kernels.

    Each caller optimises a copy, and the copies round apart. Left alone, Numba lets all callers
    share whichever copy was loaded first, so a result would depend on what the process did before.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith(_NUMBA_SYMBOL):
                function.linkage = Linkage.internal


class _Compiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _PrivateCopies(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def _cached(options: dict[str, Any]) -> Decorator:
    """Return `njit` for a function that Python calls: free of the lock, and compiled only once."""
    options = options | {"nogil": True, "pipeline_class": _Compiler}
    maths = sorted(flags) if isinstance(flags := options["fastmath"], set) else flags

    def decorate(function: Any) -> Any:
        # Numba sees a change to the function's own file, but not to a kernel that it imports, nor
        # to its options. Its files are named after the function, so such a change renames it.
        files = {getfile(v.py_func) for v in function.__globals__.values() if is_jitted(v)}
        others = sorted({*files, __file__} - {getfile(function)})
        function.__qualname__ += "_" + digest(maths, *(checksum(Path(f)) for f in others))[:8]
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            warnings.warn(
                "There is nowhere to keep compiled code, so every run compiles it again. Set "
                "NUMBA_CACHE_DIR to a folder that you can write in.",
                stacklevel=1,
            )
            return njit(**options)(function)

    return decorate


def decorators(*, fastmath: bool | set[str]) -> tuple[Decorator, Decorator, Decorator]:
    """Return three: for what Python calls, for what only kernels call, and for inlining."""
    options: dict[str, Any] = {"fastmath": fastmath, "error_model": "numpy"}
    # Code compiles sooner without the entry points that nothing calls.
    options |= {"no_cfunc_wrapper": True}
    inner: dict[str, Any] = options | {"no_cpython_wrapper": True}
    return _cached(options), njit(**inner), njit(forceinline=True, **inner)


kernel, inner_kernel, inlined_kernel = decorators(fastmath=True)
