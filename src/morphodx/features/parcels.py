"""FreeSurfer's regions on a lattice, with left and right as one."""

from collections.abc import Iterable

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from morphodx.atlas.labels import read_labels
from morphodx.features.frame import Frame
from morphodx.features.lattice import Lattice, lattice_in

# Where Alzheimer's disease begins (docs/methods.md). The margin takes in the temporal horn.
MEDIAL_TEMPORAL = ("Hippocampus", "Amygdala", "entorhinal", "parahippocampal")

_NUCLEI = {"Thalamus-Proper", "Caudate", "Putamen", "Cerebellum-Cortex"}
_MARGIN_MM = 4  # the labels were drawn on another average brain, and a warp errs by as much
_BOX_MM = (np.array([0, -55, -55]), np.array([48, 15, 12]))  # holds either side, in MNI space
_LEAST_VOXELS = 10  # a sliver at the edge of the field of view gives a volume that is mostly noise

Parcels = dict[str, NDArray[np.intp]]


def medial_temporal(frame: Frame, fwhm_mm: float) -> tuple[Lattice, Parcels]:
    """Return the medial temporal lobes with a margin, and each region's places on that lattice."""
    whole = lattice_in(frame.reach, frame, fwhm_mm)
    mni_mm = apply_affine(frame.space.mm_to_mni_mm, whole.positions_mm)
    folded_mm = np.column_stack([np.abs(mni_mm[:, 0]), mni_mm[:, 1:]])
    near = np.flatnonzero(((_BOX_MM[0] <= folded_mm) & (folded_mm <= _BOX_MM[1])).all(axis=1))
    names = _nearest(mni_mm[near], MEDIAL_TEMPORAL)
    inside = names != ""
    mask = np.zeros_like(whole.mask)
    if inside.sum() >= _LEAST_VOXELS:
        mask.flat[np.flatnonzero(whole.mask)[near[inside]]] = True
        return Lattice(whole.grid, mask), _places(names[inside])
    return Lattice(whole.grid, mask), {}


def grey_regions(lattice: Lattice, frame: Frame) -> Parcels:
    """Return the places on a lattice of each region of the cortex, and each large nucleus."""
    names = read_labels("desikan_killiany").names.values()
    cortex = {_unsided(name) for name in names if name.startswith("ctx")} - {"unknown"}
    mni_mm = apply_affine(frame.space.mm_to_mni_mm, lattice.positions_mm)
    return _places(_nearest(mni_mm, {*cortex, *_NUCLEI, "Hippocampus", "Amygdala"}))


def _nearest(mni_mm: NDArray[np.float64], wanted: Iterable[str]) -> NDArray[np.str_]:
    labels, wanted = read_labels("desikan_killiany"), set(wanted)
    skip = {name for name in labels.names.values() if _unsided(name) not in wanted}
    found, place = np.unique(labels.at(mni_mm, reach_mm=_MARGIN_MM, skip=skip), return_inverse=True)
    return np.array([_unsided(labels.names[label]) for label in found], np.str_)[place]


def _places(names: NDArray[np.str_]) -> Parcels:
    places = {str(name): np.flatnonzero(names == name) for name in np.unique(names) if name}
    return {name: each for name, each in places.items() if len(each) >= _LEAST_VOXELS}


def _unsided(name: str) -> str:
    for side in ("Left-", "Right-", "ctx-lh-", "ctx-rh-"):
        name = name.removeprefix(side)
    return name
