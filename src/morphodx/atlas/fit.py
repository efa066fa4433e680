"""Judge by content whether a scan lies in a standard space, since headers lie."""

import itertools
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.atlas.spaces import STANDARD_SPACES, Space
from morphodx.atlas.template import Template, brain_on, map_on
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume

MIN_TEMPLATE_FIT = 0.2

# Finer detail than this differs between people.
_CELL_MM = 4.0
# Coarser detail than this is bias field, or the bright middle that any blob shares with a brain.
_TREND_MM = 12.0
# A scan that lies elsewhere fits a template shifted by this much better.
_SHIFT_MM = 8.0
# With fewer cells, noise could pass by chance.
_MIN_CELLS = 100


def template_fit(data: NDArray[Any], template: Template) -> float:
    """Return how well a T1 image on the template's grid matches it; 1 at best.

    This is their correlation, less whatever a shifted template would gain on it.
    Only the inside of the brain counts, so stripped brains and whole heads score alike.
    """
    return _pattern_of(template).fit(data)


def recognise_space(volume: Volume) -> tuple[Space, float]:
    """Return the standard space that fits best, and the fit; under `MIN_TEMPLATE_FIT`, none does.

    The spaces differ about as much as two people do, so give the mean of a cohort's scans.
    """
    grid = volume.grid
    fits = {
        space: _Pattern(map_on("t1", grid, space), brain_on(grid, space), grid).fit(volume.data)
        for space in STANDARD_SPACES
    }
    return max(fits.items(), key=lambda item: item[1])


class _Pattern:
    """The template's anatomy at the scale that all brains share."""

    def __init__(self, t1: Floats32, brain: NDArray[np.bool_], grid: Grid) -> None:
        self._cell = np.clip(np.rint(_CELL_MM / grid.spacing_mm), 1, grid.shape).astype(int)
        self._sigma = _TREND_MM / (self._cell * grid.spacing_mm)
        self._inside = _cell_means(brain, self._cell) > 0.9
        self._weight = gaussian(self._inside, self._sigma)[self._inside]
        self._usable = self._weight.size >= _MIN_CELLS
        if self._usable:
            cells = _cell_means(t1, self._cell)
            steps = np.rint(_SHIFT_MM / (self._cell * grid.spacing_mm)).astype(int)
            # A slab is not shifted across its own thickness.
            along = [
                (0, -step, step) if size > 4 * step else (0,)
                for size, step in zip(cells.shape, steps, strict=True)
            ]
            shifted = (np.roll(cells, shift, (0, 1, 2)) for shift in itertools.product(*along))
            self._templates = np.array([self._detail(cells) for cells in shifted])

    def fit(self, data: NDArray[Any]) -> float:
        if not self._usable:
            return 0.0
        fits = self._templates @ self._detail(_cell_means(data, self._cell))
        return float(fits[0] - (fits.max() - fits[0]))

    def _detail(self, cells: Floats32) -> Floats:
        """Return the cells less their local mean, with length 1; all zero for a flat image."""
        values = cells[self._inside].astype(np.float64)
        detail = values - gaussian(cells * self._inside, self._sigma)[self._inside] / self._weight
        detail -= detail.mean()
        length = np.linalg.norm(detail)
        return detail / length if length > 1e-5 * np.linalg.norm(values) else 0 * detail


@lru_cache(maxsize=2)
def _pattern_of(template: Template) -> _Pattern:
    return _Pattern(template.t1, template.brain, template.grid)


def _cell_means(data: NDArray[Any], cell: NDArray[np.int_]) -> Floats32:
    """Return the means of blocks of voxels; a remainder at the far edges is dropped."""
    for axis, step in enumerate(cell):
        rows = np.moveaxis(data, axis, 0)
        stop = len(rows) - len(rows) % step
        total = rows[0:stop:step].astype(np.float32)
        for first in range(1, step):
            total += rows[first:stop:step]
        data = np.moveaxis(total, 0, axis)
    return data / np.float32(cell.prod())
