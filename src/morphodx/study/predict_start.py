"""The long part of scoring a raw head, which needs neither the model's weights nor pandas."""

from pathlib import Path

# Else the first kernel imports it, and with it SciPy, while the other thread is importing SciPy.
import numba.np.arraymath  # noqa: F401

from morphodx.preprocess.process import process_scan
from morphodx.preprocess.sources import source_of
from morphodx.runtime.arguments import Location
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import one_blas_thread
from morphodx.study.model_file import RAW_T1, read_bytes, unpack
from morphodx.study.raw import aligned_head


@one_blas_thread()
def analyse_ahead(model: Path, scan: Location, cache: Cache) -> None:
    """Put a scan's analysis in the cache, if the model takes raw heads."""
    document, _ = unpack(read_bytes(model))
    if document["input"]["kind"] == RAW_T1:
        processed = process_scan(source_of(scan), cache)
        if processed.anatomy:
            aligned_head(processed, processed.anatomy, cache)
