"""One scan's results, from the cache if they are there. The scan is read only if one is not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import cache, partial
from typing import Any, TypeVar

from morphodx.features.images import ScanImages
from morphodx.runtime.cache import digest
from morphodx.runtime.errors import ScanError
from morphodx.study.scans import Prepared, Scans

Value = TypeVar("Value")


class KeptScan:
    """It lives in one thread, for as long as its scan is measured."""

    def __init__(self, scans: Scans, scan: str) -> None:
        self._cache, self._key = scans.cache, None
        prepare: Callable[[], Prepared] = partial(scans.prepare, scan)
        # What cannot be hashed cannot be read, and preparing it says why.
        with suppress(ScanError, OSError):
            key, prepare = scans.identify(scan)
            frame = scans.frame
            on_frame = frame.grid.shape, frame.grid.vox_to_mm, frame.space.name, frame.blank_share
            self._key = digest(type(scans).__name__, scans.kind, key, *on_frame)
        self._prepared = cache(prepare)

    def outline(self) -> Prepared:
        # Without a result the cause may pass, as when a disk was not there.
        return self.get("outline", Prepared.outline, keep=lambda outline: outline.has_result)

    def get(
        self,
        name: str,
        compute: Callable[[Prepared], Value],
        keep: Callable[[Value], bool] = lambda value: True,
    ) -> Value:
        if self._key is None:
            return compute(self._prepared())
        return self._cache.get(digest(self._key, name), lambda: compute(self._prepared()), keep)

    def of_images(self, compute: Callable[[ScanImages], Value], *steps: Any) -> Value:
        """Return a measure that depends on nothing but the scan and these steps' settings."""

        def measure(prepared: Prepared) -> Value:
            if prepared.images is None:
                raise ScanError(prepared.verdict.reason)
            return compute(prepared.images)

        return self.get(digest(*map(_settings_of, steps)), measure)


def _settings_of(step: Any) -> tuple[str, dict[str, object]]:
    names = (each.name for each in fields(step) if each.metadata.get("per_scan", True))
    values = {name: getattr(step, name) for name in names}
    # A function's own repr holds its address, which differs from run to run.
    return type(step).__name__, {name: getattr(v, "__name__", v) for name, v in values.items()}
