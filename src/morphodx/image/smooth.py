"""Separable Gaussian smoothing."""

from functools import lru_cache

import numpy as np
from numba import njit, uint64
from numpy.typing import ArrayLike, NDArray

from morphodx.image.volume import Floats32
from morphodx.runtime.errors import MorphodxError

# One pass over a row adds this many taps, so rows are written a fifth as often.
_TAPS_A_PASS = 5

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
            f"sigma_voxels must be one number or {source.ndim}, none negative; got {sigma_voxels}."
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


@lru_cache(maxsize=64)
def gaussian_taps(sigma_voxels: tuple[float, ...], truncate: float = 4.0) -> Taps:
    """Return the weights along each of three axes, cut off at `truncate` times sigma."""

    def along(sigma: float) -> Floats32:
        radius = int(truncate * sigma + 0.5)
        weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma if radius else 1)) ** 2)
        return (weights / weights.sum()).astype(np.float32)

    return along(sigma_voxels[0]), along(sigma_voxels[1]), along(sigma_voxels[2])


@njit(inline="always")
def _reflected(size: int, radius: int) -> NDArray[np.int64]:
    """Return the index that stands at each of the positions -radius ... size + radius - 1."""
    index = np.empty(size + 2 * radius, np.int64)
    for n in range(index.size):
        folded = (n - radius) % (2 * size)
        index[n] = min(folded, 2 * size - 1 - folded)
    return index


@njit(fastmath=True, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _blend(
    source: Floats32,
    origin: int,
    rows: NDArray[np.int64],
    first: int,
    stride: int,
    taps: Floats32,
    out: Floats32,
    start: int,
    length: int,
) -> None:
    """Write the weighted sum of runs of `source`; run t begins at origin + rows[first + t]·stride."""
    last = taps.size - 1
    zero = np.float32(0)
    for t in range(0, taps.size, _TAPS_A_PASS):
        a = origin + stride * rows[first + t]
        b = origin + stride * rows[first + min(t + 1, last)]
        c = origin + stride * rows[first + min(t + 2, last)]
        d = origin + stride * rows[first + min(t + 3, last)]
        e = origin + stride * rows[first + min(t + 4, last)]
        wa = taps[t]
        wb = taps[t + 1] if t + 1 <= last else zero
        wc = taps[t + 2] if t + 2 <= last else zero
        wd = taps[t + 3] if t + 3 <= last else zero
        we = taps[t + 4] if t + 4 <= last else zero
        # Unsigned indices spare the test for negative ones, which would stop vectorisation.
        for k in range(length):
            total = wa * source[uint64(a + k)] + wb * source[uint64(b + k)]
            total += wc * source[uint64(c + k)] + wd * source[uint64(d + k)]
            total += we * source[uint64(e + k)]
            out[uint64(start + k)] = total + out[uint64(start + k)] if t else total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def smooth_into(source: Floats32, taps: Taps, out: Floats32) -> None:
    """Smooth each channel of a C-ordered (channels, I, J, K) array into another of that shape."""
    channels, ni, nj, nk = source.shape
    flat, flat_out = source.reshape(source.size), out.reshape(out.size)
    radius = taps[2].size // 2
    planes = _reflected(ni, taps[0].size // 2)
    rows = _reflected(nj, taps[1].size // 2)
    columns = _reflected(nk, radius)
    steps = _reflected(taps[2].size, 0)
    plane = np.empty(nj * nk, np.float32)
    # Every row of a plane is blended before any is read: a load that straddles two fresh
    # stores stalls.
    width = nk + 2 * radius
    padded = np.empty(nj * width, np.float32)
    zero = np.int64(0)  # not a literal, which would compile _blend once more
    for c in range(channels):
        for i in range(ni):
            origin = (c * ni + i) * nj * nk
            if ni > 1:
                for j in range(nj):
                    row = (c * ni * nj + j) * nk
                    _blend(flat, row, planes, i, nj * nk, taps[0], plane, j * nk, nk)
            across, corner = (plane, zero) if ni > 1 else (flat, origin)
            for j in range(nj):
                _blend(across, corner, rows, j, nk, taps[1], padded, j * width + radius, nk)
            for j in range(nj):
                line = j * width + radius
                for n in range(radius):
                    padded[line - radius + n] = padded[line + columns[n]]
                    padded[line + nk + n] = padded[line + columns[radius + nk + n]]
            for j in range(nj):
                _blend(
                    padded, j * width, steps, zero, zero + 1, taps[2], flat_out, origin + j * nk, nk
                )
