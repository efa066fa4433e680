"""Maps of the warp from the template: the trace of its Jacobian matrix, and its anisotropy."""

from collections.abc import Callable
from dataclasses import dataclass

from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.lattice import lattice_in, smoothed
from morphodx.features.plan import Plan
from morphodx.features.tensors import geodesic_anisotropy, gradient, jacobian_trace
from morphodx.image.volume import Floats32, Volume
from morphodx.runtime.settings import Number, Step, setting


@dataclass(frozen=True)
class Deformation(Step):
    measure: Callable[[Floats32], Floats32]
    fwhm_mm: float = setting(8.0, Number(float, 0, 30))

    def plan(self, frame: Frame, kind: Kind) -> Plan:
        kind.require_t1()
        lattice = lattice_in(frame.template.brain, frame, self.fwhm_mm)

        def extract(images: ScanImages) -> Floats32:
            warp_mm = images.warp_mm
            slopes = images.once("warp gradient", lambda: gradient(warp_mm))
            values = Volume(self.measure(slopes), warp_mm.grid)
            return lattice.take(smoothed(values, self.fwhm_mm))[None]

        return Plan(extract, 1, lattice.group_sizes, lattice.positions_mm)


STEPS = {
    "jacobian-trace": Deformation(jacobian_trace),
    "anisotropy": Deformation(geodesic_anisotropy),
}
