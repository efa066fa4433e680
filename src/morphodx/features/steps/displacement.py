"""The feature of Zhang and Wang (2015): the field from the template on each key slice."""

from dataclasses import dataclass

import numpy as np

from morphodx.features.displacement import displacement_features, to_polar
from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.plan import Plan
from morphodx.features.slices import OnSlices, Slices
from morphodx.image.volume import Floats32
from morphodx.runtime.cache import Arrays
from morphodx.runtime.settings import Choice, Number, setting


@dataclass(frozen=True)
class Displacement(OnSlices):
    key_fraction: float = setting(0.5, Number(float, 0, 0.99), per_scan=False)
    iterations: int | None = setting(None, Number(int, 1, 10_000))
    components: str = setting("polar", Choice(("polar", "cartesian")))

    def fields(self, images: ScanImages, slices: Slices) -> Arrays:
        return images.cached(
            lambda: displacement_features(images.t1, slices, self.iterations),
            *("displacement", slices.axis, slices.indices, self.iterations),
        )

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        slices = self.slices(frame, kind)

        def extract(images: ScanImages) -> Floats32:
            field_mm = self.fields(images, slices)["field_mm"]
            components = to_polar(field_mm) if self.components == "polar" else field_mm
            return np.vstack([slices.take(images.t1)[slices.brain], components])

        return Plan(extract, 3, slices.group_sizes, key_fraction=self.key_fraction)


STEPS = {"displacement": Displacement()}
