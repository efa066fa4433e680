"""Describe the groups as their scans stream past: mean brains, and where their fields differ."""

from collections import Counter

import numpy as np

from morphodx.cohort import Cohort
from morphodx.features.displacement import register_slices
from morphodx.features.pair import Registration
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats, Floats32
from morphodx.study.findings import DisplacementFindings
from morphodx.study.measure import Measured
from morphodx.study.regions import SliceRegions
from morphodx.study.settings import Settings


class GroupDescription:
    """Running sums by class. A person counts once, by their first scan."""

    def __init__(self, slices: Slices, cohort: Cohort, settings: Settings) -> None:
        self._slices, self._cohort, self._settings = slices, cohort, settings
        classes = cohort.classes
        self._regions = SliceRegions(slices)
        self._seen: dict[str, set[str]] = {}
        self._people: Counter[str] = Counter()
        voxels = int(slices.brain.sum())
        self._t1 = {name: np.zeros(slices.frame.grid.shape, np.float32) for name in classes}
        self._past = {name: np.zeros(voxels) for name in classes}
        self._size = {name: np.zeros(voxels) for name in classes}
        self._by_region: dict[str, list[Floats]] = {name: [] for name in classes}
        self._examples: dict[str, list[Registration]] = {}

    def add(self, person: str, label: str, scan: str, measured: Measured) -> None:
        labels = self._seen.setdefault(person, set())
        if label in labels:
            return
        is_past = measured.fields["length_mm"] > self._settings.displacement.threshold_mm
        size_ratio = measured.fields["size_ratio"]
        # Someone whose label changes is in both mean brains, but the test needs independent rows.
        if not labels:
            by_region = self._regions.measure(is_past, size_ratio, measured.fields["t1"])
            self._by_region[label].append(by_region)
        if not self._people[label]:
            self._examples[scan] = self._register(self._slices.frame.normal_t1, measured.scaled_t1)
        labels.add(label)
        self._people[label] += 1
        self._t1[label] += measured.scaled_t1
        self._past[label] += is_past
        self._size[label] += size_ratio

    def findings(self, chosen_share: Floats) -> DisplacementFindings:
        slices, settings, people = self._slices, self._settings, self._people
        control, patient = self._cohort.control, self._cohort.patient
        mean_t1 = {name: total / np.float32(people[name]) for name, total in self._t1.items()}
        means = np.moveaxis(np.stack(list(mean_t1.values())), 1 + slices.axis, 0)
        variance = len(mean_t1) ** 2 * means.var(axis=1).sum(axis=(1, 2), dtype=np.float64)
        of_candidates = variance[slices.indices]
        patient_size, control_size = (
            np.maximum(self._size[name] / people[name], 0.01) for name in (patient, control)
        )
        return DisplacementFindings(
            slices=slices,
            threshold_mm=settings.displacement.threshold_mm,
            variance_by_slice=variance,
            is_key=of_candidates >= settings.displacement.key_fraction * of_candidates.max(),
            chosen_share=chosen_share,
            mean_t1=mean_t1,
            mean_pair=self._register(mean_t1[control], mean_t1[patient]),
            share_past={n: slices.to_volume(self._past[n] / people[n]) for n in (control, patient)},
            volume_change_percent=slices.to_volume(100 * (patient_size / control_size - 1)),
            regions=self._regions.compare(
                np.array(self._by_region[patient]),
                np.array(self._by_region[control]),
                settings.region_permutations,
                settings.seed,
            ),
            examples=self._examples,
        )

    def _register(self, moving: Floats32, reference: Floats32) -> list[Registration]:
        iterations = self._settings.displacement.iterations
        return register_slices(moving, reference, self._slices, iterations)
