"""What the displacement method shows beside its scores. None of it feeds a classifier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.features.pair import Registration
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats, Floats32, Grid


@dataclass(frozen=True, eq=False)
class DisplacementFindings:
    """Volumes lie on `slices.frame.grid`. Patients are the positive class, controls the first."""

    slices: Slices  # the candidates
    threshold_mm: float
    variance_by_slice: Floats  # inter-class variance of every slice across the axis
    is_key: NDArray[np.bool_]  # for each candidate, by the rule applied to the whole cohort
    chosen_share: Floats  # for each candidate, the share of training folds that chose it
    mean_t1: dict[str, Floats32]  # by class, on the common scale
    mean_pair: list[Registration]  # each candidate: controls' mean moving, patients' the reference
    # Maps of the patients and the controls; NaN outside the brain and between the candidates.
    share_past: dict[str, Floats32]  # by class: share of people whose point moves past threshold
    volume_change_percent: Floats32  # patients against controls
    # A row for each region tested, strongest first: region, side, gyrus, brodmann, region_voxels,
    # voxels (the average patient's points past the threshold), patient_share, control_share,
    # p_share, volume_change_percent, direction (smaller, larger, or none shown), p_volume,
    # significant. Both p are family-wise, by permutation.
    regions: pd.DataFrame
    examples: dict[str, list[Registration]]  # by scan, one of each class: the template to it


@dataclass(frozen=True, eq=False)
class PairFindings:
    """The result of `register`, on the reference's grid in RAS order."""

    grid: Grid
    space: str | None  # None if the reference lies in no standard space, so nothing can be named
    registration: Registration  # 3D arrays, or 2D for a single slice
    reference_mm_to_moving_mm: Floats  # the whole rigid step, between the files' RAS coordinates
    threshold_mm: float
    points: NDArray[np.bool_]  # 3D: the foreground voxels that move past the threshold
    regions: pd.DataFrame  # region, side, gyrus, brodmann, voxels, volume_change_percent, direction
