"""Find the scans in the paths that a user gives. No voxel is read."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from morphodx.image.dicom.recognise import is_dicom
from morphodx.image.names import IMAGE_SUFFIX, halves_of
from morphodx.preprocess.names import repeats_stem, stem_of, unique_names

# These may hold someone's scan, so they get a row that says what to do.
_FOREIGN_SUFFIX = re.compile(r"\.(par|mnc|nrrd|mh[ad]|zip|7z|tgz|tar)(\.(gz|xz|bz2))?$", re.I)
_OWN_OUTPUT = re.compile(r"_(desc|label|space|from)-")


@dataclass(frozen=True)
class Source:
    """One scan to process."""

    name: str  # safe in file names, and unique in a batch
    path: str  # as the user gave it, or below the folder that they gave
    files: tuple[Path, ...] = ()  # one image, its repeats, or the files of a DICOM series
    dicom_slices: int = 0
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None  # why it cannot be read, if that is already known


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """Return each scan once, in the order given. A path that has none gives a source that fails."""
    given = [os.fspath(path) for path in paths]
    slices = _loose_slices(given)
    found: dict[object, Source] = {}
    for path in given:
        for source in slices[path] if path in slices else _sources_at(path):
            identity = tuple(os.path.realpath(halves_of(file)[1]) for file in source.files)
            found.setdefault(identity or source.path, source)
    sources = list(found.values())
    names = unique_names([(source.name, source.path) for source in sources])
    return [replace(source, name=name) for source, name in zip(sources, names, strict=True)]


def source_of(path: str | os.PathLike[str]) -> Source:
    """Return the one scan at a path. If there are several, the source fails when it is read."""
    sources = find_sources([path])
    sources = [s for s in sources if not _FOREIGN_SUFFIX.search(s.path)] or sources
    if len(sources) == 1:
        return replace(sources[0], path=os.fspath(path))
    listed = ", ".join(os.path.relpath(source.path, path) for source in sources[:3])
    problem = (
        f"it holds {len(sources)} scans ({listed}{', …' * (len(sources) > 3)}) that are not "
        "repeats of one visit. Name one file, or a folder with one visit"
    )
    return _failed(os.fspath(path), problem)


def _sources_at(given: str) -> list[Source]:
    path = Path(given)
    try:
        if not given or not path.exists():
            return [_failed(given, "there is no such file or folder. Check the path")]
        if path.is_dir():
            sources = _in_folder(path)
        elif is_dicom(path):
            sources = _in_folder(path.parent) if path.name == "DICOMDIR" else _dicom([path])
        else:
            sources = [_image(path)]
    except OSError as error:
        return [_unopened(given, error)]
    if len(sources) > 1:
        return sources
    if not sources:
        return [_failed(given, "it holds no NIfTI, Analyze, MGZ or DICOM image. Check the path")]
    only = sources[0]
    if only.dicom_slices or (only.problem and not _FOREIGN_SUFFIX.search(only.path)):
        name = stem_of(path.parent if path.name == "DICOMDIR" else path)
        return [replace(only, path=given, name=name)]
    return [replace(only, path=given)] if Path(only.path) == path else sources


def _in_folder(top: Path) -> list[Source]:
    sources: list[Source] = []
    dicom_files: list[Path] = []
    for folder, files in _walk(top, set(), in_results=False):
        if isinstance(files, OSError):
            sources.append(_unopened(str(folder), files))
            continue
        # A pair counts once, under its header if that is there.
        pairs = {halves_of(f)[1]: f for f in reversed(files) if IMAGE_SUFFIX.search(f.name)}
        images = sorted(pairs.values(), key=_natural_order)
        if (stem := repeats_stem(images)) is not None:
            sources.append(Source(stem, str(folder), tuple(images)))
        else:
            sources += map(_image, images)
        sources += [_image(file) for file in files if _FOREIGN_SUFFIX.search(file.name)]
        dicom_files += filter(is_dicom, files)
    # Tables tell scans apart by path, and a folder may hold both DICOM and converted repeats.
    taken = {source.path for source in sources}
    for visit in _dicom(dicom_files):
        own_file = visit.files[0] if visit.files else Path(visit.path, "*")
        sources.append(replace(visit, path=str(own_file)) if visit.path in taken else visit)
    return sorted(sources, key=lambda source: _natural_order(Path(source.path)))


def _walk(
    folder: Path, seen: set[Path], *, in_results: bool
) -> Iterator[tuple[Path, list[Path] | OSError]]:
    """Yield each folder's files, but for hidden ones and our own results. Links are followed."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=_natural_order)
        in_results = in_results or any(entry.name.startswith(".morphodx") for entry in entries)
        entries = [entry for entry in entries if not entry.name.startswith(".")]
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as error:
        yield folder, error
        return
    files = sorted(set(entries) - set(folders), key=_natural_order)
    yield folder, [file for file in files if not (in_results and _OWN_OUTPUT.search(file.name))]
    for below in folders:
        yield from _walk(below, seen, in_results=in_results)


def _loose_slices(given: Sequence[str]) -> dict[str, list[Source]]:
    """Return, for each file of `folder/*.dcm` as a shell expands it, the scans that they make."""
    by_folder: dict[Path, list[str]] = {}
    for path in filter(lambda path: is_dicom(Path(path)), dict.fromkeys(given)):
        by_folder.setdefault(Path(path).parent, []).append(path)
    slices: dict[str, list[Source]] = {}
    for paths in by_folder.values():
        # Where the first is a whole scan, they are enhanced files, each meant as a scan.
        if len(paths) > 1 and not any(s.dicom_slices for s in _dicom([Path(paths[0])])):
            sources = _dicom([Path(path) for path in paths])
            slices |= dict.fromkeys(paths, sources) if sources else {}
    return slices


def _dicom(files: list[Path]) -> list[Source]:
    if not files:
        return []
    from morphodx.image.dicom.visits import find_visits

    return [
        Source(stem_of(v.folder), str(v.place), v.files, v.slices, v.warnings, v.notes, v.problem)
        for v in find_visits(files)
    ]


def _image(file: Path) -> Source:
    if _FOREIGN_SUFFIX.search(file.name):
        return _failed(str(file), "it is an archive or another format. Unpack or convert it")
    return Source(stem_of(file), str(file), (file,))


def _failed(path: str, problem: str) -> Source:
    return Source(stem_of(Path(path)), path, problem=problem)


def _unopened(path: str, error: OSError) -> Source:
    return _failed(path, f"it cannot be opened: {error.strerror}. Check the path and permissions")


def _natural_order(path: Path) -> tuple[str, str]:
    """Put mpr-2 before mpr-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), str(path)
