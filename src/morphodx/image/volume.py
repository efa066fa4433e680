"""Voxel grids and the volumes that lie on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]

# The plane that cuts across each axis of a grid in RAS order.
PLANES = ("sagittal", "coronal", "axial")


@dataclass(frozen=True, eq=False)
class Grid:
    """Where each voxel of a 3D array lies, in RAS millimetres. A slice has an axis of length 1."""

    shape: tuple[int, ...]
    vox_to_mm: Floats

    @property
    def spacing_mm(self) -> Floats:
        return np.linalg.norm(self.vox_to_mm[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.vox_to_mm[:3, :3]))) / 1000

    @property
    def is_upright(self) -> bool:
        """Whether its axes lie along x, y and z, in that order."""
        axes = self.vox_to_mm[:3, :3]
        return np.allclose(axes, np.diag(axes.diagonal()), atol=1e-3)

    def matches(self, other: "Grid") -> bool:
        """Equal shapes can be mirror images, so the affines must agree too (to header rounding)."""
        return self.shape == other.shape and np.allclose(self.vox_to_mm, other.vox_to_mm, atol=1e-3)

    def to_mm(self, voxels: NDArray[Any]) -> Floats:
        """Return the positions of (..., 3) voxel indices."""
        return voxels @ self.vox_to_mm[:3, :3].T + self.vox_to_mm[:3, 3]

    def in_ras_order(self) -> "Grid":
        """Return the same voxels with axes that run right, forward and up."""
        orientation = orientations.io_orientation(self.vox_to_mm)
        shape = tuple(self.shape[axis] for axis in np.argsort(orientation[:, 0]))
        return Grid(shape, self.vox_to_mm @ orientations.inv_ornt_aff(orientation, self.shape))

    def __str__(self) -> str:
        size = "×".join(map(str, self.shape))
        spacing = "×".join(f"{step:.3g}" for step in self.spacing_mm)
        origin = ", ".join(f"{position:.4g}" for position in self.vox_to_mm[:3, 3])
        axes = "".join(orientations.aff2axcodes(self.vox_to_mm))
        return f"{size} voxels of {spacing} mm, axes {axes}, the first at ({origin})"


@dataclass(frozen=True, eq=False)
class Volume:
    """Values on a grid. Axes after the third, if any, hold the components of a vector."""

    data: NDArray[Any]
    grid: Grid

    def in_ras_order(self) -> "Volume":
        """Return a C-ordered volume with axes that run right, forward and up; no interpolation."""
        orientation = orientations.io_orientation(self.grid.vox_to_mm)
        data = np.ascontiguousarray(orientations.apply_orientation(self.data, orientation))
        return Volume(data, self.grid.in_ras_order())

    def transposed(self) -> "Volume":
        """Return a view of a scalar volume with its axes reversed; each voxel keeps its place."""
        grid = Grid(self.grid.shape[::-1], self.grid.vox_to_mm[:, [2, 1, 0, 3]])
        return Volume(self.data.T, grid)


def voxel_map(grid: Grid, source: Grid, grid_mm_to_source_mm: Floats) -> Floats:
    """Return the matrix from the voxels of `grid` to those of `source`."""
    return np.linalg.inv(source.vox_to_mm) @ grid_mm_to_source_mm @ grid.vox_to_mm


def filled_planes(mask: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """Return, for each of three axes, which of the planes across it hold any of a mask."""
    return [np.logical_or.reduce(mask, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
