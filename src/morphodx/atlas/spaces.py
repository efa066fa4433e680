"""The standard spaces, and how their coordinates relate."""

from dataclasses import dataclass

import numpy as np

from morphodx.image.volume import Floats, Grid


@dataclass(frozen=True, eq=False)
class Space:
    """A coordinate system for brains, tied to the template's by one affine."""

    name: str
    mm_to_mni_mm: Floats

    def to(self, other: "Space") -> Floats:
        """Return the 4×4 matrix from this space's millimetres to `other`'s."""
        return np.linalg.inv(other.mm_to_mni_mm) @ self.mm_to_mni_mm

    def __reduce__(self) -> tuple[object, ...]:
        """A standard space is known by identity, on a cluster's worker too."""
        if self in STANDARD_SPACES:
            return _standard_space, (STANDARD_SPACES.index(self),)
        return Space, (self.name, self.mm_to_mni_mm)


def _standard_space(index: int) -> Space:
    return STANDARD_SPACES[index]


MNI = Space("MNI", np.eye(4))

# OASIS-1's space, the 711-2 atlas. Printed by benchmarks/measure_t88.py; see docs/validation.md.
T88 = Space(
    "T88",
    np.array(
        [
            [1.0735, 0.0061, 0.0321, -0.25],
            [-0.0248, 1.0482, 0.0110, 3.58],
            [-0.0225, -0.0792, 1.0725, -2.12],
            [0.0, 0.0, 0.0, 1.0],
        ]
    ),
)

# The inverse of the pooled icbm2tal matrix of Lancaster et al. (2007).
TALAIRACH = Space(
    "Talairach",
    np.linalg.inv(
        [
            [0.9357, 0.0029, -0.0072, -1.0423],
            [-0.0065, 0.9396, -0.0726, -1.3940],
            [0.0103, 0.0752, 0.8967, 3.6475],
            [0.0, 0.0, 0.0, 1.0],
        ]
    ).astype(np.float64),
)

STANDARD_SPACES = (MNI, T88, TALAIRACH)

BRAIN_CENTRE_MM = np.array([0.0, -18.0, 12.0])  # of the template, in MNI space

# SPM's bounding box: 121×145×121 voxels at 1.5 mm.
_FIRST_MM = np.array([-90.0, -126.0, -72.0])
_EXTENT_MM = np.array([180.0, 216.0, 180.0])

# OASIS-1's T88 volumes, in RAS order.
_OASIS_SHAPE = (176, 208, 176)
_OASIS_FIRST_MM = np.array([-88.0, -123.0, -75.0])


def whole_brain_grid(spacing_mm: float) -> Grid:
    """Return a grid in MNI space, in RAS order, that holds the whole template."""
    vox_to_mm = np.diag([spacing_mm, spacing_mm, spacing_mm, 1.0])
    vox_to_mm[:3, 3] = _FIRST_MM
    return Grid(tuple(round(extent / spacing_mm) + 1 for extent in _EXTENT_MM), vox_to_mm)


def standard_grid(grid: Grid) -> Grid:
    """Return the true geometry of an OASIS-1 T88 volume that lacks its origin; else `grid`.

    Analyze headers hold no origin, so readers and converters put it in the middle or a corner.
    """
    ras = grid.in_ras_order()
    if ras.shape != _OASIS_SHAPE or not np.allclose(ras.vox_to_mm[:3, :3], np.eye(3), atol=1e-3):
        return grid
    first_mm = ras.vox_to_mm[:3, 3]
    from_middle_mm = np.abs(first_mm + (np.array(_OASIS_SHAPE) - 1) / 2)
    in_middle = np.all(from_middle_mm <= 1.5)
    in_corner = np.allclose(from_middle_mm, (np.array(_OASIS_SHAPE) - 1) / 2, atol=1.5)
    if not (in_middle or in_corner):
        return grid
    vox_to_mm = grid.vox_to_mm.copy()
    vox_to_mm[:3, 3] += _OASIS_FIRST_MM - first_mm
    return Grid(grid.shape, vox_to_mm)
