"""Greedy diffeomorphic registration on local correlation, of stacks (see `layout`).

Each step is short and smooth, and is composed with the field so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from morphodx.image.smooth import gaussian_taps, smooth_into
from morphodx.image.volume import Floats32
from morphodx.registration.pyramid import Level, refine_field
from morphodx.registration.sample import IDENTITY, sample_into
from morphodx.runtime.kernels import inlined_kernel, kernel

_WINDOW_SIGMA = 1.5
_GAIN = np.float32(1.5)
_LONGEST_STEP = np.float32(0.7)  # below one voxel, as `_compose_short` needs
_FLAT = np.float32(1e-3)  # a variance that is only noise, with white matter at 1
# Correlation cannot tell a faint dark line from a wide pool of CSF; a plain difference can.
_DIFFERENCE_WEIGHT = np.float32(3)


class Stage(NamedTuple):
    steps: int
    step_sigma: float  # in voxels, as all lengths here
    field_sigma: float


def coarse_to_fine(
    levels: Sequence[Level], stages: Sequence[Stage], *, in_plane: bool = False
) -> Floats32:
    """Run `greedy` on each level, which stacks `moving` and `reference`; return the last field."""
    field = np.zeros((3, *levels[0].stack.shape[1:]), np.float32)
    for n, (level, stage) in enumerate(zip(levels, stages, strict=True)):
        if n:
            field = refine_field(field, levels[n - 1], level)
        field = greedy(level.stack[:2], level.stack[2], field, stage, in_plane=in_plane)
    return field


def greedy(
    moving: Floats32, reference: Floats32, start: Floats32, stage: Stage, *, in_plane: bool = False
) -> Floats32:
    """Return the field `start`, improved so that moving(x + field(x)) ≈ reference(x).

    `moving` has two channels: the image, and how much each of its voxels counts. With `in_plane`
    nothing moves along the first axis.
    """
    window, step_taps, field_taps = (
        gaussian_taps((sigma,) * 3, 2.0)
        for sigma in (_WINDOW_SIGMA, stage.step_sigma, stage.field_sigma)
    )
    warped = np.empty_like(moving)
    products, sums = np.empty((2, 6, *reference.shape), np.float32)
    force, step = products[:3], products[3:]
    margin = 2 * reference[0].size
    padded = np.pad(start.ravel(), margin)
    field = padded[margin:-margin].reshape(start.shape)
    for _ in range(stage.steps):
        sample_into(moving, IDENTITY, field, warped)
        _products(warped.reshape(2, -1), reference.ravel(), products.reshape(6, -1))
        smooth_into(products, window, sums)
        _force(warped, reference, sums, force)
        smooth_into(force, step_taps, step)
        _limit(step.reshape(3, -1))
        _compose_short(step, padded, margin, force)
        smooth_into(force, field_taps, field)
        if in_plane:
            field[0] = 0
    return field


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


@inlined_kernel
def _towards(before: float, here: float, after: float, shift: float) -> float:
    return here + abs(shift) * ((after if shift > 0 else before) - here)


@inlined_kernel
def _along_row(flat: Floats32, at: int, shift: float) -> float:
    return _towards(flat[uint64(at - 1)], flat[uint64(at)], flat[uint64(at + 1)], shift)


@inlined_kernel
def _within_plane(flat: Floats32, at: int, nk: int, dj: float, dk: float) -> float:
    before, after = _along_row(flat, at - nk, dk), _along_row(flat, at + nk, dk)
    return _towards(before, _along_row(flat, at, dk), after, dj)


@kernel
def _compose_short(step: Floats32, padded: Floats32, margin: int, out: Floats32) -> None:
    """Write step(x) + field(x + step(x)). `padded` is the field, flat, with a margin at each end.

    A step is under a voxel long, so nothing is fetched from scattered places.
    """
    _, ni, nj, nk = step.shape
    area, zero = nj * nk, np.float32(0)
    steps, flat_out = step.reshape(step.size), out.reshape(out.size)
    di, dj, dk = np.empty(area, np.float32), np.empty(area, np.float32), np.empty(area, np.float32)
    plane = np.empty(area, np.float32)
    for i in range(ni):
        # No step leads out of the grid.
        lowest, highest = np.float32(-min(i, 1)), np.float32(min(ni - 1 - i, 1))
        for n in range(area):
            di[n] = min(max(steps[uint64(i * area + n)], lowest), highest)
            dj[n] = steps[uint64((ni + i) * area + n)]
            dk[n] = steps[uint64((2 * ni + i) * area + n)]
        for k in range(nk):
            dj[k], dj[area - 1 - k] = max(dj[k], zero), min(dj[area - 1 - k], zero)
        for n in range(0, area, nk):
            dk[n], dk[n + nk - 1] = max(dk[n], zero), min(dk[n + nk - 1], zero)
        for c in range(3):
            first = (c * ni + i) * area
            for n in range(area):
                at = margin + first + n
                plane[n] = _towards(
                    _within_plane(padded, at - area, nk, dj[n], dk[n]),
                    _within_plane(padded, at, nk, dj[n], dk[n]),
                    _within_plane(padded, at + area, nk, dj[n], dk[n]),
                    di[n],
                )
            for n in range(area):
                flat_out[uint64(first + n)] = plane[n] + steps[uint64(first + n)]
