"""One plane for each of two classes: GEPSVM and the twin SVM.

Both keep a class's plane near that class by the same term, the mean of (w·x + b)² over the class
plus ridge·‖w‖². In coordinates where that term is a plain squared length, GEPSVM is a leading
eigenvector and the twin SVM a box-constrained dual. A Cholesky factor gives those coordinates,
and its leading block does so for the leading columns, so one factor serves every column count.
"""

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices, add, compiled, dot, inner
from morphodx.learn.blas import cross, factorise, whiten

MAX_SWEEPS = 20_000
PATIENCE = 40  # sweeps before each run of conjugate gradients, and the most steps in such a run


def fit_planes(
    rows: Floats,
    positive: Bools,
    *,
    columns: Indices,
    ridges: Floats,
    penalties: Floats | None,
    tolerance: float,
) -> Floats:
    """Return planes (settings, 2, 1 + features) as (b, w) with ‖w‖ = 1, the negative class first.

    Setting s uses the first `columns[s]` features, `ridges[s]` and `penalties[s]`. Without
    penalties the planes are GEPSVM's. Neighbouring settings with one ridge share their work.
    A ridge that is lost in rounding gives NaN.
    """
    planes = np.zeros((len(columns), 2, 1 + rows.shape[1]))
    twin, penalties = (False, ridges) if penalties is None else (True, penalties)
    leading = np.ascontiguousarray(rows[:, : columns.max()])
    _fit(leading, positive, columns, ridges, penalties, twin, tolerance, planes)
    return planes


def nearer_plane(planes: Floats, rows: Floats) -> Floats:
    """Return (..., rows): how much nearer each is to the second of planes (..., 2, 1 + k)."""
    each = planes.reshape(-1, planes.shape[-1])
    distances = np.abs(each[:, 1:] @ rows.T + each[:, :1])
    return (distances[::2] - distances[1::2]).reshape(*planes.shape[:-2], -1)


@compiled
def _fit(
    rows: Floats,
    positive: Bools,
    columns: Indices,
    ridges: Floats,
    penalties: Floats,
    twin: bool,
    tolerance: float,
    planes: Floats,
) -> None:
    size = 1 + rows.shape[1]
    scatter, factor = np.empty((size, size)), np.empty((size, size))
    for side in range(2):
        mean, own, other = _about_mean(rows, positive, side)
        cross(own, own, len(own), scatter)
        whitened = np.empty(other.shape)
        for s in range(len(columns)):
            if s == 0 or ridges[s] != ridges[s - 1]:
                for i in range(size):
                    for j in range(i + 1):
                        factor[i, j] = scatter[i, j] / len(own)
                    factor[i, i] += ridges[s] if i else 0.0
                if not factorise(factor):
                    planes[:] = np.nan
                    return
                for i in range(len(other)):
                    for j in range(size):
                        whitened[i, j] = other[i, j]
                whiten(factor, whitened)
            plane = planes[s, side, : 1 + columns[s]]
            if twin:
                _push_away(whitened, penalties[s] / len(other), tolerance, plane)
            else:
                _leading_eigenvector(whitened, tolerance, plane)
            _unwhiten(factor, mean, plane)


@inner
def _about_mean(rows: Floats, positive: Bools, side: int) -> tuple[Floats, Floats, Floats]:
    """Return one class's mean, and then its rows and the other class's as (1, x − mean)."""
    width = rows.shape[1]
    mean, count = np.zeros(width), 0
    for i in range(len(rows)):
        if positive[i] == side:
            add(mean, 1.0, rows[i])
            count += 1
    for j in range(width):
        mean[j] /= count
    moved, ahead, behind = np.empty((len(rows), 1 + width)), 0, count
    for i in range(len(rows)):
        is_own = positive[i] == side
        place = ahead if is_own else behind
        ahead, behind = ahead + is_own, behind + (not is_own)
        moved[place, 0] = 1.0
        for j in range(width):
            moved[place, 1 + j] = rows[i, j] - mean[j]
    return mean, moved[:count], moved[count:]


@inner
def _unwhiten(factor: Floats, mean: Floats, plane: Floats) -> None:
    """Bring (b, w) back to the features' own coordinates, and scale it to ‖w‖ = 1."""
    for j in range(len(plane) - 1, -1, -1):
        plane[j] /= factor[j, j]
        add(plane[:j], -plane[j], factor[j])
    normal = plane[1:]
    # With nothing to tell the classes apart w is 0: the plane is then far away, but finite.
    length = max(np.sqrt(dot(normal, normal)), 1e-100)
    plane[0] -= dot(normal, mean)
    for j in range(len(plane)):
        plane[j] /= length


@inner
def _push_away(rows: Floats, bound: float, tolerance: float, z: Floats) -> None:
    """Minimise ‖z‖²/2 + bound·Σ max(0, 1 + row·z), from z = 0.

    Coordinate descent on the dual, which sets aside the multipliers that rest on a bound
    (Hsieh et al. 2008).
    """
    count = len(rows)
    alpha = np.zeros(count)
    curvature = np.empty(count)
    order = np.empty(count, np.intp)
    for i in range(count):
        curvature[i] = dot(rows[i, : len(z)], rows[i])
        order[i] = i
    active, slack, state = count, np.inf, 1
    for sweep in range(1, MAX_SWEEPS):
        if sweep % PATIENCE == 0:
            _conjugate_steps(rows, bound, tolerance, alpha, z)
        complete, worst, place = active == count, 0.0, 0
        while place < active:
            # A fixed order converges slowly when rows are alike; this shuffle is repeatable.
            state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
            pick = place + ((state * (active - place)) >> 32)
            i = order[pick]
            order[pick] = order[place]
            order[place] = i
            shortfall = 1.0 + dot(z, rows[i])
            if (alpha[i] == 0.0 and shortfall < -slack) or (
                alpha[i] == bound and shortfall > slack
            ):
                active -= 1
                order[place] = order[active]
                order[active] = i
                continue
            moved = min(max(alpha[i] + shortfall / curvature[i], 0.0), bound)
            if moved != alpha[i]:
                worst = max(worst, abs(shortfall))
                add(z, alpha[i] - moved, rows[i])
                alpha[i] = moved
            place += 1
        slack = worst
        if worst <= tolerance:
            if complete:
                return
            active, slack = count, np.inf


@inner
def _conjugate_steps(
    rows: Floats, bound: float, tolerance: float, alpha: Floats, z: Floats
) -> None:
    """Move the multipliers that are off their bounds together.

    One at a time they crawl where a class is flat along a direction, which whitening stretches.
    """
    direction, move, before = np.zeros(len(rows)), np.empty(len(z)), np.inf
    shortfall = np.empty(len(rows))
    for _ in range(PATIENCE):
        squares, slope, room = 0.0, 0.0, np.inf
        for i in range(len(rows)):
            shortfall[i] = 1.0 + dot(z, rows[i]) if 0.0 < alpha[i] < bound else 0.0
            squares += shortfall[i] * shortfall[i]
        for j in range(len(z)):
            move[j] = 0.0
        for i in range(len(rows)):
            direction[i] = shortfall[i] + squares / before * direction[i] if shortfall[i] else 0.0
            if direction[i]:
                add(move, direction[i], rows[i])
                slope += direction[i] * shortfall[i]
                room = min(room, max((bound - alpha[i]) / direction[i], -alpha[i] / direction[i]))
        if squares <= tolerance * tolerance or slope <= 0.0:
            return
        step = min(slope / dot(move, move), room)
        for i in range(len(rows)):
            moved = alpha[i] + step * direction[i]
            alpha[i] = 0.0 if moved < 1e-14 * alpha[i] else min(moved, bound)
        add(z, -step, move)
        before = np.inf if step == room else squares


@inner
def _leading_eigenvector(rows: Floats, tolerance: float, z: Floats) -> None:
    """Add to z = 0 the unit vector that maximises Σ (row·z)², by Lanczos iteration."""
    size = len(z)
    steps = min(size, len(rows) + 1)
    basis = np.zeros((steps + 1, size))
    diagonal, beside, ritz = np.zeros(steps), np.zeros(steps), np.zeros(steps)
    for j in range(size):  # a start that no symmetry of the data makes orthogonal to the answer
        basis[0, j] = 1.0 / (1.0 + 0.7548776662 * j)
    length = np.sqrt(dot(basis[0], basis[0]))
    for step in range(steps):
        current, following = basis[step], basis[step + 1]
        for j in range(size):
            current[j] /= length
        for i in range(len(rows)):
            add(following, dot(current, rows[i]), rows[i])
        diagonal[step] = dot(current, following)
        for i in range(step, -1, -1):
            add(following, -dot(basis[i], following), basis[i])
        length = beside[step] = np.sqrt(dot(following, following))
        if step % 3 == 2 or step == steps - 1 or length <= tolerance * diagonal[0]:
            value = _leading_tridiagonal(diagonal, beside, ritz[: step + 1])
            if length * ritz[step] <= tolerance * value:
                break
    for i in range(steps):
        add(z, ritz[i], basis[i])


@inner
def _leading_tridiagonal(diagonal: Floats, beside: Floats, vector: Floats) -> float:
    """Return the top eigenvalue of a positive tridiagonal matrix, and fill its unit eigenvector.

    Above that eigenvalue, and only there, every pivot of (value·I − matrix) is positive.
    """
    size = len(vector)
    low, high = 0.0, 0.0
    for j in range(size):
        high = max(high, 1.01 * (diagonal[j] + beside[j] + (beside[j - 1] if j else 0.0)))
    last = 48
    for halving in range(last + 1):
        value = (low + high) / 2 if halving < last else high
        pivot = np.inf
        for j in range(size - 1, -1, -1):
            pivot = vector[j] = value - diagonal[j] - beside[j] * beside[j] / pivot
            if pivot <= 0.0:
                break
        if pivot > 0.0:
            high = value
        else:
            low = value
    vector[0] = 1.0
    for j in range(1, size):
        vector[j] = beside[j - 1] * vector[j - 1] / vector[j]
    length = np.sqrt(dot(vector, vector))
    for j in range(size):
        vector[j] /= length
    return high
