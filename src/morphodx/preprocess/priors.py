"""What the template says about any head, on the grid that registration works on."""

from dataclasses import dataclass, fields

import numpy as np
from nibabel.affines import from_matvec

from morphodx.atlas import MNI, regions_on, template_on
from morphodx.image.volume import Floats32, Grid
from morphodx.runtime.cache import Arrays, Cache

SPACING_MM = 2.0
# The template's brain and room for the skull. Halving twice keeps the last voxel.
WORK_GRID = Grid((89, 105, 89), from_matvec(SPACING_MM * np.eye(3), (-88, -120, -80)))


@dataclass(frozen=True, eq=False)
class Priors:
    """Maps on `WORK_GRID`. Distances are in mm from a structure's edge, negative inside it."""

    t1: Floats32
    grey: Floats32
    white: Floats32
    from_brain_mm: Floats32
    from_ventricles_mm: Floats32
    from_hippocampus_mm: Floats32


def load_priors(cache: Cache) -> Priors:
    stored = cache.get("priors", _derive)
    return Priors(*(stored[field.name] for field in fields(Priors)))


def _derive() -> Arrays:
    from scipy.ndimage import distance_transform_edt

    fine = Grid(tuple(2 * n - 1 for n in WORK_GRID.shape), WORK_GRID.vox_to_mm / [2, 2, 2, 1])
    template, regions = template_on(WORK_GRID, MNI), regions_on(fine, MNI)

    def named(region):
        return np.isin(regions.index, regions.table.index[regions.table["region"] == region])

    def distance_mm(inside):
        d = np.where(inside, 0.5 - distance_transform_edt(inside), distance_transform_edt(~inside) - 0.5)
        return d[::2, ::2, ::2].astype(np.float32)

    return {
        "t1": template.t1,
        "grey": template.grey,
        "white": template.white,
        "from_brain_mm": distance_mm(regions.index > 0),
        "from_ventricles_mm": distance_mm(named("Lateral Ventricle")),
        "from_hippocampus_mm": distance_mm(named("Hippocampus")),
    }
