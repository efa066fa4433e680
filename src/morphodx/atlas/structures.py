"""The deep structures of the template, from FreeSurfer's segmentation."""

from collections.abc import Set
from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.atlas.labels import Labels, read_labels
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats32, Grid, Volume, filled_planes

# FreeSurfer's labels, without their side, for structures that Talairach's misplace on the template.
DEEP = {
    "Hippocampus": "Hippocampus",
    "Amygdala": "Amygdala",
    "Thalamus-Proper": "Thalamus",
    "Caudate": "Caudate",
    "Putamen": "Putamen",
    "Pallidum": "Globus Pallidus",
    "Accumbens-area": "Nucleus Accumbens",
    "VentralDC": "Ventral Diencephalon",
    "Lateral-Ventricle": "Lateral Ventricle",
    "Inf-Lat-Vent": "Lateral Ventricle",
    "choroid-plexus": "Lateral Ventricle",
    "3rd-Ventricle": "Third Ventricle",
    "4th-Ventricle": "Fourth Ventricle",
    "Brain-Stem": "Brainstem",
    "CC Posterior": "Corpus Callosum",
    "CC Mid Posterior": "Corpus Callosum",
    "CC Central": "Corpus Callosum",
    "CC Mid Anterior": "Corpus Callosum",
    "CC Anterior": "Corpus Callosum",
}


def unsided_names(labels: Labels) -> dict[int, str]:
    names = labels.names.items()
    return {label: name.removeprefix("Left-").removeprefix("Right-") for label, name in names}


def structure_share(names: Set[str], mni_grid: Grid) -> Floats32:
    """Return how much of each voxel belongs to the named values of `DEEP`, on either side."""
    volume, sigma = read_labels("desikan_killiany").volume, mni_grid.spacing_mm.mean() / 3
    # They fill a small part of the volume, and the blur reaches four sigmas beyond it.
    first, last = _deep_box() + np.array([[-1], [1]]) * int(4 * sigma + 2)
    first = np.maximum(first, 0)
    share = gaussian(_is_named(names)[volume.data[*map(slice, first, last + 1)]], sigma)
    grid = Grid(share.shape, volume.grid.vox_to_mm @ from_matvec(np.eye(3), first))
    return resample(Volume(share, grid), mni_grid).data


def _is_named(names: Set[str]) -> NDArray[np.bool_]:
    """Return, for each label, whether it is one of these structures."""
    by_label = unsided_names(read_labels("desikan_killiany"))
    is_named = np.zeros(max(by_label) + 1, bool)
    is_named[[label for label, name in by_label.items() if DEEP.get(name) in names]] = True
    return is_named


@cache
def _deep_box() -> NDArray[np.intp]:
    """Return the first and last voxel of the box that holds every deep structure."""
    is_deep = _is_named({*DEEP.values()})[read_labels("desikan_killiany").volume.data]
    filled = map(np.flatnonzero, filled_planes(is_deep))
    return np.array([(along[0], along[-1]) for along in filled]).T
