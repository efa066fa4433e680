"""Shares of grey matter, white matter and CSF in each voxel of a scan.

A voxel between two tissues' levels is a linear mix of the two. The priors only shift the cuts a
little: leaning on the template would erase the atrophy that a study looks for.
"""

from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32
from morphodx.preprocess.anatomy import NO_BRAIN
from morphodx.preprocess.priors import Priors
from morphodx.preprocess.sampling import on_grid
from morphodx.runtime.errors import ScanError
from morphodx.runtime.kernels import kernel

# Each cut is a share of the way up from the darker tissue's level, moved by the priors' log odds.
_FLUID_CUT, _FLUID_PRIOR = 0.42, 0.07
_WHITE_CUT = 0.45
_WHITE_PRIOR, _LOW_CONTRAST = 0.3, 0.17  # a clearer scan than this needs the prior less
_FLUID_RAMP = 0.8  # a little short of the whole way, or noise in pure tissue would count as mix
_OUTSIDE_BRAIN_PER_MM = 0.15  # dura and sinuses are as bright as cortex
# The thin CSF around a shrunken hippocampus never reaches its own level, so it is cut sooner.
_HIPPOCAMPUS_CUT, _HIPPOCAMPUS_RAMP = 0.65, 0.5
_PERCENTILES = (10, 58, 50)  # mixed voxels brighten CSF and darken grey matter
_LEAST_CONTRAST = 0.05
_PLANES_AT_ONCE = 4


class Levels(NamedTuple):
    """Intensities of pure tissue, with white matter at 1."""

    csf: float
    grey: float

    @property
    def sulcal_csf(self) -> float:
        """Membranes and vessels keep the CSF beside cortex brighter than a dark ventricle's."""
        return max(self.csf, 0.45 * self.grey)


def tissue_levels(t1: Floats32, near: Priors) -> tuple[Levels, float]:
    """Return the levels, and white matter's own intensity."""
    regions = (near.from_ventricles_mm < 0, near.grey > 0.7, near.white > 0.9)
    if not all(region.any() for region in regions):
        raise ScanError(NO_BRAIN)
    csf, grey, white = (
        float(np.percentile(t1[region], rank))
        for region, rank in zip(regions, _PERCENTILES, strict=True)
    )
    # The priors say only roughly where cortex is; its own intensities then settle its level.
    cortex = t1[near.grey > 0.2][::3]
    for _ in range(6):
        between = cortex[(cortex > (csf + grey) / 2) & (cortex < (grey + white) / 2)]
        grey = float(np.percentile(between, _PERCENTILES[1])) if between.size else grey
    if white <= 0:
        raise ScanError(NO_BRAIN)
    return Levels(csf / white, grey / white), white


def with_contrast(levels: Levels) -> Levels:
    """Return levels in a T1's order. Another contrast fails QC, but must get that far."""
    grey = min(levels.grey, 1 - _LEAST_CONTRAST)
    return Levels(min(levels.csf, grey - _LEAST_CONTRAST), grey)


def segment(
    t1: Floats32,
    vox_to_work_vox: Floats,
    gain: Floats32,
    from_skull_mm: Floats32,
    near: Priors,
    levels: Levels,
) -> tuple[NDArray[np.uint8], Floats]:
    """Return `Anatomy.tissues`, and the voxels of left and right hippocampus and of ventricles."""
    guides = np.stack([gain, from_skull_mm, *_cuts(near, levels), *_structures(near)])
    contrast = levels.grey - levels.csf
    ramps = np.array(
        [
            _FLUID_RAMP * (levels.grey - levels.sulcal_csf),
            1 - levels.grey,
            levels.csf + _HIPPOCAMPUS_CUT * contrast,
            _HIPPOCAMPUS_RAMP * contrast,
        ],
        np.float32,
    )
    tissues, totals = np.empty((3, *t1.shape), np.uint8), np.zeros(3)
    # A few planes at a time stay in the processor's cache, and keep a 0.5 mm scan small.
    for start in range(0, len(t1), _PLANES_AT_ONCE):
        planes = np.ascontiguousarray(t1[start : start + _PLANES_AT_ONCE])
        here = on_grid(
            guides, planes.shape, vox_to_work_vox @ from_matvec(np.eye(3), (start, 0, 0))
        )
        _classify(
            planes.ravel(),
            here.reshape(6, -1),
            ramps,
            tissues.reshape(3, -1),
            start * t1[0].size,
            totals,
        )
    return tissues, totals


def _cuts(near: Priors, levels: Levels) -> tuple[NDArray[np.floating], ...]:
    """Return the intensities that are half CSF, and half white matter."""
    fluid = np.clip(1 - near.grey - near.white, 0, 1)
    white_prior = _WHITE_PRIOR * min(1, _LOW_CONTRAST / (1 - levels.grey)) ** 2
    only_white = np.maximum(-near.known_grey, 0)
    low = (
        _FLUID_CUT
        + _FLUID_PRIOR * np.log((fluid + 0.02) / (1.02 - fluid))
        + _OUTSIDE_BRAIN_PER_MM * np.maximum(near.from_brain_mm, 0)
        + (_HIPPOCAMPUS_CUT - _FLUID_CUT) * np.minimum(near.hippocampus / 0.3, 1)
    )
    high = (
        _WHITE_CUT
        + white_prior * np.log((near.grey + 0.01) / (near.white + 0.01))
        + 4 * near.known_grey
        # A healthy hippocampus is brighter than cortex.
        + 3 * np.clip(2 * near.hippocampus - 0.6, 0, 1)
    )
    beside_grey = levels.sulcal_csf + (levels.grey - levels.sulcal_csf) * low
    beside_white = levels.csf + (1 - levels.csf) * _WHITE_CUT
    return (
        beside_grey + (beside_white - beside_grey) * only_white,
        levels.grey + (1 - levels.grey) * high,
    )


def _structures(near: Priors) -> tuple[Floats32, Floats32]:
    """Return generous outlines, within which the scan's own tissue decides. Left is negative."""
    hippocampus = np.clip((near.hippocampus - 0.2) / 0.2, 0, 1)
    hippocampus[: len(hippocampus) // 2] *= -1
    return hippocampus, np.clip((3 - near.from_ventricles_mm) / 2, 0, 1)


@kernel
def _classify(
    t1: Floats32,
    guides: Floats32,
    ramps: Floats32,
    out: NDArray[np.uint8],
    start: int,
    totals: Floats,
) -> None:
    """`ramps` holds the widths of the two cuts, then the hippocampus's own cut and its width."""
    zero, half, one, full = np.float32(0), np.float32(0.5), np.float32(1), np.float32(255)
    left = right = ventricles = zero
    for n in range(len(t1)):
        value = t1[n] / guides[0, n]
        inside = one if guides[1, n] < 0 else zero
        tissue = inside * min(max(half + (value - guides[2, n]) / ramps[0], zero), one)
        white = tissue * min(max(half + (value - guides[3, n]) / ramps[1], zero), one)
        tissue_255, white_255 = np.int32(full * tissue + half), np.int32(full * white + half)
        at = np.uint64(start + n)
        out[0, at], out[1, at] = tissue_255 - white_255, white_255
        out[2, at] = np.int32(full * inside) - tissue_255
        solid = min(max(half + (value - ramps[2]) / ramps[3], zero), one) * (one - white)
        left -= solid * min(guides[4, n], zero)
        right += solid * max(guides[4, n], zero)
        ventricles += (inside - tissue) * guides[5, n]
    totals[0] += left
    totals[1] += right
    totals[2] += ventricles
