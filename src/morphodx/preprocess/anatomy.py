"""What is found in one head."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32, Grid

TISSUES = ("GM", "WM", "CSF")
VOLUMES = (
    *("icv_ml", "gm_ml", "wm_ml", "csf_ml"),
    *("hippocampus_left_ml", "hippocampus_right_ml", "ventricles_ml"),
)
NO_BRAIN = "no brain was found in it. Give a T1 image of a whole head"


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Compact enough to cache. The aligned head is the scan on `WORK_GRID`, through the affine."""

    grid: Grid  # the scan's own
    template_mm_to_scan_mm: Floats  # the affine
    field: Floats32  # (3, *WORK_GRID.shape), in its voxels: template(x + field(x)) ≈ aligned(x)
    gain: Floats32  # on WORK_GRID, for the aligned head: white matter is 1 in scan / gain
    box: tuple[slice, ...]  # the part of the scan that holds the skull
    # (3, *box), as `TISSUES`, in 255ths of a voxel. They sum to 255 inside the skull, 0 outside.
    tissues: NDArray[np.uint8]
    volumes_ml: dict[str, float]  # by `VOLUMES`
    measures: dict[str, float]  # what quality control judges by
