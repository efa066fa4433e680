"""The kind of input that a model was trained on, and new scans that must be like it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from morphodx.atlas import MNI, Space
from morphodx.atlas.spaces import STANDARD_SPACES
from morphodx.atlas.template import brain_on
from morphodx.features.frame import Frame, make_frame
from morphodx.features.head import HEAD_GRID
from morphodx.features.images import Kind
from morphodx.image.volume import Grid
from morphodx.runtime.cache import Cache
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import one_blas_thread
from morphodx.study.kept import KeptScan
from morphodx.study.model_fields import field, number, numbers, one_of
from morphodx.study.model_file import ALIGNED_T1, GREY_MAP, RAW_T1
from morphodx.study.new_scans import NewScans
from morphodx.study.scans import Scans
from morphodx.study.tissue_maps import Making, TissueMaps, in_words

_KINDS = {RAW_T1: Kind.RAW, ALIGNED_T1: Kind.ALIGNED, GREY_MAP: Kind.MAP}

_MAX_VOXELS = 24_000_000  # a whole head at 0.7 mm
_MIN_VOXEL_MM, _MAX_VOXEL_MM = 0.3, 30.0
_MAX_REACH_MM = 400.0  # from the origin, along any axis


@dataclass(frozen=True, eq=False)
class Input:
    kind: Kind
    grid: Grid  # of the analysis; raw heads come on any
    space: Space
    making: Making | None = None  # of maps
    blank_share: float = 0.0  # as in `Frame`

    @cached_property
    def frame(self) -> Frame:
        return make_frame(self.grid, self.space, self.blank_share)

    @property
    def is_raw(self) -> bool:
        return self.kind is Kind.RAW

    def __str__(self) -> str:
        if self.is_raw:
            return "raw T1 scans of the whole head"
        what = f"grey-matter maps ({in_words(self.making)})" if self.making else "T1 images"
        first, last = self.grid.to_mm(np.array([(0, 0, 0), np.subtract(self.grid.shape, 1)]))
        sides = (
            f"{axis} {a:.4g} to {b:.4g}" for axis, a, b in zip("xyz", first, last, strict=True)
        )
        size = "×".join(f"{step:.3g}" for step in self.grid.spacing_mm)
        return (
            f"{what} aligned to {self.space.name} space, in voxels of {size} mm, that cover the "
            f"brain within {', '.join(sides)} mm"
        )

    def new_scans(self, cache: Cache) -> NewScans:
        return NewScans(self.kind, self.frame, self.making, str(self), cache)

    def summary(self) -> dict[str, Any]:
        making = self.making
        return {
            "kind": next(word for word, kind in _KINDS.items() if kind is self.kind),
            "space": self.space.name,
            "shape": [int(size) for size in self.grid.shape],
            "voxel_to_mm": self.grid.vox_to_mm.tolist(),
            "blank_share": self.blank_share,
            "maps": making
            and {
                "producer": making.producer,
                "modulation": making.modulation,
                "smoothing_mark": making.smoothing,
                "smoothed": making.is_smoothed,
                "divided_by_icv": making.is_divided,
            },
        }

    @classmethod
    def from_summary(cls, summary: Any) -> "Input":
        """Raise `ValueError` for what no study could have had, before any of it is allocated."""
        kind = one_of(summary, "kind", _KINDS)
        space = one_of(summary, "space", {space.name: space for space in STANDARD_SPACES})
        grid = _grid(summary)
        if kind is Kind.RAW and not (space is MNI and grid.matches(HEAD_GRID)):
            raise ValueError("its grid is not the one that raw heads are analysed on")
        if kind is not Kind.RAW and not brain_on(grid, space).any():
            raise ValueError("its grid holds no brain")
        blank_share = number(summary, "blank_share", 0, 1)
        if kind is not Kind.MAP:
            return cls(kind, grid, space, None, blank_share)
        maps = field(summary, "maps", dict)
        making = Making(
            field(maps, "producer", str | None),
            field(maps, "modulation", str | None),
            field(maps, "smoothing_mark", str | None),
            field(maps, "smoothed", bool),
            field(maps, "divided_by_icv", bool),
        )
        return cls(kind, grid, space, making, blank_share)


def input_of(scans: Scans) -> Input:
    making = scans.making if isinstance(scans, TissueMaps | NewScans) else None
    return Input(scans.kind, scans.frame.grid, scans.frame.space, making, scans.frame.blank_share)


@one_blas_thread()
def scans_like(input: Input, places: dict[str, str], cache: Cache) -> Scans:
    """Return scans that are each prepared alone, exactly as the training scans were.

    One of another kind fails with the reason. If none is of the right kind, that is an error.
    """
    scans, refusals = input.new_scans(cache), {}
    for scan, place in places.items():
        prepared = KeptScan(scans, scan).outline()
        if prepared.has_result:
            return scans
        if prepared.is_foreign:
            refusals[place] = str(prepared.verdict.reason)
    refuse_foreign(refusals)
    return scans


def refuse_foreign(reason_by_place: dict[str, str]) -> None:
    for place, reason in reason_by_place.items():
        more = len(reason_by_place) - 1
        others = f" Nor can it score {more} more, for such reasons." if more else ""
        raise MorphodxError(f"The model cannot score {place}: {reason}.{others}")


def _grid(summary: Any) -> Grid:
    shape, vox_to_mm = numbers(summary, "shape", (3,)), numbers(summary, "voxel_to_mm", (4, 4))
    if (shape < 1).any() or (shape % 1).any() or shape.prod() > _MAX_VOXELS:
        raise ValueError(f"its grid must have from 1 to {_MAX_VOXELS:,} voxels")
    grid = Grid(tuple(shape.astype(int).tolist()), vox_to_mm)
    spacing_mm = grid.spacing_mm
    if not ((spacing_mm >= _MIN_VOXEL_MM) & (spacing_mm <= _MAX_VOXEL_MM)).all():
        raise ValueError(f"its voxels must measure from {_MIN_VOXEL_MM} to {_MAX_VOXEL_MM:g} mm")
    is_upright = np.linalg.det(vox_to_mm[:3, :3]) > spacing_mm.prod() / 2
    if not is_upright or (np.diag(vox_to_mm) <= 0).any() or vox_to_mm[3].tolist() != [0, 0, 0, 1]:
        raise ValueError("its grid's axes must run right, forward and up")
    if np.abs(grid.to_mm(np.array([(0, 0, 0), shape - 1]))).max() > _MAX_REACH_MM:
        raise ValueError(f"its grid must lie within {_MAX_REACH_MM:g} mm of the origin")
    return grid
