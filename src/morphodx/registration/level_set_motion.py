"""Level-set motion: Vemuri, Ye, Chen and Leonard (2003), Medical Image Analysis 7(1), 1-20.

With W(x) = moving(x + V(x)), the field follows dV/dt = (reference − W) ∇W / |∇W|.
Intensities here run from 0 to 1, and lengths are in the finest voxel of the level in hand.
"""

from numbers import Integral

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from morphodx.image.smooth import Taps, gaussian_taps, smooth_into
from morphodx.image.volume import Floats32, filled_planes
from morphodx.registration.layout import pack_pair
from morphodx.registration.pyramid import Level, pyramid, refine_field
from morphodx.registration.sample import IDENTITY, NO_FIELD, sample_into
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.kernels import inner_kernel, kernel

_FIELD_SIGMA = 1.0
# Added to |∇W|, so that flat regions, whose gradient has no direction, stay still.
_FLAT = np.float32(0.002)
# The fastest voxel moves one voxel a step. Below this speed all slow down, or none would settle.
_LEAST_SPEED = np.float32(0.05)
# The share of each step that carries into the next. It shortens the way to the same field.
# On coarse levels much of it would carry the field across a whole ventricle.
_FINE_MOMENTUM, _COARSE_MOMENTUM = 0.75, 0.3
_FINE_LEVELS = 2
# A level has converged when a step changes the field by less than this, on average.
_TOLERANCE = 3e-3
_MAX_STEPS = 32

# Background is what lies within this of the corner voxel in both images.
_BACKGROUND = 1e-3
_MARGIN_VOXELS = 8
# Boxes snap to a lattice, so that coarse levels sample the same places in every scan.
_LATTICE_VOXELS = 8


def level_set(
    moving: ArrayLike,
    reference: ArrayLike,
    spacing: ArrayLike | None = None,
    iterations: int | None = None,
) -> Floats32:
    """Return the field, in mm along the array axes, with moving(x + field(x)) ≈ reference(x).

    The images are 2D or 3D, of one shape and on one intensity scale. With `iterations=None` each
    level runs to convergence, from coarse to fine; an integer runs that many at full resolution.
    """
    if iterations is not None and not (isinstance(iterations, Integral) and iterations >= 0):
        raise MorphodxError(f"iterations must be None or a whole number >= 0; got {iterations!r}.")
    layout, pair = pack_pair(moving, reference, spacing)
    box = _foreground_box(pair)
    finest = Level(np.ascontiguousarray(pair[:, *box]), layout.stack_spacing_mm)
    if iterations is None:
        levels, steps, tolerance = pyramid(finest), _MAX_STEPS, _TOLERANCE
    else:
        levels, steps, tolerance = [finest], int(iterations), 0.0

    field = np.zeros((3 if pair.shape[1] > 1 else 2, *levels[0].stack.shape[1:]), np.float32)
    for n, level in enumerate(levels):
        if n:
            field = refine_field(field, levels[n - 1], level)
        scales = tuple(min(level.finest_mm / mm, 1.0) for mm in level.spacing_mm)
        taps = gaussian_taps(tuple(_FIELD_SIGMA * scale for scale in scales), 2.0)
        momentum = _FINE_MOMENTUM if len(levels) - n <= _FINE_LEVELS else _COARSE_MOMENTUM
        field = _evolve(level.stack, IDENTITY, scales, taps, momentum, steps, tolerance, field)

    # Nothing drives the field in the background, so it keeps its value at the box's edge.
    to_box = IDENTITY.copy()
    to_box[:3, 3] = [-side.start for side in box]
    whole = np.empty((len(field), *pair.shape[1:]), np.float32)
    sample_into(field, to_box, NO_FIELD, whole)
    return layout.unpack_field(whole)


def _foreground_box(pair: Floats32) -> list[slice]:
    """Return the part of a masked pair that is worth the work; all of any other pair."""
    level = pair[0, 0, 0, 0]
    foreground = ((pair > level + _BACKGROUND) | (pair < level - _BACKGROUND)).any(axis=0)
    box = []
    for occupied in filled_planes(foreground):
        start = max(int(occupied.argmax()) - _MARGIN_VOXELS, 0)
        stop = len(occupied) - int(occupied[::-1].argmax()) + _MARGIN_VOXELS
        box.append(slice(start - start % _LATTICE_VOXELS, stop + -stop % _LATTICE_VOXELS))
    return box


@inner_kernel
def _minmod(flat: Floats32, at: int, before: int, after: int) -> np.float32:
    """Return the gentler of the two one-sided differences, or zero at a peak or a trough."""
    here = flat[uint64(at)]
    back, ahead = here - flat[uint64(at - before)], flat[uint64(at + after)] - here
    return max(min(back, ahead), min(max(back, ahead), np.float32(0)))


@inner_kernel
def _velocity(
    padded: Floats32, pair: Floats32, scales: tuple[float, ...], out: Floats32
) -> np.float32:
    """Write dV/dt and return the largest speed. `padded` is W, flat, with a value at each end."""
    channels, ni, nj, nk = out.shape
    si, sj, sk = np.float32(scales[0]), np.float32(scales[1]), np.float32(scales[2])
    cj, ck, one = uint64(channels - 2), uint64(channels - 1), np.int64(1)
    gi, rates = np.empty(nk, np.float32), np.empty(nk, np.float32)
    speeds, inner = np.empty(nk, np.float32), np.empty(nk, np.float32)
    for k in range(nk):
        gi[k] = speeds[k] = 0
        inner[k] = sk if 0 < k < nk - 1 else 0  # a row's ends have no neighbour beyond them
    for i in range(ni):
        below, above = nj * nk * min(i, 1), nj * nk * min(ni - 1 - i, 1)
        for j in range(nj):
            back, ahead = nk * min(j, 1), nk * min(nj - 1 - j, 1)
            row = 1 + (i * nj + j) * nk
            # The first axis has loops of its own, so that a slice does not pay for it.
            if channels == 3:
                for k in range(nk):
                    gi[k] = si * _minmod(padded, row + k, below, above)
            for k in range(nk):
                gj = sj * _minmod(padded, row + k, back, ahead)
                gk = inner[k] * _minmod(padded, row + k, one, one)
                norm = np.sqrt(gi[k] * gi[k] + gj * gj + gk * gk)
                rate = (pair[1, i, j, k] - padded[uint64(row + k)]) / (norm + _FLAT)
                out[cj, i, j, k], out[ck, i, j, k] = rate * gj * sj, rate * gk * sk
                rates[k], speeds[k] = rate, max(speeds[k], abs(rate) * norm)
            if channels == 3:
                for k in range(nk):
                    out[0, i, j, k] = rates[k] * gi[k] * si
    fastest = np.float32(0)
    for k in range(nk):
        fastest = max(fastest, speeds[k])
    return fastest


@kernel
def _evolve(
    pair: Floats32,
    matrix: Floats32,
    scales: tuple[float, ...],
    taps: Taps,
    momentum: float,
    steps: int,
    tolerance: float,
    field: Floats32,
) -> Floats32:
    """Return the field after at most `steps` steps. `field` is the start, and is overwritten."""
    moving, size = pair[:1], field.size
    padded = np.empty(moving.size + 2, np.float32)
    padded[0] = padded[-1] = 0
    warped = padded[1:-1].reshape(moving.shape)
    previous, update = np.empty(field.shape, np.float32), np.empty(field.shape, np.float32)
    for step in range(steps):
        sample_into(moving, matrix, field, warped)
        dt = np.float32(1) / max(_velocity(padded, pair, scales, update), _LEAST_SPEED)
        now, ahead = field.reshape(size), update.reshape(size)
        before = previous.reshape(size) if step else now
        change = np.float32(0)
        for n in range(size):
            last_step = now[n] - before[n]
            ahead[n] = now[n] + dt * ahead[n] + np.float32(momentum) * last_step
            change += abs(last_step)
        if step and change < tolerance * size:
            break
        smooth_into(update, taps, previous)
        field, previous = previous, field
    return field
