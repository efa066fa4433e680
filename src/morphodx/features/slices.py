"""The candidate slices of a frame. No scan and no label has a say in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.image.volume import PLANES, Floats, Grid
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.settings import Choice, Number, Step, setting

_ENOUGH_SLICES = 10  # as many as the paper used
_SLAB_MM = 60.0
_MIN_SLICE_WIDTH = 4
_MIN_SHARE_OF_BRAIN = 0.1  # the poles hold too little to register


@dataclass(frozen=True, eq=False)
class Slices:
    frame: Frame
    axis: int
    indices: NDArray[np.intp]

    @property
    def plane(self) -> str:
        return PLANES[self.axis]

    @property
    def spacing_mm(self) -> Floats:
        """The size of a pixel within a slice."""
        return np.delete(self.frame.grid.spacing_mm, self.axis)

    @property
    def positions_mm(self) -> Floats:
        return slice_positions_mm(self.frame.grid, self.axis)[self.indices]

    @property
    def voxels_mm(self) -> Floats:
        """The (voxels, 3) positions of `brain`."""
        voxels = np.argwhere(self.brain)
        across = self.indices[voxels[:, 0]]
        return self.frame.grid.to_mm(np.insert(voxels[:, 1:], self.axis, across, axis=1))

    @property
    def group_sizes(self) -> NDArray[np.intp]:
        return self.brain.sum(axis=(1, 2))

    @cached_property
    def brain(self) -> NDArray[np.bool_]:
        return self.take(self.frame.template.brain)

    @cached_property
    def normal_t1(self) -> NDArray[np.float32]:
        return self.take(self.frame.normal_t1)

    def take(self, volume: NDArray[Any]) -> NDArray[Any]:
        """Return the (slices, rows, columns) stack of a volume on the frame."""
        return np.ascontiguousarray(np.moveaxis(volume, self.axis, 0)[self.indices])

    def to_volume(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Put a value for each brain voxel of the slices back on the frame; NaN elsewhere."""
        stack = np.full(self.brain.shape, np.nan, np.float32)
        stack[self.brain] = values
        volume = np.full(self.frame.grid.shape, np.nan, np.float32)
        np.moveaxis(volume, self.axis, 0)[self.indices] = stack
        return volume


@dataclass(frozen=True)
class OnSlices(Step):
    """A feature that is taken from slices of the T1."""

    plane: str = setting("auto", Choice(("auto", *PLANES)))
    slice_step_mm: float = setting(10.0, Number(float, 0.1, 100))

    def slices(self, frame: Frame, kind: Kind) -> Slices:
        kind.require_t1()
        return candidate_slices(frame, self.plane, self.slice_step_mm)


def slice_positions_mm(grid: Grid, axis: int) -> Floats:
    """Return the coordinate of the centre of every slice across `axis`."""
    centres = np.tile((np.array(grid.shape) - 1) / 2, (grid.shape[axis], 1))
    centres[:, axis] = np.arange(grid.shape[axis])
    return grid.to_mm(centres)[:, axis]


def default_axis(grid: Grid) -> int:
    """Return coronal for a whole brain, and its own plane for a slab."""
    extent_mm = grid.spacing_mm * grid.shape
    return int(extent_mm.argmin()) if extent_mm.min() < _SLAB_MM else PLANES.index("coronal")


def candidate_slices(frame: Frame, plane: str = "auto", step_mm: float = 10.0) -> Slices:
    """Return the slices on a lattice through 0 mm, narrowed where the field of view is thin."""
    grid = frame.grid
    axis = default_axis(grid) if plane == "auto" else PLANES.index(plane)
    if min(np.delete(grid.shape, axis)) < _MIN_SLICE_WIDTH:
        raise MorphodxError(
            f"The scans are {grid}, too thin for {PLANES[axis]} slices. Use --set plane=auto."
        )
    area = np.moveaxis(frame.template.brain, axis, 0).sum(axis=(1, 2))
    usable = np.flatnonzero(area > _MIN_SHARE_OF_BRAIN * area.max())
    positions_mm = slice_positions_mm(grid, axis)[usable]
    thickness_mm = grid.spacing_mm[axis]
    step_mm = min(step_mm, len(usable) * thickness_mm / _ENOUGH_SLICES)
    if step_mm <= thickness_mm * 1.001:
        return Slices(frame, axis, usable)
    lattice_mm = step_mm * np.arange(
        np.ceil(positions_mm[0] / step_mm), np.floor(positions_mm[-1] / step_mm) + 1
    )
    nearest = np.abs(positions_mm - lattice_mm[:, None]).argmin(axis=1)
    return Slices(frame, axis, usable[np.unique(nearest)])
