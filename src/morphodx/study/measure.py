"""The per-scan work of a study. It sees one scan and no label."""

from dataclasses import dataclass

from morphodx.features.displacement import displacement_features
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats32
from morphodx.runtime.cache import Arrays, Cache, digest


@dataclass(frozen=True, eq=False)
class Measured:
    scaled_t1: Floats32
    fields: Arrays


def measure_scan(
    scaled_t1: Floats32, content_key: str, slices: Slices, iterations: int | None, cache: Cache
) -> Measured:
    frame = slices.frame
    place = (frame.grid.vox_to_mm, frame.space.name, slices.axis, slices.indices)
    fields = cache.get(
        digest("displacement", content_key, *place, iterations),
        lambda: displacement_features(scaled_t1, slices, iterations),
    )
    return Measured(scaled_t1, fields)
