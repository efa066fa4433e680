"""The grid that a cohort is analysed on, and one intensity scale for its scans."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from morphodx.atlas import Space, Template, template_on
from morphodx.image.smooth import widened
from morphodx.image.volume import Floats, Floats32, Grid
from morphodx.runtime.errors import ScanError

_MARGIN_MM = 3.0  # affinely aligned brains overhang the template by about this much
_GREY_LEVEL = 0.55


@dataclass(frozen=True, eq=False)
class Frame:
    """A grid in RAS order in a standard space, with the template on it."""

    grid: Grid
    space: Space
    template: Template
    reach: NDArray[np.bool_]  # the template's brain and a margin
    normal_t1: Floats32  # the template on the common scale
    blank_share: float  # of the template's brain, in planes that are empty in the whole cohort


def make_frame(grid: Grid, space: Space, blank_share: float = 0.0) -> Frame:
    template = template_on(grid, space)
    reach = widened(template.brain, _MARGIN_MM / grid.spacing_mm)
    return Frame(
        grid, space, template, reach, _rescale(template.t1, template.brain, reach), blank_share
    )


def to_common_scale(t1: Floats32, frame: Frame) -> Floats32:
    """Return a brain with CSF and background at 0, grey matter at 0.55 and white matter at 1.

    The level set's speed is an intensity difference, so contrast must match as well as gain.
    """
    return _rescale(t1, frame.template.brain, frame.reach)


def tissue_share(scaled_t1: Floats32) -> Floats32:
    """Return how much of each voxel is grey or white matter, not CSF."""
    return np.minimum(scaled_t1 / np.float32(_GREY_LEVEL), 1)


def brain_fraction(scaled_t1: Floats32, frame: Frame) -> float:
    """Return the share of the template's brain that is tissue, not CSF, in this scan."""
    return float(tissue_share(scaled_t1[frame.template.brain]).mean())


def _rescale(t1: Floats32, brain: NDArray[np.bool_], reach: NDArray[np.bool_]) -> Floats32:
    scaled = np.zeros(t1.shape, np.float32)
    scaled[reach] = np.interp(t1[reach], class_levels(t1[brain]), [0, _GREY_LEVEL, 1])
    return scaled


def class_levels(intensities: Floats32) -> Floats:
    """Return the CSF, grey and white levels, by k-means on the sorted intensities."""
    values = np.sort(intensities[:: 1 + len(intensities) // 200_000]).astype(np.float64)
    # Leave out vessels and fat, and what a skull strip has blanked or resampling has faded.
    values = values[: int(0.995 * len(values)) + 1]
    values = values[np.searchsorted(values, values[0] + 0.03 * np.ptp(values), "right") :]
    if len(values) < 30 or values[0] == values[-1]:
        raise ScanError("it shows no contrast inside the brain. Give a T1 image, not a mask")
    sums = np.concatenate([[0], np.cumsum(values)])
    levels = values[0] + (values[-1] - values[0]) * np.array([0.2, 0.55, 0.85])
    for _ in range(30):
        edges = np.array([0, *np.searchsorted(values, (levels[1:] + levels[:-1]) / 2), len(values)])
        counts, before = np.diff(edges), levels
        levels = np.where(counts, np.diff(sums[edges]) / np.maximum(counts, 1), levels)
        if (levels == before).all():
            break
    return levels
