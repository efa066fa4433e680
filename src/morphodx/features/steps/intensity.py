"""Features of the aligned T1 itself, on the candidate slices: its voxels, and its texture."""

from dataclasses import dataclass

import numpy as np

from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.plan import Plan
from morphodx.features.slices import OnSlices
from morphodx.features.texture import MEASURES, co_occurrence, texture_measures
from morphodx.image.volume import Floats32
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class Intensities(OnSlices):
    key_fraction: float = setting(0.5, Number(float, 0, 0.99), per_scan=False)

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        slices = self.slices(frame, kind)

        def extract(images: ScanImages) -> Floats32:
            # They choose the key slices, and are the feature too.
            return np.tile(slices.take(images.t1)[slices.brain], (2, 1))

        return Plan(extract, 2, slices.group_sizes, slices.voxels_mm, self.key_fraction)


@dataclass(frozen=True)
class Texture(OnSlices):
    levels: int = setting(16, Number(int, 2, 256))
    distance_voxels: int = setting(1, Number(int, 1, 20))

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        slices = self.slices(frame, kind)

        def extract(images: ScanImages) -> Floats32:
            matrices = (
                co_occurrence(image, mask, self.levels, self.distance_voxels)
                for image, mask in zip(slices.take(images.t1), slices.brain, strict=True)
            )
            return np.hstack([*map(texture_measures, matrices)], dtype=np.float32)[None]

        return Plan(extract, 1, np.array([len(MEASURES) * len(slices.indices)], np.intp))


STEPS = {"t1": Intensities(), "texture": Texture()}
