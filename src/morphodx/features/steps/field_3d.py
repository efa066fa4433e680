"""What Zhang and Wang (2015) propose: their displacement field in 3D, and its stress."""

from dataclasses import dataclass

import numpy as np

from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.lattice import lattice_in, smoothed
from morphodx.features.pair import register_arrays
from morphodx.features.plan import Plan
from morphodx.features.tensors import gradient, stress
from morphodx.features.view import view_of
from morphodx.image.volume import Floats32, Volume
from morphodx.runtime.cache import Arrays
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.settings import Choice, Number, Step, setting

_FIELD_FWHM_MM = 8.0  # the level set smooths its field at every step, to about this


@dataclass(frozen=True)
class _Field3D(Step):
    iterations: int | None = setting(None, Number(int, 1, 10_000))

    def field_mm(self, images: ScanImages, name: str) -> Volume:
        """Return `inward`, on the scan's anatomy, or `outward`, on the template's."""
        view = view_of(images.frame)

        def compute() -> Arrays:
            normal, t1 = (view.to_work(view.take(v)) for v in (images.frame.normal_t1, images.t1))
            pair = register_arrays(normal, t1, view.work_grid.spacing_mm, self.iterations)
            fields_mm = {"inward": pair.field_mm, "outward": pair.outward_mm()}
            return {key: each.astype(np.float16) for key, each in fields_mm.items()}

        stored = images.cached(compute, "displacement-3d", self.iterations)[name]
        return Volume(stored.astype(np.float32), view.work_grid)


@dataclass(frozen=True)
class Displacement3D(_Field3D):
    components: str = setting("cartesian", Choice(("cartesian", "polar")))

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        kind.require_t1()
        if view_of(frame).work_grid.shape[0] == 1:
            raise Unavailable("it needs several slices, and each scan is a single one")
        lattice = lattice_in(frame.template.brain, frame, _FIELD_FWHM_MM)
        in_ras_order = np.argsort(view_of(frame).axes)

        def extract(images: ScanImages) -> Floats32:
            field = self.field_mm(images, "inward")
            x, y, z = (lattice.take(Volume(field.data[..., a], field.grid)) for a in in_ras_order)
            if self.components == "cartesian":
                return np.stack([x, y, z])
            level = np.hypot(x, y)
            return np.stack([np.hypot(level, z), np.arctan2(y, x), np.arctan2(z, level)])

        return Plan(extract, 3, lattice.group_sizes, lattice.positions_mm)


@dataclass(frozen=True)
class Stress(_Field3D):
    poisson_ratio: float = setting(0.35, Number(float, 0, 0.49))
    fwhm_mm: float = setting(8.0, Number(float, 0, 30))

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        kind.require_t1()
        lattice = lattice_in(frame.template.brain, frame, self.fwhm_mm)
        components = 3 if view_of(frame).work_grid.shape[0] == 1 else 6

        def extract(images: ScanImages) -> Floats32:
            field = self.field_mm(images, "outward")
            maps = (
                Volume(each, field.grid) for each in stress(gradient(field), self.poisson_ratio)
            )
            # One block, since the components share a unit.
            return np.hstack([lattice.take(smoothed(each, self.fwhm_mm)) for each in maps])[None]

        return Plan(extract, 1, components * lattice.group_sizes)


STEPS = {"displacement-3d": Displacement3D(), "stress": Stress()}
