"""What the template says about any head, on the grid that registration works on."""

from dataclasses import dataclass, fields
from functools import cache
from threading import Lock

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.atlas import MNI
from morphodx.atlas.structures import structure_share
from morphodx.atlas.template import brain_on, map_on
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, voxel_map
from morphodx.preprocess.sampling import on_grid, smoothed

SPACING_MM = 2.0
# The template's brain, and room for the skull of a shrunken one. Halving keeps the last voxel.
WORK_GRID = Grid((97, 113, 97), from_matvec(SPACING_MM * np.eye(3), (-96, -128, -88)))
RING_MM = 3.0  # around the template's brain: it counts in the warp, and may hold cortex

_REACH_VOXELS = 10
_WALL_MM = 4.0

_deriving, _resampling = Lock(), Lock()


@dataclass(frozen=True, eq=False)
class Priors:
    """Maps on one grid. Distances are from a structure's edge, negative inside, up to 20 mm."""

    t1: Floats32
    grey: Floats32
    white: Floats32
    from_brain_mm: Floats32
    from_ventricles_mm: Floats32
    hippocampus: Floats32  # blurred, so that it fades to 0 about 3 mm outside
    # Where intensity misleads: 1 in the bright grey nuclei, -1 where tissue can only be white.
    known_grey: Floats32

    def on(self, grid: Grid, mm_to_mni_mm: Floats) -> "Priors":
        """Return the maps of `WORK_GRID` on another grid."""
        to_work = voxel_map(grid, WORK_GRID, mm_to_mni_mm)
        return Priors(*on_grid(self._stack(), grid.shape, to_work))

    def warped(self, field: Floats32) -> "Priors":
        """Return the maps on a head's own anatomy."""
        return Priors(*on_grid(self._stack(), self.t1.shape, field=field))

    def to_warp(self) -> tuple[Floats32, Floats32]:
        """Return the T1 that is warped onto a scan, and how much each of its voxels counts."""
        weight = np.clip((RING_MM - self.from_brain_mm) / 2 + 0.5, 0, 1)
        return smoothed(self.t1[None], 0.45)[0], weight.astype(np.float32)

    def _stack(self) -> Floats32:
        return np.stack([getattr(self, each.name) for each in fields(self)])


def load_priors() -> Priors:
    with _deriving:
        return _derive()


def load_template() -> list[Floats32]:
    """Return the half of the priors that a spare thread can make while another makes the rest."""
    with _resampling:
        return _template()


@cache
def _template() -> list[Floats32]:
    return [map_on(name, WORK_GRID, MNI) for name in ("t1", "gm", "wm")]


@cache
def _derive() -> Priors:
    ventricles, hippocampus, nuclei, limbic, tracts = (
        structure_share(names, WORK_GRID)
        for names in (
            {"Lateral Ventricle"},
            {"Hippocampus"},
            {"Thalamus", "Putamen", "Globus Pallidus", "Caudate"},
            {"Amygdala", "Nucleus Accumbens"},
            {"Brainstem", "Ventral Diencephalon", "Corpus Callosum"},
        )
    )
    from_ventricles_mm = _from_edge_mm(ventricles > 0.5)
    # Half CSF and half white matter looks grey, as do lesions beside the ventricles.
    near_grey = np.clip(2 * gaussian(nuclei + limbic + hippocampus, 0.7), 0, 1)
    from_brain_mm = _from_edge_mm(brain_on(WORK_GRID, MNI))
    t1, grey, white = load_template()
    wall = np.clip((_WALL_MM - from_ventricles_mm) / SPACING_MM, 0, 1) * (grey < 0.6)
    return Priors(
        t1=t1,
        grey=grey,
        white=white,
        from_brain_mm=from_brain_mm,
        from_ventricles_mm=from_ventricles_mm,
        hippocampus=gaussian(hippocampus, 0.6),
        known_grey=nuclei - np.clip(tracts + wall * (1 - near_grey), 0, 1),
    )


def _from_edge_mm(inside: NDArray[np.bool_]) -> Floats32:
    voxels = np.where(inside, 0.5 - _distance(~inside), _distance(inside) - 0.5)
    return gaussian(SPACING_MM * voxels, 0.5)


def _distance(mask: NDArray[np.bool_]) -> Floats32:
    """Return the voxels to the nearest one of `mask`. The short reach makes it quick."""
    squared = np.where(mask, np.uint8(0), np.uint8(_REACH_VOXELS**2))
    for _ in range(3):
        nearest = squared.copy()
        for step in range(1, _REACH_VOXELS):
            np.minimum(nearest[step:], squared[:-step] + step**2, out=nearest[step:])
            np.minimum(nearest[:-step], squared[step:] + step**2, out=nearest[:-step])
        squared = np.ascontiguousarray(np.moveaxis(nearest, 0, -1))
    return np.sqrt(squared, dtype=np.float32)
