"""Sort DICOM files into visits, and find each one's T1."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

from morphodx.image.dicom.headers import DamagedDicomError, DicomFile, read_dicom_header
from morphodx.image.dicom.series import check_stack, choose_t1, series_of
from morphodx.runtime.errors import ScanError


@dataclass(frozen=True)
class Visit:
    """One study of one patient: the files of its T1, or why there is none."""

    folder: Path  # the deepest that holds all its files
    place: Path  # that folder or, if another visit shares it, its first file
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
        _visit(folder, folder if folders.count(folder) == 1 else files[0].path, files, damaged)
        for files, folder in zip(groups, folders, strict=True)
    ]
    # A folder with nothing legible may be a person's.
    legible = {file.path.parent for files in groups for file in files}
    lost = [folder for folder in damaged if folder not in legible]
    return visits + [Visit(folder, folder, problem=_damage(damaged[folder])) for folder in lost]


def _apart_if_alike(files: list[DicomFile]) -> Iterator[list[DicomFile]]:
    """Part people whom an anonymiser gave the same IDs: one study has each series number once."""
    top = _common_folder(files)
    branches: dict[str, list[DicomFile]] = defaultdict(list)
    for file in files:
        branches["".join(file.path.parent.relative_to(top).parts[:1])].append(file)
    if any(_clash(a, b) for a, b in combinations(branches.values(), 2)):
        for branch in branches.values():
            yield from _apart_if_alike(branch)
    else:
        yield files


def _clash(some: list[DicomFile], others: list[DicomFile]) -> bool:
    """Whether two folders hold T1s of one number that are not two parts of one series."""
    numbers = {file.number for file in some} & {file.number for file in others}
    series = [series_of([f for f in files if f.number in numbers]) for files in (some, others)]
    return any(
        a.files[0].number == b.files[0].number
        and not (a.unfit or b.unfit)
        and (a.files[0].series[0] != b.files[0].series[0] or set(a.frames) & set(b.frames))
        for a, b in product(*series)
    )


def _visit(folder: Path, place: Path, files: list[DicomFile], damaged: dict[Path, Path]) -> Visit:
    try:
        try:
            t1, warnings, notes = choose_t1(series_of(files))
        except ScanError:
            _check_undamaged(files, damaged)
            raise
        _check_undamaged(t1.files, damaged)
        check_stack(t1)
    except ScanError as error:
        return Visit(folder, place, problem=str(error))
    paths = tuple(file.path for file in t1.files)
    return Visit(folder, place, paths, len(t1.frames), warnings, notes)


def _check_undamaged(files: Sequence[DicomFile], damaged: dict[Path, Path]) -> None:
    """An illegible file may be the T1's last slice, whose loss would leave no gap."""
    if folders := {file.path.parent for file in files} & damaged.keys():
        raise ScanError(_damage(damaged[min(folders)]))


def _damage(file: Path) -> str:
    # Exports often name files for the patient, so the size stands in for the name.
    return (
        f"a DICOM file in it, of {file.lstat().st_size:,} bytes, is cut short, damaged or "
        "unreadable. Copy or export the series again"
    )


def _common_folder(files: Sequence[DicomFile]) -> Path:
    return Path(os.path.commonpath({file.path.parent for file in files}))
