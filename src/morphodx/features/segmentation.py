"""Modulated grey matter of a T1 in a standard space: a whole brain, a slab or a single slice.

The steps are those of a raw head after its affine, within the scan's own field of view.
"""

import numpy as np
from numpy.typing import NDArray

from morphodx.features.frame import class_levels
from morphodx.features.view import View
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats32
from morphodx.preprocess.bias import estimate_bias
from morphodx.preprocess.priors import RING_MM, Priors
from morphodx.preprocess.sampling import smoothed
from morphodx.preprocess.tissues import Levels, segment, tissue_levels, with_contrast
from morphodx.registration import invert, jacobian_determinant, warp
from morphodx.registration.greedy import Stage, coarse_to_fine
from morphodx.registration.pyramid import Level, pyramid
from morphodx.runtime.errors import ScanError

_STAGES = (Stage(20, 1.5, 0.6), Stage(20, 1.5, 0.5), Stage(10, 1.2, 0.45))  # at 8, 4 and 2 mm
# CSF, grey and white matter as the warp sees every brain.
_USUAL_LEVELS = (0.4, 0.77, 1.0)
_DARKEST, _BRIGHTEST = 0.3, 1.15  # so that CSF, bone and a skull strip look alike
_THIN_WARP_SIGMA_MM = 8.0
_DENOISE_MM = 0.5  # sigma


def segment_view(t1: Floats32, view: View) -> tuple[Floats32, Floats32]:
    """Return modulated grey matter and the warp from the template, both on `view.work_grid`.

    `t1` lies on `view.grid`. The warp is in mm along the grid's axes, on the template's anatomy.
    """
    t1 = gaussian(t1 / np.float32(np.abs(t1).max()), _DENOISE_MM / view.grid.spacing_mm)
    coarse = view.to_work(t1)
    field = _fit_template(coarse / _gain(coarse, view.priors, view), view)
    near = view.priors.warped(field)

    gain = _gain(coarse, near, view)
    levels, white = _levels(coarse / gain, near)
    from_edge_mm = near.from_brain_mm - np.float32(RING_MM)
    tissues, _ = segment(t1, view.vox_to_work_vox, gain * white, from_edge_mm, near, levels)
    grey = view.to_work(tissues[0] * np.float32(1 / 255))

    spacing_mm = view.work_grid.spacing_mm
    if view.is_thin:
        # A fine warp within one plane piles up grey matter wherever a sulcus is wide.
        field = smoothed(field, _THIN_WARP_SIGMA_MM / spacing_mm[1:].mean())
    warp_mm = invert(np.moveaxis(field, 0, -1) * spacing_mm.astype(np.float32), spacing_mm)
    ratio = np.maximum(jacobian_determinant(warp_mm, spacing_mm), 0)
    return warp(grey, warp_mm, spacing_mm) * ratio, warp_mm


def _gain(t1: Floats32, near: Priors, view: View) -> Floats32:
    gain = estimate_bias(t1, near.grey, near.white)
    if view.is_thin:
        # Across a few millimetres it could only follow the anatomy.
        gain[:] = gain.mean(axis=0)
    return gain


def _levels(t1: Floats32, near: Priors) -> tuple[Levels, float]:
    try:
        levels, white = tissue_levels(t1, near)
    except ScanError:
        # The view misses the ventricles, or deep white matter.
        csf, grey, white = class_levels(t1[near.from_brain_mm < 0]).tolist()
        levels = Levels(csf / white, grey / white)
    return with_contrast(levels), white


def _fit_template(t1: Floats32, view: View) -> Floats32:
    """Return the field stack, in voxels, with template(x + field(x)) ≈ t1(x)."""
    priors = view.priors
    inside = priors.from_brain_mm < 0
    template, weight = priors.to_warp()
    stack = np.stack([_usual(template, inside), weight, _usual(t1, inside)], dtype=np.float32)
    levels = pyramid(Level(stack, tuple(view.work_grid.spacing_mm)))[-len(_STAGES) :]
    return coarse_to_fine(levels, _STAGES[-len(levels) :], in_plane=view.is_thin)


def _usual(t1: Floats32, inside: NDArray[np.bool_]) -> Floats32:
    """Darker grey matter than the template's would be squeezed thin, and white matter stretched."""
    csf, grey, white = class_levels(t1[inside]).tolist()
    low, middle, high = _USUAL_LEVELS
    below = middle + (t1 - grey) * np.float32((middle - low) / (grey - csf))
    above = middle + (t1 - grey) * np.float32((high - middle) / (white - grey))
    return np.clip(np.where(t1 < grey, below, above), _DARKEST, _BRIGHTEST)
