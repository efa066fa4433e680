"""Separable Gaussian smoothing."""

from functools import lru_cache

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike, NDArray

from morphodx.image.volume import Floats, Floats32
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.kernels import inner_kernel, kernel

FWHM_PER_SIGMA = 2.355

# Each pass adds up to this many taps to a block of values that stays in the first-level cache.
_TAPS_A_PASS = 7
_BLOCK = 2048

Taps = tuple[Floats32, Floats32, Floats32]


def gaussian(array: ArrayLike, sigma_voxels: ArrayLike) -> Floats32:
    """Return an array of up to three axes smoothed as by `scipy.ndimage.gaussian_filter`.

    `sigma_voxels` is one number, or one for each axis. Edges are reflected.
    """
    source = np.ascontiguousarray(array, np.float32)
    sigmas = np.asarray(sigma_voxels, np.float64)
    if source.ndim > 3:
        raise MorphodxError(f"Smoothing takes up to three axes; got shape {source.shape}.")
    if sigmas.shape not in ((), (source.ndim,)) or not np.all(np.isfinite(sigmas) & (sigmas >= 0)):
        raise MorphodxError(
            f"sigma_voxels must be one number or {source.ndim}, none negative; got {sigmas}."
        )
    out = np.empty(source.shape, np.float32)
    if source.size:
        # Axes of length 1 go first, where they cost nothing.
        long = np.array(source.shape) > 1
        missing = 3 - int(long.sum())
        shape = (1,) * (1 + missing) + source.squeeze().shape
        taps = gaussian_taps((0.0,) * missing + tuple(np.broadcast_to(sigmas, long.shape)[long]))
        smooth_into(np.require(source, requirements="W").reshape(shape), taps, out.reshape(shape))
    return out


def widened(mask: ArrayLike, voxels: ArrayLike) -> NDArray[np.bool_]:
    """Return a mask with a margin of about this width, and without its specks."""
    return gaussian(mask, voxels) > 0.16  # where a blurred edge is one sigma outside


def sigma_to_reach(resolution: ArrayLike, voxel_size: ArrayLike) -> Floats:
    """Return the sigma, in voxels, that blurs them to a resolution; 0 if they are as coarse."""
    ratio = np.divide(resolution, voxel_size)
    return np.sqrt(np.maximum(ratio**2 - 1, 0)) / FWHM_PER_SIGMA


@lru_cache(maxsize=64)
def gaussian_taps(sigma_voxels: tuple[float, ...], truncate: float = 4.0) -> Taps:
    """Return the weights along each of three axes, cut off at `truncate` times sigma."""

    def along(sigma: float) -> Floats32:
        radius = int(truncate * sigma + 0.5)
        weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma if radius else 1)) ** 2)
        return (weights / weights.sum()).astype(np.float32)

    return along(sigma_voxels[0]), along(sigma_voxels[1]), along(sigma_voxels[2])


@inner_kernel
def _reflected(position: int, size: int) -> int:
    while not 0 <= position < size:
        position = -1 - position if position < 0 else 2 * size - 1 - position
    return position


@inner_kernel
def _blend(
    source: Floats32,
    origin: int,
    stride: int,
    size: int,
    index: int,
    taps: Floats32,
    starts: NDArray[np.int64],
    out: Floats32,
    at: int,
    length: int,
) -> None:
    """Smooth `length` values, from `index` on, along the axis that has this stride and size."""
    for t in range(taps.size):
        starts[t] = origin + stride * _reflected(index + t - taps.size // 2, size)
    last, zero = taps.size - 1, np.float32(0)
    for block in range(0, length, _BLOCK):
        stop = min(block + _BLOCK, length)
        for t in range(0, taps.size, _TAPS_A_PASS):
            a, wa = starts[t], taps[t]
            b, wb = (starts[t + 1], taps[t + 1]) if t + 1 <= last else (a, zero)
            c, wc = (starts[t + 2], taps[t + 2]) if t + 2 <= last else (a, zero)
            d, wd = (starts[t + 3], taps[t + 3]) if t + 3 <= last else (a, zero)
            e, we = (starts[t + 4], taps[t + 4]) if t + 4 <= last else (a, zero)
            f, wf = (starts[t + 5], taps[t + 5]) if t + 5 <= last else (a, zero)
            g, wg = (starts[t + 6], taps[t + 6]) if t + 6 <= last else (a, zero)
            # Unsigned indices spare the test for negative ones, which would stop vectorisation.
            if taps.size <= 5:
                for n in range(block, stop):
                    total = wa * source[uint64(a + n)] + wb * source[uint64(b + n)]
                    total += wc * source[uint64(c + n)] + wd * source[uint64(d + n)]
                    out[uint64(at + n)] = total + we * source[uint64(e + n)]
                continue
            for n in range(block, stop):
                total = wa * source[uint64(a + n)] + wb * source[uint64(b + n)]
                total += wc * source[uint64(c + n)] + wd * source[uint64(d + n)]
                total += we * source[uint64(e + n)] + wf * source[uint64(f + n)]
                total += wg * source[uint64(g + n)]
                out[uint64(at + n)] = total + out[uint64(at + n)] if t else total


@kernel
def smooth_into(source: Floats32, taps: Taps, out: Floats32) -> None:
    """Smooth each channel of a C-ordered (channels, I, J, K) array into another of that shape."""
    channels, ni, nj, nk = source.shape
    flat, flat_out = source.reshape(source.size), out.reshape(out.size)
    ti, tj, tk = taps
    rj, rk = tj.size // 2, tk.size // 2
    area, rim = nj * nk, min(rk, nk)
    starts = np.empty(ti.size + tj.size + tk.size, np.int64)
    along_i, along_j = np.empty(area, np.float32), np.empty(area, np.float32)
    edge = np.empty((2 * rim + 2 * rk) * nj, np.float32)
    # As literals, these would compile `_blend` again for each value.
    zero, one = int(np.int64(0)), int(np.int64(1))
    # A plane is treated as one long run wherever it can be: short rows vectorise poorly.
    for c in range(channels):
        for i in range(ni):
            at = (c * ni + i) * area
            if ni > 1:
                _blend(flat, c * ni * area, area, ni, i, ti, starts, along_i, zero, area)
            plane, origin = (along_i, zero) if ni > 1 else (flat, at)
            j = zero
            while j < nj:
                rows = max(nj - 2 * rj, 1) if j == rj else 1
                _blend(plane, origin, nk, nj, j, tj, starts, along_j, j * nk, rows * nk)
                j += rows
            _blend(along_j, zero, one, area, rk, tk, starts, flat_out, at + rk, area - 2 * rk)
            if rk == 0:
                continue
            # That mixed the end of each row with the start of the next. Redo the rims, transposed.
            span = rim + 2 * rk
            for first in (zero, nk - rim):
                for n in range(span):
                    k = _reflected(first + n - rk, nk)
                    for j in range(nj):
                        edge[uint64(n * nj + j)] = along_j[uint64(j * nk + k)]
                _blend(edge, zero, nj, span, rk, tk, starts, edge, span * nj, rim * nj)
                for n in range(rim):
                    for j in range(nj):
                        value = edge[uint64((span + n) * nj + j)]
                        flat_out[uint64(at + j * nk + first + n)] = value
