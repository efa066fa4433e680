"""Raw heads, which are preprocessed and then aligned to the template."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from morphodx.atlas import MNI
from morphodx.features.frame import Frame, make_frame, to_common_scale
from morphodx.features.head import HEAD_GRID, step_slices
from morphodx.features.images import Kind
from morphodx.features.kinds import HeadImages
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.process import Processed, aligned_t1, process_scan
from morphodx.preprocess.sources import content_key, source_of
from morphodx.runtime.cache import Arrays, Cache, digest
from morphodx.runtime.errors import ScanError
from morphodx.study.copies import fingerprint
from morphodx.study.scans import Identity, Prepared


@dataclass(frozen=True, eq=False)
class RawHeads:
    cache: Cache
    frame: Frame = field(default_factory=lambda: make_frame(HEAD_GRID, MNI))
    kind = Kind.RAW

    def prepare(self, scan: str) -> Prepared:
        return self.of_processed(process_scan(source_of(scan), self.cache))

    def identify(self, scan: str) -> Identity:
        key = content_key(source := source_of(scan))
        return key, lambda: self.of_processed(process_scan(source, self.cache, key))

    def of_processed(self, processed: Processed) -> Prepared:
        return replace(self._prepared(processed), notes=processed.notes_text)

    def _prepared(self, processed: Processed) -> Prepared:
        verdict, anatomy = processed.verdict, processed.anatomy
        if anatomy is None:
            return Prepared(verdict)
        try:
            key, arrays = aligned_head(processed, anatomy, self.cache)
            scaled_t1 = to_common_scale(arrays.pop("t1").astype(np.float32), self.frame)
        except ScanError as error:
            failure = (
                verdict if processed.failed else replace(verdict, qc="fail", reason=str(error))
            )
            return Prepared(failure, processed.picture)
        ml = anatomy.volumes_ml
        return Prepared(
            verdict,
            processed.picture,
            HeadImages(self.frame, scaled_t1, key, self.cache, anatomy),
            brain_fraction=(ml["gm_ml"] + ml["wm_ml"]) / (ml["icv_ml"] or np.nan),
            volumes_ml=ml,
            fingerprint=arrays.pop("fingerprint"),
            steps=arrays,
            has_skull=bool(anatomy.measures.get("has_skull", True)),
        )


def aligned_head(
    processed: Processed, anatomy: Anatomy, cache: Cache
) -> tuple[str, dict[str, Any]]:
    """Return the key that names the head in the cache, and its arrays there."""
    key = digest("aligned head", processed.key)
    return key, dict(cache.get(key, lambda: _from_voxels(processed, anatomy)))


def _from_voxels(processed: Processed, anatomy: Anatomy) -> Arrays:
    """Return all that needs the scan itself, so that a second run does not read it."""
    # The fit of a scan that failed can lie anywhere, at any scale.
    with np.errstate(all="ignore"):
        t1 = np.nan_to_num(aligned_t1(processed, HEAD_GRID).data).clip(-100, 100)
        steps = step_slices(processed.volume, anatomy)
    voxels = processed.volume.in_ras_order().data
    return {"t1": t1.astype(np.float16), "fingerprint": fingerprint(voxels), **steps}
