"""Find out whether a head that cannot be registered lies another way than its header says."""

from itertools import product

import numpy as np

from morphodx.image.resample import resample
from morphodx.image.volume import Floats, Grid, Volume
from morphodx.preprocess.affine import find_affine
from morphodx.preprocess.head import analyse_head
from morphodx.preprocess.priors import SPACING_MM, Priors
from morphodx.preprocess.signs import measure_signs
from morphodx.runtime.errors import ScanError

_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])
# A brain is nearly symmetric, so its sides cannot be told apart.
_NAMES = (("a side", "a side"), ("the back", "the front"), ("the bottom", "the top"))
_PLAUSIBLE_SCALES = (0.65, 1.15)

ANY_WAY = [
    np.array([np.cross(forward, up), forward, up])
    for forward, up in product(_DIRECTIONS, repeat=2)
    if forward @ up == 0
]
# Back to front is the one wrong way in which a brain nearly fits.
BACKWARD = [np.eye(3), np.diag([-1.0, -1.0, 1.0])]


def true_axes(
    scan: Volume, priors: Priors, turns: list[Floats], least_fit: float
) -> tuple[str, str] | None:
    """Return the parts of the head that the header calls up and forward, if they are others."""
    steps = np.maximum(SPACING_MM / scan.grid.spacing_mm, 1)
    shape = tuple(np.ceil(scan.grid.shape / steps).astype(int).tolist())
    head = resample(scan, Grid(shape, scan.grid.vox_to_mm * [*steps, 1]))
    turn = max(turns, key=lambda turn: _affine_fit(_turned(head, turn), priors))
    if turn.trace() == 3:
        return None
    # The affine alone is no proof: it fits the outline of any blob.
    head = _turned(head, turn)
    try:
        if not measure_signs(head, analyse_head(head, priors), priors).fit >= least_fit:
            return None
    except ScanError:
        return None
    return _name(turn[:, 2]), _name(turn[:, 1])


def _turned(head: Volume, turn: Floats) -> Volume:
    vox_to_mm = np.vstack([turn @ head.grid.vox_to_mm[:3], [0, 0, 0, 1]])
    return Volume(head.data, Grid(head.grid.shape, vox_to_mm))


def _affine_fit(head: Volume, priors: Priors) -> float:
    try:
        affine, fit = find_affine(head, priors)
    except ScanError:
        return 0.0
    scales = np.linalg.svdvals(np.nan_to_num(affine[:3, :3]))
    return fit if np.array_equal(scales, scales.clip(*_PLAUSIBLE_SCALES)) else 0.0


def _name(direction: Floats) -> str:
    axis = int(np.abs(direction).argmax())
    return _NAMES[axis][int(direction[axis] > 0)]
