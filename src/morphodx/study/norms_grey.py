"""The controls' smoothed grey matter, point by point and by region."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.atlas import regions_on
from morphodx.features.block import FeatureBlock
from morphodx.features.frame import Frame
from morphodx.features.images import ScanImages
from morphodx.features.lattice import Lattice, lattice_in
from morphodx.features.steps.grey import Grey
from morphodx.image.volume import Floats, Floats32, Grid
from morphodx.runtime.cache import Arrays
from morphodx.study.model_fields import field, names, numbers
from morphodx.study.norms_fit import Design, Sums

FWHM_MM = 8.0

_LEAST_GREY = 0.3
_LEAST_REGION_ML = 0.3
_NOT_GREY = ("Ventricle", "White Matter", "Corpus Callosum", "Brainstem")
_STRIP_VALUES = 2_000_000
_MOST_REGIONS, _MOST_POINTS_ALONG = 1000, 400
# Where the controls all but agree, as beyond the edge of their maps, a trifle is no finding.
_LEAST_SD = 0.002


def grey_lattice(frame: Frame) -> Lattice:
    return lattice_in(frame.template.grey > _LEAST_GREY, frame, FWHM_MM)


def grey_at(lattice: Lattice, images: ScanImages) -> Floats32:
    return lattice.take(Grey(fwhm_mm=FWHM_MM).on_own_grid(images))


@dataclass(frozen=True, eq=False)
class GreyNorms:
    lattice: Lattice
    region_names: tuple[str, ...]  # with the side, as "Left Hippocampus"
    region_of_point: NDArray[np.intp]  # from 1; 0 for none
    points: Sums
    regions: Sums

    def region_means(self, grey: Floats32) -> Floats:
        size = len(self.region_names) + 1
        counts = np.bincount(self.region_of_point, minlength=size)
        return (np.bincount(self.region_of_point, grey, size) / np.maximum(counts, 1))[1:]

    def distance(self, grey: Floats32, controls: int) -> float:
        """Return the log of a map's mean squared z-score, with no regard to age."""
        variance = self.points.squares / (controls - 1)
        return float(np.log(_squared_z(grey - self.points.mean, variance).mean() + 1e-9))

    def summary(self) -> dict[str, Any]:
        grid = self.lattice.grid
        return {
            "shape": list(grid.shape),
            "vox_to_mm": grid.vox_to_mm.tolist(),
            "regions": list(self.region_names),
        }

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "point_index": np.flatnonzero(self.lattice.mask).astype(np.int32),
            "point_region": self.region_of_point.astype(np.int16),
            **self.points.arrays("point"),
            **self.regions.arrays("region"),
        }

    @classmethod
    def restore(cls, summary: Mapping[str, Any], arrays: Arrays, terms: int) -> "GreyNorms":
        if ((sides := numbers(summary, "shape", (3,))) % 1).any():
            raise ValueError("its field 'shape' must hold whole numbers")
        shape = tuple(sides.astype(int).tolist())
        vox_to_mm, regions = numbers(summary, "vox_to_mm", (4, 4)), names(summary, "regions")
        if min(shape) < 1 or max(shape) > _MOST_POINTS_ALONG or len(regions) > _MOST_REGIONS:
            raise ValueError("its norms must have a grid and regions of a plausible size")
        if not 1e-3 < abs(np.linalg.det(vox_to_mm)) < 1e6:
            raise ValueError("its norms must have voxels of some size")
        mask, count = np.zeros(shape, bool), field(arrays, "point_index", np.ndarray).size
        index, region = (
            numbers(arrays, name, (count,)).astype(np.intp)
            for name in ("point_index", "point_region")
        )
        if not count or (np.diff(index, prepend=-1, append=mask.size) <= 0).any():
            raise ValueError("point_index must rise, within the grid")
        if region.min() < 0 or region.max() > len(regions):
            raise ValueError("point_region names a region that is not listed")
        mask.flat[index] = True
        return cls(
            Lattice(Grid(shape, vox_to_mm), mask),
            regions,
            region,
            Sums.restore(arrays, "point", terms, count),
            Sums.restore(arrays, "region", terms, len(regions)),
        )


def fit_grey(
    block: FeatureBlock, rows: NDArray[np.intp], lattice: Lattice, frame: Frame, design: Design
) -> tuple[GreyNorms, Floats]:
    """Return the norms of some rows of a block, and each row's `distance` as if it were new."""
    region_names, region_of_point = _regions_of(lattice, frame)
    counts = np.bincount(region_of_point, minlength=len(region_names) + 1)
    region_means = np.zeros((len(rows), len(region_names)))
    squared_z, parts, n = np.zeros(len(rows)), [], len(design.rows)
    width = max(1, _STRIP_VALUES // block.shape[0])
    for start in range(0, block.shape[1], width):
        strip = block.read(start, start + width)[rows]
        parts.append(sums := design.sums(strip))
        is_member = region_of_point[start : start + width, None] == np.arange(1, len(counts))
        region_means += strip @ (is_member / counts[1:]).astype(np.float32)
        apart = strip - sums.mean
        z2 = _squared_z(apart, sums.squares / (n - 1))
        # A control is measured against the others alone.
        own = apart[design.rows] * (n / (n - 1))
        z2[design.rows] = _squared_z(own, (sums.squares - own * apart[design.rows]) / (n - 2))
        squared_z += z2.sum(axis=1)
    points = Sums(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
    norms = GreyNorms(lattice, region_names, region_of_point, points, design.sums(region_means))
    return norms, np.log(squared_z / block.shape[1] + 1e-9)


def w_scores(grey: Floats32, centre: Floats, sd: Floats) -> Floats:
    return (grey - centre) / np.maximum(sd, _LEAST_SD)


def _squared_z(apart: Floats, variance: Floats) -> Floats:
    return apart**2 / np.maximum(variance, _LEAST_SD**2)


def _regions_of(lattice: Lattice, frame: Frame) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    regions = regions_on(lattice.grid, frame.space)
    index, table = regions.index[lattice.mask], regions.table
    # A single slice counts as if it were as thick as the smoothing.
    thickness_mm = np.maximum(lattice.grid.spacing_mm, FWHM_MM / np.array(lattice.grid.shape))
    ml = np.bincount(index, minlength=len(table) + 1)[1:] * thickness_mm.prod() / 1000
    table = table[(ml >= _LEAST_REGION_ML) & ~table["region"].str.endswith(_NOT_GREY)]
    number = np.zeros(len(ml) + 1, np.intp)
    number[table.index] = np.arange(1, len(table) + 1)
    titles = (
        name if side == "midline" else f"{side.capitalize()} {name}"
        for name, side in zip(table["region"], table["side"], strict=True)
    )
    return tuple(titles), number[index]
