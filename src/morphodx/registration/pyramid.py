"""Coarser and coarser copies of a stack (see `layout`)."""

from typing import NamedTuple

import numpy as np

from morphodx.image.smooth import gaussian_taps, smooth_into
from morphodx.image.volume import Floats32
from morphodx.registration.sample import NO_FIELD, sample_into

# Axes shorter than this are not halved, so a slab keeps some thickness.
_SHORTEST_HALVED = 8
# Halving stops before the longest axis is shorter than this.
_COARSEST_LENGTH = 12


class Level(NamedTuple):
    """A stack and its spacing. Voxel 0 lies at the same place on every level."""

    stack: Floats32
    spacing_mm: tuple[float, ...]

    @property
    def finest_mm(self) -> float:
        """The smallest spacing along any axis that has more than one voxel."""
        return min(s for s, n in zip(self.spacing_mm, self.stack.shape[1:], strict=True) if n > 1)


def pyramid(finest: Level) -> list[Level]:
    """Return the levels from the coarsest to `finest`. Voxels grow more cubic on the way up."""
    levels = [finest]
    while max(levels[0].stack.shape[1:]) >= 2 * _COARSEST_LENGTH:
        levels.insert(0, _halved(levels[0]))
    return levels


def refine_field(field: Floats32, coarse: Level, fine: Level) -> Floats32:
    """Return a field of the coarse level on the fine one, in its voxels."""
    ratio = np.divide((*fine.spacing_mm, 1), (*coarse.spacing_mm, 1), dtype=np.float32)
    out = np.empty((len(field), *fine.stack.shape[1:]), np.float32)
    sample_into(field / ratio[3 - len(field) : 3, None, None, None], np.diag(ratio), NO_FIELD, out)
    return out


def _halved(level: Level) -> Level:
    stack, spacing_mm = level
    axes = [axis for axis in range(3) if stack.shape[axis + 1] >= _SHORTEST_HALVED]
    limit_mm = 1.5 * min(spacing_mm[axis] for axis in axes)
    steps = [2 if axis in axes and spacing_mm[axis] < limit_mm else 1 for axis in range(3)]
    smooth = np.empty_like(stack)
    smooth_into(stack, gaussian_taps(tuple(step - 1.0 for step in steps), 2.0), smooth)
    return Level(
        np.ascontiguousarray(smooth[:, :: steps[0], :: steps[1], :: steps[2]]),
        tuple(mm * step for mm, step in zip(spacing_mm, steps, strict=True)),
    )
