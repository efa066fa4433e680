"""Where the groups' grey matter differs. None of it feeds a classifier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.cohort.covariates import CovariateNames
from morphodx.features.frame import Frame
from morphodx.image.volume import Floats32
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.settings import Choice, Number, Step, setting


@dataclass(frozen=True)
class VoxelTest(Step):
    """A two-sided test at each voxel of smoothed grey matter."""

    # Patients vary more than controls and are often fewer, which misleads Student's t.
    test: str = setting("welch", Choice(("student", "welch")), per_scan=False)
    covariates: tuple[str, ...] = setting((), CovariateNames(), per_scan=False)
    correction: str = setting("fdr", Choice(("fdr", "fwe", "none")), per_scan=False)
    alpha: float = setting(0.05, Number(float, 1e-12, 0.5), per_scan=False)
    min_cluster_mm3: float = setting(100.0, Number(float, 0, 1_000_000), per_scan=False)
    permutations: int = setting(1000, Number(int, 20, 100_000), per_scan=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.correction == "fwe" and self.alpha < 1 / (self.permutations + 1):
            raise MorphodxError(
                f"With {self.permutations} permutations no family-wise p can reach an alpha of "
                f"{self.alpha}. Raise permutations or alpha."
            )


@dataclass(frozen=True, eq=False)
class Contrast:
    """One class minus the controls, so a negative t means less grey matter than they have.

    Volumes lie on the frame's grid and are finite: outside the mask t is 0 and p is 1.
    """

    patient: str
    control: str
    t: Floats32
    p_fdr: Floats32
    p_fwe: Floats32
    thresholded: Floats32  # t where it passes the correction and the cluster extent, else 0

    @property
    def name(self) -> str:
        return f"{self.patient} vs {self.control}"

    def voxels_by_slice(self) -> pd.DataFrame:
        """Count significant voxels, `smaller` and `larger`, in each axial slice."""
        signs = {"smaller": self.thresholded < 0, "larger": self.thresholded > 0}
        return pd.DataFrame({name: voxels.sum(axis=(0, 1)) for name, voxels in signs.items()})


@dataclass(frozen=True, eq=False)
class GreyMatterFindings:
    """Each person counts once, by their first scan. Tables without rows keep their columns."""

    frame: Frame  # the grid, its space and the template
    step: VoxelTest
    mask: NDArray[np.bool_]  # the voxels tested
    people: dict[str, int]  # by class
    mean: dict[str, Floats32]  # smoothed grey matter by class; 0 outside the mask
    # The patients first, then any other class of two people or more. Each is corrected alone.
    contrasts: tuple[Contrast, ...]
    # A row for each connected set of significant voxels of one sign; by contrast, largest first:
    #   contrast        a `Contrast.name`
    #   cluster         its number in the contrast, from 1
    #   direction       smaller or larger: grey matter, against the controls
    #   voxels, volume_mm3
    #   peak_t          signed
    #   peak_p, peak_p_fdr, peak_p_fwe     the first is uncorrected
    #   peak_x, peak_y, peak_z, space      mm, and the name of their space
    #   peak_region, peak_side             n/a outside the atlas
    #   regions         the names that it covers, the most telling first, with "; " between
    clusters: pd.DataFrame
    # A row for each region in the mask; by contrast, significant and strongest first:
    #   contrast, region, side, gyrus, brodmann
    #   region_voxels   those tested
    #   voxels          those significant
    #   volume_change_percent    of the whole region's grey matter, adjusted for any covariates
    #   direction       smaller or larger; mixed if most significant voxels go against the
    #                   region's change; none shown if none is significant
    #   peak_t, peak_p_fdr, peak_p_fwe     at its strongest voxel; if any are significant,
    #                   among those of the commoner sign
    #   significant     whether any voxel is
    regions: pd.DataFrame

    @property
    def main(self) -> Contrast:
        """The patients against the controls."""
        return self.contrasts[0]

    def images(self) -> dict[str, Floats32]:
        """Return the maps by file stem. Contrasts are numbered, as class names are users' text."""
        images = {"grey_mean_controls": self.mean[self.main.control]}
        for number, contrast in enumerate(self.contrasts, start=1):
            suffix = f"_contrast{number}" if number > 1 else ""
            images |= {
                f"grey_mean_patients{suffix}": self.mean[contrast.patient],
                f"grey_t{suffix}": contrast.t,
                f"grey_t_thresholded{suffix}": contrast.thresholded,
                f"grey_p_fdr{suffix}": contrast.p_fdr,
                f"grey_p_fwe{suffix}": contrast.p_fwe,
            }
        return images
