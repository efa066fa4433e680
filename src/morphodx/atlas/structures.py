"""The deep structures of the template, from FreeSurfer's segmentation."""

from collections.abc import Set

import numpy as np

from morphodx.atlas.labels import Labels, read_labels
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats32, Grid, Volume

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
    labels = read_labels("desikan_killiany")
    wanted = np.zeros(max(labels.names) + 1, np.float32)
    for label, name in unsided_names(labels).items():
        wanted[label] = DEEP.get(name) in names
    share = gaussian(wanted[labels.volume.data], mni_grid.spacing_mm.mean() / 3)
    return resample(Volume(share, labels.volume.grid), mni_grid).data
