"""Keep per-scan results by content, so that no work is done twice."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

Arrays = Mapping[str, NDArray[Any]]

_PER_SCAN_LAYERS = ("image", "registration", "atlas", "preprocess", "features")


def digest(*parts: object) -> str:
    """Return a key for arrays and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(repr((part.shape, part.dtype.str)).encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(repr(part).encode())
    return hasher.hexdigest()


@cache
def _code_digest() -> str:
    """A changed algorithm must miss the cache, whether or not anyone remembers to say so."""
    package = Path(__file__).parents[1]
    sources = sorted(file for name in _PER_SCAN_LAYERS for file in (package / name).rglob("*.py"))
    return digest(*(file.read_bytes() for file in sources))


@dataclass(frozen=True)
class Cache:
    """A folder of arrays. They are people's brains, so only their owner can read them."""

    folder: Path = field(default_factory=lambda: user_cache_path("morphodx"))

    def __post_init__(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays stored under `key`; compute them if they are absent or damaged."""
        entry = self.folder / f"{digest(key, _code_digest())}.npz"
        try:
            with entry.open("rb") as file, np.load(file) as stored:
                return dict(stored)
        except (OSError, EOFError, ValueError, BadZipFile, NotImplementedError):
            pass
        arrays = compute()
        handle, partial = tempfile.mkstemp(dir=self.folder, suffix=".partial")
        try:
            with os.fdopen(handle, "wb") as output:
                np.savez(output, allow_pickle=False, **arrays)
            Path(partial).replace(entry)
        finally:
            Path(partial).unlink(missing_ok=True)
        return arrays
