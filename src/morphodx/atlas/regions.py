"""Names for the voxels of a grid: Talairach gyri, deep structures and Brodmann areas."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from morphodx.atlas.labels import read_labels
from morphodx.atlas.spaces import MNI, TALAIRACH, Space
from morphodx.atlas.structures import DEEP, unsided_names
from morphodx.atlas.template import brain_on, map_on
from morphodx.image.volume import Floats, Grid

if TYPE_CHECKING:
    import pandas as pd

# How far the Talairach Daemon looks for grey matter.
GREY_REACH_MM = 5
# The Talairach volumes stop short of the template's vertex and lower cerebellum.
_RIM_REACH_MM = 15
# The template's CSF this near a ventricle belongs to it.
_SPILL_MM = 3
_CSF_BELOW = 0.55  # in the template's T1, where grey matter is 0.65
# An area is listed when it is nearest to this share of the voxels.
_MIN_AREA_SHARE = 0.05

_GAPS = {"", "CSF", "Left-vessel", "Right-vessel", "WM-hypointensities"}
_NOT_GYRI = {"Sub-Gyral", "Extra-Nuclear", "Lentiform Nucleus", "Claustrum", *DEEP.values()}
_NOT_GREY = {"Corpus Callosum", "Anterior Commissure", "Optic Tract"}
_MIDLINE = {"Third Ventricle", "Fourth Ventricle", "Brainstem", "Corpus Callosum", "Nodule"}
_SIDES = ("left", "right", "midline")


@dataclass(frozen=True, eq=False)
class Regions:
    """`index` numbers the grid's voxels, 0 for none. `table` has a row for each number.

    Its columns are `region`, `side` (left, right or midline) and `gyrus`, the Talairach label of
    that level that covers most of the region. A pair of region and side occurs once.
    """

    index: NDArray[np.int16]
    table: "pd.DataFrame"
    vox_to_talairach_mm: Floats

    @property
    def is_ventricle(self) -> NDArray[np.bool_]:
        """For each number of `index`, 0 included."""
        return np.array([False, *self.table["region"].str.endswith("Ventricle")])

    def brodmann_of(self, mask_or_voxels: NDArray[Any]) -> str:
        """Return the Brodmann areas of a boolean mask or (n, 3) voxel indices, commonest first.

        Each voxel counts for its nearest grey matter within 5 mm, which may be a nucleus and so
        no area. The text is like `35, 28`, or `n/a`.
        """
        voxels = np.asarray(mask_or_voxels)
        voxels = np.argwhere(voxels) if voxels.dtype == bool else voxels.reshape(-1, 3)
        cells = read_labels("talairach_ba")
        points_mm = apply_affine(self.vox_to_talairach_mm, voxels)
        counts = np.bincount(cells.at(points_mm, reach_mm=GREY_REACH_MM, skip=_NOT_GREY))
        areas = [
            cells.names[label].removeprefix("Brodmann area ")
            for label in np.argsort(-counts, kind="stable")
            if cells.names[label].startswith("Brodmann")
            and counts[label] >= _MIN_AREA_SHARE * len(voxels)
        ]
        return ", ".join(areas) or "n/a"


def regions_on(grid: Grid, space: Space) -> Regions:
    """Return the regions of the template's brain on a grid whose millimetres are `space`'s."""
    import pandas as pd  # here, so that preprocessing starts without it

    brain = brain_on(grid, space)
    mni_mm = apply_affine(space.to(MNI) @ grid.vox_to_mm, np.argwhere(brain))
    talairach_mm = apply_affine(MNI.to(TALAIRACH), mni_mm)
    in_csf = map_on("t1", grid, space)[brain] < _CSF_BELOW
    names, name_of_point = _name_points(mni_mm, talairach_mm, in_csf)

    in_midline = np.array([name in _MIDLINE or name.endswith("Vermis") for name in names])
    side = np.where(in_midline[name_of_point], 2, mni_mm[:, 0] >= 0)
    code = np.where(name_of_point > 0, name_of_point * len(_SIDES) + side, 0)
    codes = np.flatnonzero(np.bincount(code)[1:]) + 1
    number = np.searchsorted(codes, code, side="right")
    index = np.zeros(grid.shape, np.int16)
    index[brain] = number

    gyri = read_labels("talairach_gyrus")
    cover = np.zeros((len(codes) + 1, len(gyri.names)), int)
    np.add.at(cover, (number, gyri.at(talairach_mm)), 1)
    regions = [names[each // len(_SIDES)] for each in codes]
    table = pd.DataFrame(
        {
            "region": regions,
            "side": [_SIDES[each % len(_SIDES)] for each in codes],
            "gyrus": [
                region if region in gyri.names.values() else gyri.names[row.argmax()] or "n/a"
                for region, row in zip(regions, cover[1:], strict=True)
            ],
        },
        index=pd.RangeIndex(1, len(codes) + 1),
    )
    return Regions(index, table, space.to(TALAIRACH) @ grid.vox_to_mm)


def _name_points(
    mni_mm: Floats, talairach_mm: Floats, in_csf: NDArray[np.bool_]
) -> tuple[list[str], NDArray[np.intp]]:
    """Return the sorted names, of which the first is empty, and each point's place among them."""
    structures, gyri, cells = map(
        read_labels, ("desikan_killiany", "talairach_gyrus", "talairach_ba")
    )
    names = sorted({"Deep White Matter", *DEEP.values(), *gyri.names.values()})
    unsided = unsided_names(structures)
    from_structure = np.zeros(max(unsided) + 1, np.intp)
    from_structure[list(unsided)] = [names.index(DEEP.get(name, "")) for name in unsided.values()]
    from_gyrus = np.array([names.index(name) for name in gyri.names.values()])

    structure = _structures_at(mni_mm, in_csf)
    found = from_structure[structure]
    white = np.isin(structure, [n for n, name in unsided.items() if name.startswith("Cerebral-W")])
    callosal = cells.at(talairach_mm) == list(cells.names.values()).index("Corpus Callosum")
    found[white & callosal] = names.index("Corpus Callosum")
    for among, reach_mm in ((white, GREY_REACH_MM), (~white, _RIM_REACH_MM)):
        todo = among & (found == 0)
        found[todo] = from_gyrus[gyri.at(talairach_mm[todo], reach_mm=reach_mm, skip=_NOT_GYRI)]
    found[white & (found == 0)] = names.index("Deep White Matter")
    return names, found


def _structures_at(mni_mm: Floats, in_csf: NDArray[np.bool_]) -> NDArray[np.uint16]:
    """Return FreeSurfer's labels, which were drawn on another average brain, fitted to this one."""
    structures = read_labels("desikan_killiany")
    names = set(structures.names.values())
    found = structures.at(mni_mm, skip=_GAPS)
    # Gaps go to a neighbour, but the cisterns must not swell the small medial temporal nuclei.
    small = {name for name in names if name.endswith(("Hippocampus", "Amygdala"))}
    gap = found == 0
    found[gap] = structures.at(mni_mm[gap], reach_mm=GREY_REACH_MM, skip=_GAPS | small)
    solid = {name for name in names if not name.endswith(("Ventricle", "Vent"))}
    ventricle = structures.at(mni_mm[in_csf], reach_mm=_SPILL_MM, skip=solid)
    found[in_csf] = np.where(ventricle, ventricle, found[in_csf])
    return found
