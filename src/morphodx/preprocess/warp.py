"""Deform the template onto an aligned head."""

from functools import cache

import numpy as np
from nibabel.affines import from_matvec

from morphodx.image.volume import Floats, Floats32
from morphodx.preprocess.bias import estimate_bias
from morphodx.preprocess.priors import SPACING_MM, WORK_GRID, Priors
from morphodx.preprocess.sampling import at_points, halved, on_grid
from morphodx.registration.greedy import Stage, coarse_to_fine
from morphodx.registration.pyramid import Level

_STAGES = (Stage(20, 1.5, 0.6), Stage(20, 1.5, 0.5), Stage(14, 1.2, 0.45))  # at 8, 4 and 2 mm
_TEMPLATE_WHITE = 0.87
_TEMPLATE_CSF = 0.3  # of white matter: a stripped template gets it back around the brain
_DARKEST, _BRIGHTEST = 0.38, 1.15  # so that CSF, bone, air and a skull strip look alike
_USUAL_CONTRAST = 0.84  # the 40th percentile of a brain over its 80th
_CORTEX_MM = 10.0
_MARGIN_VOXELS = 4  # of WORK_GRID: only skull lies there, so the field just keeps its edge value


def fit_template(aligned: Floats32, priors: Priors, stages: int = len(_STAGES)) -> Floats32:
    """Return the field on `WORK_GRID`, in its voxels, with template(x + field(x)) ≈ aligned(x)."""
    gain = estimate_bias(aligned, priors.grey, priors.white)
    flat = _with_usual_contrast(np.maximum(aligned / gain, 0), priors)
    heads = _pyramid(np.clip(flat, _DARKEST, _BRIGHTEST)[None])
    levels = [
        Level(np.concatenate(pair), (SPACING_MM * 2 ** (len(_STAGES) - 1 - n),) * 3)
        for n, pair in enumerate(zip(_templates(priors), heads[:stages], strict=False))
    ]
    field = coarse_to_fine(levels, _STAGES[:stages])
    size = 2 ** (len(_STAGES) - stages)
    to_field = from_matvec(np.eye(3) / size, [-_MARGIN_VOXELS / size] * 3)
    return on_grid(size * field, aligned.shape, to_field)


def residual_affine(aligned: Floats32, priors: Priors) -> Floats:
    """Return the matrix, template mm to aligned mm, that best follows a coarse warp's cortex.

    A search on intensities ends inside a brain whose cortex is dark or whose sulci are wide.
    """
    field = fit_template(aligned, priors, stages=2)[:, ::2, ::2, ::2].reshape(3, -1)
    voxels = 2 * np.indices(priors.t1[::2, ::2, ::2].shape).reshape(3, -1)
    depth_mm = -at_points(priors.from_brain_mm[None], voxels + field)[0]
    cortex = (depth_mm > 0) & (depth_mm < _CORTEX_MM)
    aligned_mm, template_mm = (WORK_GRID.to_mm(v[:, cortex].T) for v in (voxels, voxels + field))
    rows = np.linalg.lstsq(np.insert(template_mm, 3, 1, axis=1), aligned_mm)[0].T
    return np.vstack([rows, [0, 0, 0, 1]])


def _with_usual_contrast(t1: Floats32, priors: Priors) -> Floats32:
    """Darker grey matter than the template's would be squeezed thin, and white matter stretched."""
    brain = t1[::2, ::2, ::2][priors.from_brain_mm[::2, ::2, ::2] < 0]
    grey, white = np.percentile(brain, (40, 80))
    ratio = np.clip(grey / white, 0.3, 0.88) if white > 0 else _USUAL_CONTRAST
    return t1 ** np.float32(np.log(_USUAL_CONTRAST) / np.log(ratio))


@cache
def _templates(priors: Priors) -> list[Floats32]:
    t1, weight = priors.to_warp()
    return _pyramid(np.stack([np.maximum(t1 / _TEMPLATE_WHITE, _TEMPLATE_CSF), weight]))


def _pyramid(stack: Floats32) -> list[Floats32]:
    inner = np.ascontiguousarray(stack[:, *[slice(_MARGIN_VOXELS, -_MARGIN_VOXELS)] * 3])
    half = halved(inner)
    return [halved(half), half, inner]
