"""Sort DICOM files into visits, and find each one's T1."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from morphodx.image.dicom.headers import DamagedDicomError, DicomFile, read_dicom_header
from morphodx.image.dicom.series import check_stack, choose_t1, series_of
from morphodx.runtime.errors import ScanError


@dataclass(frozen=True)
class Visit:
    """One study of one patient: the files of its T1, or why there is none."""

    place: Path  # the folder that holds this visit and no other, or else its first file
    files: tuple[Path, ...] = ()
    slices: int = 0
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None


def find_visits(paths: Sequence[Path]) -> list[Visit]:
    studies: dict[str, list[DicomFile]] = defaultdict(list)
    damaged: dict[Path, Path] = {}  # by folder
    for path in paths:
        try:
            if file := read_dicom_header(path):
                studies[file.visit].append(file)
        except DamagedDicomError:
            damaged.setdefault(path.parent, path)
    groups = [group for files in studies.values() for group in _apart_if_alike(files)]
    folders = [_common_folder(files) for files in groups]
    visits = [
        _visit(folder if folders.count(folder) == 1 else files[0].path, files, damaged)
        for files, folder in zip(groups, folders, strict=True)
    ]
    # A folder with nothing legible may be a person's.
    legible = {file.path.parent for files in groups for file in files}
    lost = [folder for folder in damaged if folder not in legible]
    return visits + [Visit(folder, problem=_damage(damaged[folder])) for folder in lost]


def _apart_if_alike(files: list[DicomFile]) -> Iterator[list[DicomFile]]:
    """Part people whom an anonymiser gave the same IDs: one study has each series number once."""
    top = _common_folder(files)
    branches: dict[str, list[DicomFile]] = defaultdict(list)
    for file in files:
        branches["".join(file.path.parent.relative_to(top).parts[:1])].append(file)
    fit = [[one for one in series_of(group) if not one.unfit] for group in branches.values()]
    numbers = [number for series in fit for number in {one.files[0].number for one in series}]
    whole = {one.files[0].number for one in series_of(files) if not one.unfit}
    # One series may be spread over folders. Joined, it is still one fit series.
    count = len({one.files[0].series for series in fit for one in series})
    if len(set(numbers)) == len(numbers) or (set(numbers) <= whole and count == len(set(numbers))):
        yield files
    else:
        for group in branches.values():
            yield from _apart_if_alike(group)


def _visit(place: Path, files: list[DicomFile], damaged: dict[Path, Path]) -> Visit:
    try:
        try:
            t1, warnings, notes = choose_t1(series_of(files))
        except ScanError:
            _check_undamaged(files, damaged)
            raise
        _check_undamaged(t1.files, damaged)
        check_stack(t1)
    except ScanError as error:
        return Visit(place, problem=str(error))
    return Visit(place, tuple(file.path for file in t1.files), len(t1.frames), warnings, notes)


def _check_undamaged(files: Sequence[DicomFile], damaged: dict[Path, Path]) -> None:
    """An illegible file may be the T1's last slice, whose loss would leave no gap."""
    for folder in sorted({file.path.parent for file in files} & damaged.keys()):
        raise ScanError(_damage(damaged[folder]))


def _damage(file: Path) -> str:
    # Exports often name files for the patient, so the size stands in for the name.
    return (
        f"a DICOM file in it, of {file.lstat().st_size:,} bytes, is cut short, damaged or "
        "unreadable. Copy or export the series again"
    )


def _common_folder(files: Sequence[DicomFile]) -> Path:
    return Path(os.path.commonpath({file.path.parent for file in files}))
