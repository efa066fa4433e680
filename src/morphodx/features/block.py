"""A scans × columns array on disk."""

import os
import tempfile
from pathlib import Path
from threading import Lock
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32

_CHUNK_VALUES = 4_000_000


class FeatureBlock:
    """Rows are added a scan at a time and read back in strips, so memory stays flat.

    Columns come in consecutive groups, such as slices, of the given sizes.
    """

    def __init__(self, group_sizes: NDArray[np.intp], folder: Path) -> None:
        self._edges = np.concatenate([[0], np.cumsum(group_sizes)])
        self._rows = 0
        self._reading = Lock()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by __exit__)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._file.close()

    def append(self, row: Floats32) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(row, np.float32).data)
        self._rows += 1

    @property
    def shape(self) -> tuple[int, int]:
        return self._rows, int(self._edges[-1])

    def read(self, start: int, stop: int) -> Floats32:
        """Return some consecutive columns of every row."""
        # Not through a memory map, whose pages around each row would all count as our memory.
        rows, columns = self.shape
        strip = np.empty((rows, min(stop, columns) - start), np.float32)
        with self._reading:
            for row in range(rows):
                self._file.seek((row * columns + start) * strip.itemsize)
                self._file.readinto(strip[row].data)
        return strip

    def gram(self, group: int) -> Floats:
        """Return the inner products of the rows over one group of columns."""
        gram = np.zeros((self._rows, self._rows))
        width = max(1, _CHUNK_VALUES // self._rows)
        start, stop = self._edges[group : group + 2]
        for left in range(start, stop, width):
            # Doubles, because centring the matrix later cancels most of each product.
            strip = self.read(left, min(left + width, stop)).astype(np.float64)
            gram += strip @ strip.T
        return gram
