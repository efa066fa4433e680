"""Scans that share one grid in a standard space, and stay on it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, recognise_space, standard_grid, template_fit
from morphodx.features.frame import Frame, brain_fraction, to_common_scale
from morphodx.features.images import Kind
from morphodx.features.kinds import AlignedImages
from morphodx.image.background import with_dark_background
from morphodx.image.files import files_of, read_volume, unreadable_as_scan_error
from morphodx.image.header import read_header
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.quality import Verdict
from morphodx.runtime.cache import Cache, checksum, digest
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.workers import Workers
from morphodx.study.blank_planes import frame_of, judge_on_frame
from morphodx.study.contents import Glance
from morphodx.study.copies import fingerprint, refuse_copies
from morphodx.study.scans import Identity, Prepared, Scans

# The cache keeps one sum for this many scans: a changed scan costs the reading of as many.
_BATCH = 10


@dataclass(frozen=True, eq=False)
class AlignedScans:
    frame: Frame
    content_keys: dict[str, str]  # by scan
    cache: Cache
    kind = Kind.ALIGNED

    def prepare(self, scan: str) -> Prepared:
        return prepare_t1(read_standard(scan).data, self.content_keys[scan], self.frame, self.cache)

    def identify(self, scan: str) -> Identity:
        key = self.content_keys[scan]
        return key, partial(prepare_unchanged, self, scan, key)


def prepare_unchanged(scans: Scans, scan: str, content_key: str) -> Prepared:
    """Its hash was taken before the long work, and must not come to name other voxels."""
    with suppress(ScanError):
        prepared = scans.prepare(scan)
        if file_key(scan) == content_key:
            return prepared
    raise MorphodxError(f"{scan} was changed or moved during the run. Start the run again.")


def prepare_t1(t1: Floats32, content_key: str, frame: Frame, cache: Cache) -> Prepared:
    """Scale and judge a T1 image that lies on the frame."""
    fit = template_fit(t1, frame.template)
    try:
        scaled_t1 = to_common_scale(t1, frame)
    except ScanError as error:
        return Prepared(Verdict("fail", str(error), fit))
    misfit = (
        f"it fits the template by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. Check that it "
        f"is a T1 image, aligned to {frame.space.name} space like the others"
    )
    return Prepared(
        judge_on_frame(t1, frame, fit, misfit),
        images=AlignedImages(frame, scaled_t1, content_key, cache, t1),
        brain_fraction=brain_fraction(scaled_t1, frame),
        steps={"as_read": with_mean_one(t1).clip(-1000, 1000).astype(np.float16)},
        fingerprint=fingerprint(t1),
    )


@dataclass(frozen=True, eq=False)
class OneGrid:
    """What one reading of every scan has shown."""

    mean: Volume
    content_keys: dict[str, str]  # by scan, as the next
    glances: dict[str, Glance]


def read_standard(scan: str | Path) -> Volume:
    volume = read_volume(Path(scan))
    return Volume(with_dark_background(volume.data), standard_grid(volume.grid)).in_ras_order()


def with_mean_one(data: Floats32) -> Floats32:
    return data / np.float32(np.abs(data).mean() or 1)


def file_key(scan: str) -> str:
    """Return a hash of all that `read_standard` depends on; "" if it could not read the scan."""
    path = Path(scan)
    if not IMAGE_SUFFIX.search(path.name) or not path.is_file():
        return ""
    try:
        with unreadable_as_scan_error():
            grid = read_header(path).grid
            return digest(grid.vox_to_mm, *map(checksum, files_of(path)))
    except ScanError:
        return ""


class _Seen(NamedTuple):
    key: str
    grid: Grid
    glance: Glance
    fingerprint: Floats


class _Batch(NamedTuple):
    scans: list[_Seen]
    total: Floats32  # of those that have the first one's shape


def _read_batch(cache: Cache, places: Mapping[str, str]) -> _Batch:
    keys = [file_key(scan) for scan in places]

    def read() -> _Batch:
        seen: list[_Seen] = []
        for (scan, place), key in zip(places.items(), keys, strict=True):
            try:
                volume = read_standard(scan)
            except ScanError as error:
                raise MorphodxError(f"Cannot read {place}: {error}.") from error
            if not seen:
                total = np.zeros_like(volume.data)
            if volume.data.shape == total.shape:
                total += with_mean_one(volume.data)
            # Single precision halves what is held for every scan of the cohort.
            glance = Glance.of(volume)
            glance = replace(glance, sample=glance.sample.astype(np.float32))
            seen.append(_Seen(key, volume.grid, glance, fingerprint(volume.data).astype("f4")))
        return _Batch(seen, total)

    return cache.get(digest("batch", keys), read, keep=lambda batch: all(keys))


def _batches(places: dict[str, str], workers: Workers, cache: Cache) -> Iterator[_Batch]:
    rows = list(places.items())
    parts = [dict(rows[start : start + _BATCH]) for start in range(0, len(rows), _BATCH)]
    return workers.map(partial(_read_batch, cache), parts, title="Checking scans, in tens")


def check_one_grid(places: dict[str, str], workers: Workers, cache: Cache) -> OneGrid:
    """Check that the scans are whole, distinct and on one grid.

    Every new scan is read, so that a bad file stops the study before the long work.
    """
    found: list[_Seen] = []
    total = np.zeros(())
    for batch in _batches(places, workers, cache):
        found += batch.scans
        if total.shape in ((), batch.total.shape):
            total = total + batch.total
    seen = dict(zip(places, found, strict=True))
    groups: list[tuple[Grid, list[str]]] = []
    for scan, each in seen.items():
        if not (group := next((group for group in groups if group[0].matches(each.grid)), None)):
            groups.append(group := (each.grid, []))
        group[1].append(scan)

    (grid, scans), *others = sorted(groups, key=lambda group: -len(group[1]))
    if others:
        odd_grid, odd_scans = others[0]
        raise MorphodxError(
            f"The scans are on different grids: {places[odd_scans[0]]} has {odd_grid}, but "
            f"{len(scans)} of {len(places)}, such as {scans[0]}, have {grid}. Bring them to one "
            "grid in a standard space, or remove the row."
        )
    refuse_copies({places[scan]: each.fingerprint for scan, each in seen.items()})
    return OneGrid(
        Volume((total / len(places)).astype(np.float32), grid),
        {scan: each.key for scan, each in seen.items()},
        {scan: each.glance for scan, each in seen.items()},
    )


def aligned_scans(scans: OneGrid, cache: Cache) -> AlignedScans:
    """Find the standard space that T1 images lie in."""
    space, fit = recognise_space(scans.mean)
    if fit < MIN_TEMPLATE_FIT:
        example = next(iter(scans.content_keys))
        raise MorphodxError(
            f"The scans, such as {example}, do not look like T1 images in a standard space: their "
            f"mean fits the template by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. Align them "
            "to MNI or T88 space, and check that their headers say where they lie."
        )
    return AlignedScans(frame_of(scans.mean, space), scans.content_keys, cache)
