"""The per-scan work of a study. It sees one scan and no label."""

from dataclasses import dataclass

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, template_fit
from morphodx.features.displacement import displacement_features
from morphodx.features.frame import to_common_scale
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats32
from morphodx.runtime.cache import Arrays, Cache, digest
from morphodx.runtime.errors import ScanError
from morphodx.study.survey import read_standard


@dataclass(frozen=True, eq=False)
class Measured:
    template_fit: float
    failure: str | None  # why the scan cannot be used; it then has no fields
    scaled_t1: Floats32
    fields: Arrays


def measure_scan(
    scan: str, content_key: str, slices: Slices, iterations: int | None, cache: Cache
) -> Measured:
    frame = slices.frame
    t1 = read_standard(scan).data
    fit = template_fit(t1, frame.template)
    try:
        scaled_t1 = to_common_scale(t1, frame)
    except ScanError as error:
        return Measured(fit, str(error), np.zeros_like(t1), {})
    if fit < MIN_TEMPLATE_FIT:
        failure = (
            f"it fits the template by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. Check that it "
            f"is a T1 image, aligned to {frame.space.name} space like the others"
        )
        return Measured(fit, failure, scaled_t1, {})
    place = (frame.grid.vox_to_mm, frame.space.name, slices.axis, slices.indices)
    fields = cache.get(
        digest("displacement", content_key, *place, iterations),
        lambda: displacement_features(scaled_t1, slices, iterations),
    )
    return Measured(fit, None, scaled_t1, fields)
