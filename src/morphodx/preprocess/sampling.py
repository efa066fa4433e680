"""Sample volumes on other grids and at scattered points."""

import numpy as np

from morphodx.image.smooth import gaussian_taps, smooth_into
from morphodx.image.volume import Floats, Floats32
from morphodx.registration.sample import IDENTITY, NO_FIELD, sample_into

_NOWHERE = np.zeros((4, 4), np.float32)


def at_points(stack: Floats32, voxels: Floats32 | Floats) -> Floats32:
    """Return (channels, ...) values of a (channels, I, J, K) stack at (3, ...) voxel positions."""
    positions = np.ascontiguousarray(voxels, np.float32).reshape(3, 1, -1, voxels.shape[-1])
    out = np.empty((len(stack), *positions.shape[1:]), np.float32)
    sample_into(stack, _NOWHERE, positions, out)
    return out.reshape(len(stack), *voxels.shape[1:])


def on_grid(
    stack: Floats32,
    shape: tuple[int, ...],
    vox_to_stack_vox: Floats | Floats32 = IDENTITY,
    field: Floats32 = NO_FIELD,
) -> Floats32:
    """Return a stack at `vox_to_stack_vox` @ x + field(x); past its edge, it repeats the edge."""
    out = np.empty((len(stack), *shape), np.float32)
    sample_into(stack, vox_to_stack_vox.astype(np.float32), field, out)
    return out


def smoothed(stack: Floats32, sigma_voxels: float) -> Floats32:
    out = np.empty_like(stack)
    smooth_into(stack, gaussian_taps((sigma_voxels,) * 3, 2.5), out)
    return out


def halved(stack: Floats32) -> Floats32:
    """Return every second voxel, after smoothing. Voxel 0 stays where it is."""
    return np.ascontiguousarray(smoothed(stack, 0.8)[:, ::2, ::2, ::2])
