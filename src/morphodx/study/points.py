"""Where the groups' displacement fields differ: mean brains, and points past a threshold."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphodx.cohort import Cohort
from morphodx.cohort.covariates import CovariateNames
from morphodx.evaluation import Outcome
from morphodx.features.displacement import register_slices
from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.pair import Registration
from morphodx.features.steps.displacement import Displacement
from morphodx.image.volume import Floats, Floats32
from morphodx.runtime.defaults import THRESHOLD_MM
from morphodx.runtime.settings import Number, Step, setting
from morphodx.runtime.workers import Workers
from morphodx.study.findings import DisplacementFindings
from morphodx.study.nuisance import covariates_of
from morphodx.study.regions import SliceRegions


@dataclass(frozen=True)
class Points(Step):
    threshold_mm: float = setting(THRESHOLD_MM, Number(float, 0.1, 50))
    # Noise control for a low threshold: a smaller patch of points in a slice does not count.
    min_area_mm2: float = setting(0.0, Number(float, 0, 10_000))
    # Of the test of regions.
    permutations: int = setting(5000, Number(int, 100, 1_000_000), per_scan=False)
    covariates: tuple[str, ...] = setting((), CovariateNames(), per_scan=False)

    def is_past(self, length_mm: Floats32, pixel_mm2: float) -> NDArray[np.bool_]:
        """Return the points of (slices, rows, columns) that count."""
        is_past = length_mm > self.threshold_mm
        if self.min_area_mm2:
            from scipy.ndimage import label

            in_plane = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])
            patches, _ = label(is_past, in_plane)
            is_past &= (np.bincount(patches.ravel()) * pixel_mm2 >= self.min_area_mm2)[patches]
        return is_past


class Measured(NamedTuple):
    t1: Floats32
    is_past: NDArray[np.bool_]
    size_ratio: Floats32
    by_region: Floats


class PointsFinder(ExitStack):
    """Running sums by class. A person counts once, by their first scan."""

    def __init__(
        self, step: Points, feature: Displacement, frame: Frame, kind: Kind, folder: Path
    ) -> None:
        super().__init__()
        self._step, self._feature, self._slices = step, feature, feature.slices(frame, kind)
        self._regions = SliceRegions(self._slices)
        self._seen: defaultdict[str, set[str]] = defaultdict(set)
        self._people: Counter[str] = Counter()
        voxels = int(self._slices.brain.sum())
        self._t1: dict[str, Floats32] = defaultdict(lambda: np.zeros(frame.grid.shape, np.float32))
        self._past: dict[str, Floats] = defaultdict(lambda: np.zeros(voxels))
        self._size: dict[str, Floats] = defaultdict(lambda: np.zeros(voxels))
        self._by_region: dict[str, dict[str, Floats]] = defaultdict(dict)  # by class and scan
        self._examples: dict[str, list[Registration]] = {}

    def measure(self, images: ScanImages) -> Measured:
        slices, fields = self._slices, self._feature.fields(images, self._slices)
        length_mm = np.zeros(slices.brain.shape, np.float32)
        length_mm[slices.brain] = fields["length_mm"]
        is_past = self._step.is_past(length_mm, float(slices.spacing_mm.prod()))[slices.brain]
        by_region = self._regions.measure(is_past, fields["size_ratio"], fields["t1"])
        return Measured(images.t1, is_past, fields["size_ratio"], by_region)

    def add(self, person: str, label: str, scan: str, measured: Measured) -> None:
        labels = self._seen[person]
        if label in labels:
            return
        # Someone whose label changes is in both mean brains, but the test needs independent rows.
        if not labels:
            self._by_region[label][scan] = measured.by_region
        if not self._people[label]:
            self._examples[scan] = self._register(self._slices.frame.normal_t1, measured.t1)
        labels.add(label)
        self._people[label] += 1
        self._t1[label] += measured.t1
        self._past[label] += measured.is_past
        self._size[label] += measured.size_ratio

    def findings(
        self, cohort: Cohort, outcomes: Mapping[str, Outcome], seed: int, workers: Workers
    ) -> DisplacementFindings:
        """`outcomes` are those of the pipelines that start from the same feature."""
        slices, people = self._slices, self._people
        control, patient = cohort.control, cohort.patient
        mean_t1 = {name: self._t1[name] / np.float32(people[name]) for name in cohort.classes}
        means = np.moveaxis(np.stack(list(mean_t1.values())), 1 + slices.axis, 0)
        # This equals the sum of ‖μ₁ − μ₀‖² over all pairs of classes, as the folds have it.
        variance = len(mean_t1) ** 2 * means.var(axis=1).sum(axis=(1, 2), dtype=np.float64)
        of_candidates = variance[slices.indices]
        patient_size, control_size = (
            np.maximum(self._size[name] / people[name], 0.01) for name in (patient, control)
        )
        chosen = next((each.choices.get("slice", {}) for each in outcomes.values()), {})
        patients, controls = self._by_region[patient], self._by_region[control]
        covariates = covariates_of(cohort, self._step.covariates).loc[[*patients, *controls]]
        return DisplacementFindings(
            slices=slices,
            threshold_mm=self._step.threshold_mm,
            variance_by_slice=variance,
            is_key=of_candidates >= self._feature.key_fraction * of_candidates.max(),
            chosen_share=np.array([chosen.get(n, 0.0) for n in range(len(slices.indices))]),
            mean_t1=mean_t1,
            mean_pair=self._register(mean_t1[control], mean_t1[patient]),
            share_past={n: slices.to_volume(self._past[n] / people[n]) for n in (control, patient)},
            volume_change_percent=slices.to_volume(100 * (patient_size / control_size - 1)),
            regions=self._regions.compare(
                np.array([*patients.values()]),
                np.array([*controls.values()]),
                covariates.to_numpy(),
                self._step.permutations,
                seed,
            ),
            examples=self._examples,
        )

    def _register(self, moving: Floats32, reference: Floats32) -> list[Registration]:
        return register_slices(moving, reference, self._slices, self._feature.iterations)
