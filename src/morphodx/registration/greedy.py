"""Greedy diffeomorphic registration on local correlation, of stacks (see `layout`).

Each step is short and smooth, and is composed with the field so far.
"""

from typing import NamedTuple

import numpy as np

from morphodx.image.smooth import gaussian_taps, smooth_into
from morphodx.image.volume import Floats32
from morphodx.registration.sample import IDENTITY, compose_into, sample_into
from morphodx.runtime.kernels import kernel

_WINDOW_SIGMA = 1.5
_GAIN = np.float32(1.5)
_LONGEST_STEP = np.float32(0.7)
_FLAT = np.float32(1e-3)  # a variance that is only noise, with white matter at 1
# Correlation cannot tell a faint dark line from a wide pool of CSF; a plain difference can.
_DIFFERENCE_WEIGHT = np.float32(3)


class Stage(NamedTuple):
    steps: int
    step_sigma: float  # in voxels, as all lengths here
    field_sigma: float


def greedy(moving: Floats32, reference: Floats32, field: Floats32, stage: Stage) -> None:
    """Improve `field` in place, so that moving(x + field(x)) ≈ reference(x).

    `moving` has two channels: the image, and how much each of its voxels counts.
    """
    window, step_taps, field_taps = (
        gaussian_taps((sigma,) * 3, 2.0)
        for sigma in (_WINDOW_SIGMA, stage.step_sigma, stage.field_sigma)
    )
    warped = np.empty_like(moving)
    products, sums = np.empty((2, 6, *reference.shape), np.float32)
    force, step = products[:3], products[3:]
    for _ in range(stage.steps):
        sample_into(moving, IDENTITY, field, warped)
        _products(warped.reshape(2, -1), reference.ravel(), products.reshape(6, -1))
        smooth_into(products, window, sums)
        _force(warped, reference, sums, force)
        smooth_into(force, step_taps, step)
        _limit(step.reshape(3, -1))
        compose_into(step, field, force)
        smooth_into(force, field_taps, field)


@kernel
def _products(warped: Floats32, reference: Floats32, out: Floats32) -> None:
    # Two loops, since one with this many arrays is not vectorised.
    for n in range(reference.size):
        weight, a, b = warped[1, n], warped[0, n], reference[n]
        out[0, n], out[1, n], out[2, n] = weight, weight * a, weight * b
    for n in range(reference.size):
        a, b = warped[0, n], reference[n]
        out[3, n], out[4, n], out[5, n] = out[1, n] * a, out[2, n] * b, out[1, n] * b


@kernel
def _force(warped: Floats32, reference: Floats32, sums: Floats32, out: Floats32) -> None:
    """Write the slope of the squared local correlation, and of the difference."""
    ni, nj, nk = reference.shape
    rate = np.empty(nk, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for i in range(ni):
        i0, i1 = max(i - 1, 0), min(i + 1, ni - 1)
        for j in range(nj):
            j0, j1 = max(j - 1, 0), min(j + 1, nj - 1)
            for k in range(nk):
                a, b = warped[0, i, j, k], reference[i, j, k]
                scale = one / (sums[0, i, j, k] + np.float32(1e-6))
                mean_a, mean_b = sums[1, i, j, k] * scale, sums[2, i, j, k] * scale
                var_a = abs(sums[3, i, j, k] * scale - mean_a * mean_a) + _FLAT
                var_b = abs(sums[4, i, j, k] * scale - mean_b * mean_b) + _FLAT
                slope = max(sums[5, i, j, k] * scale - mean_a * mean_b, zero) / var_a
                residual = b - mean_b - slope * (a - mean_a)
                # Only where the whole window counts: at the rim the images differ anyway.
                interior = max(one - np.float32(20) * (one - sums[0, i, j, k]), zero)
                rate[k] = warped[1, i, j, k] * slope / var_b * residual
                rate[k] += _DIFFERENCE_WEIGHT * interior * (b - a)
            for k in range(nk):
                out[0, i, j, k] = rate[k] * (warped[0, i1, j, k] - warped[0, i0, j, k])
            for k in range(nk):
                out[1, i, j, k] = rate[k] * (warped[0, i, j1, k] - warped[0, i, j0, k])
            for k in range(nk - 2):
                out[2, i, j, k + 1] = rate[k + 1] * (warped[0, i, j, k + 2] - warped[0, i, j, k])
            out[2, i, j, 0] = out[2, i, j, nk - 1] = 0


@kernel
def _limit(step: Floats32) -> None:
    """Shorten each voxel's step by itself, so that one fast voxel does not slow the rest."""
    ratio = (_GAIN / _LONGEST_STEP) ** 2
    for n in range(step.shape[1]):
        squared = step[0, n] ** 2 + step[1, n] ** 2 + step[2, n] ** 2
        scale = _GAIN / np.sqrt(np.float32(1) + ratio * squared)
        step[0, n] *= scale
        step[1, n] *= scale
        step[2, n] *= scale
