"""Read the scans that a user names: files, DICOM folders and folders of repeats."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from morphodx.image.background import with_air_at_zero
from morphodx.image.files import files_of, read_with_warnings, unreadable_as_scan_error
from morphodx.image.header import read_header
from morphodx.image.volume import Volume
from morphodx.preprocess.search import Source, find_sources, source_of
from morphodx.runtime.cache import checksum, digest
from morphodx.runtime.errors import ScanError

__all__ = ["Scan", "Source", "content_key", "find_sources", "read_source", "source_of"]


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume on its own grid. A person should act on `warnings`; `notes` record choices."""

    volume: Volume
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def read_source(source: Source) -> Scan:
    """Return the scan with its air at about zero, or raise `ScanError` with the cause."""
    scan = _read(source)
    return replace(scan, volume=Volume(with_air_at_zero(scan.volume.data), scan.volume.grid))


def _read(source: Source) -> Scan:
    if source.problem:
        raise ScanError(source.problem)
    if source.dicom_slices:
        from morphodx.image.dicom.convert import convert_series

        volume = convert_series(source.files, slices=source.dicom_slices)
        return Scan(volume, source.warnings, source.notes)
    if len(source.files) > 1:
        from morphodx.preprocess.repeats import average_repeats

        return Scan(*average_repeats(source.files))
    return Scan(*read_with_warnings(source.files[0]))


def content_key(source: Source) -> str:
    """Return a hash of all that `read_source` depends on, or raise `ScanError` as it would."""
    if source.problem:
        raise ScanError(source.problem)
    files = source.files
    if not source.dicom_slices:
        files = tuple(file for scan in files for file in files_of(scan))
    # The warnings about repeats name their files.
    names = [file.name for file in source.files] if len(source.files) > 1 else []
    with unreadable_as_scan_error():
        checksums = [(file.suffix, checksum(file)) for file in files]
    of_images = [] if source.dicom_slices else [names, *map(_axes_of, source.files)]
    return digest(checksums, of_images, source.warnings, source.notes)


def _axes_of(file: Path) -> str | None:
    """Where a header gives no orientation, the file's name can."""
    with suppress(ScanError), unreadable_as_scan_error():
        header = read_header(file)
        return digest(header.grid.vox_to_mm, header.warnings)
    return None
