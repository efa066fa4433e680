"""One raw scan to its tissue maps, transform and quality check.

`morphodx.preprocess` names both this layer and the command's function, so calling it calls that.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)

    @property
    def __wrapped__(self) -> Any:
        return import_module("morphodx.api.preprocess").preprocess


sys.modules[__name__].__class__ = _Callable
