"""Find and smooth away the folds of a field stack (see `registration.layout`)."""

import numpy as np

from morphodx.image.volume import Floats32
from morphodx.registration.jacobian import Triple, determinant
from morphodx.runtime.errors import ScanError
from morphodx.runtime.kernels import inlined_kernel, kernel

_MOST_SWEEPS = 2000


def cell_ratios(field: Floats32) -> Floats32:
    """Return the least and the mean Jacobian over the eight corners of each cell, as a stack.

    Central differences would miss a fold that lies within one cell.
    """
    out = np.empty((2, *(size - 1 for size in field.shape[1:])), np.float32)
    _cell_ratios(field, out)
    return out


def unfolded(field: Floats32, least_ratio: float) -> Floats32:
    """Return `field`, smoothed just where a corner's Jacobian is under `least_ratio`."""
    field = np.array(field, np.float32, order="C")
    least = cell_ratios(field)[0]
    if not _unfold(field, least, np.float32(least_ratio)):
        raise ScanError("its warp to the template is tangled. Look at the scan for artefacts")
    return field


@inlined_kernel
def _edge(u: Floats32, i: int, j: int, k: int, di: int, dj: int, dk: int) -> Triple:
    return (
        np.float32(di) + u[0, i + di, j + dj, k + dk] - u[0, i, j, k],
        np.float32(dj) + u[1, i + di, j + dj, k + dk] - u[1, i, j, k],
        np.float32(dk) + u[2, i + di, j + dj, k + dk] - u[2, i, j, k],
    )


@inlined_kernel
def _corner_pair(u: Floats32, i: int, j: int, k: int, di: int, dj: int) -> tuple[float, float]:
    """Return the Jacobians at both ends of one of a cell's four edges along K."""
    along = _edge(u, i + di, j + dj, k, 0, 0, 1)
    return (
        determinant(_edge(u, i, j + dj, k, 1, 0, 0), _edge(u, i + di, j, k, 0, 1, 0), along),
        determinant(
            _edge(u, i, j + dj, k + 1, 1, 0, 0), _edge(u, i + di, j, k + 1, 0, 1, 0), along
        ),
    )


@kernel
def _cell_ratios(u: Floats32, out: Floats32) -> None:
    _, ni, nj, nk = out.shape
    least, total = np.empty(nk, np.float32), np.empty(nk, np.float32)
    for i in range(ni):
        for j in range(nj):
            for k in range(nk):
                least[k], total[k] = 1e9, 0
            for edge in range(4):
                for k in range(nk):
                    near, far = _corner_pair(u, i, j, k, edge >> 1, edge & 1)
                    least[k] = min(least[k], near, far)
                    total[k] += near + far
            for k in range(nk):
                out[0, i, j, k], out[1, i, j, k] = least[k], total[k] / 8


@kernel
def _unfold(u: Floats32, least: Floats32, least_ratio: float) -> bool:
    """Draw the corners of each bad cell toward their neighbours, until no cell is bad."""
    ni, nj, nk = least.shape
    for sweep in range(_MOST_SWEEPS):
        # A fold that will not go needs room.
        reach, mended = sweep // 10, True
        for i in range(ni):
            for j in range(nj):
                count = 0
                for k in range(nk):
                    count += least[i, j, k] < least_ratio
                for k in range(nk if count else 0):
                    if least[i, j, k] >= least_ratio:
                        continue
                    ratio = np.float32(1e9)
                    for edge in range(4):
                        near, far = _corner_pair(u, i, j, k, edge >> 1, edge & 1)
                        ratio = min(ratio, near, far)
                    least[i, j, k] = ratio
                    if ratio < least_ratio:
                        mended = False
                        _relax(u, least, i, j, k, min(reach, 3))
        if mended:
            return True
    return False


@inlined_kernel
def _relax(u: Floats32, least: Floats32, ci: int, cj: int, ck: int, reach: int) -> None:
    """Smooth the corners of a cell, and mark every cell that they belong to for checking."""
    ni, nj, nk = least.shape
    for i in range(max(ci - reach, 0), min(ci + reach + 1, ni) + 1):
        for j in range(max(cj - reach, 0), min(cj + reach + 1, nj) + 1):
            for k in range(max(ck - reach, 0), min(ck + reach + 1, nk) + 1):
                i0, j0, k0 = max(i - 1, 0), max(j - 1, 0), max(k - 1, 0)
                i1, j1, k1 = min(i + 1, ni), min(j + 1, nj), min(k + 1, nk)
                for c in range(3):
                    around = u[c, i0, j, k] + u[c, i1, j, k] + u[c, i, j0, k]
                    around += u[c, i, j1, k] + u[c, i, j, k0] + u[c, i, j, k1]
                    u[c, i, j, k] += 0.3 * (around / 6 - u[c, i, j, k])
                for corner in range(8):
                    a = min(i0 + (corner >> 2), ni - 1)
                    b = min(j0 + (corner >> 1 & 1), nj - 1)
                    least[a, b, min(k0 + (corner & 1), nk - 1)] = -1
