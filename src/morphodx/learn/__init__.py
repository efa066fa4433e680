"""Classifiers that know only arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from morphodx.learn.estimators import GEPSVM, LeastSquaresTwinSVM, TwinSVM

__all__ = ["GEPSVM", "LeastSquaresTwinSVM", "TwinSVM"]


def __getattr__(name: str) -> Any:
    # A study uses the solvers alone, and so does not wait for scikit-learn to load.
    if name in __all__:
        return getattr(import_module("morphodx.learn.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
