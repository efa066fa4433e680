"""A download from ADNI's image archive: <subject>/<description>/<date>/<S or I number>/."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import day_in
from morphodx.cohort.layouts.adni_tables import join_tables
from morphodx.cohort.listing import Listing, Visit, misplaced, one_per_visit
from morphodx.cohort.map_names import NATIVE_NAME, parse_name
from morphodx.cohort.tree import Tree

NAME = "ADNI"
_VISIT_DAYS = 60  # takes in a rescan and ADNI1's 3 T scan, but not the visit at three months
_RULE = (
    "not _ND, then 1.5 T before 3 T where the metadata say, then the most corrected, then not a "
    "repeat, then not accelerated, then the earliest, then NIfTI before DICOM, then the latest made"
)
_FOLDER = re.compile(r"(?:.*/)?(\d{3}_S_\d{4,5})/([^/]+)/(\d{4}-\d\d-\d\d[^/]*)/([SI])(\d+)")
_NUMBERS = re.compile(r"_S(\d+)_I(\d+)\.")
_ARCHIVE_NAME = re.compile(r"ADNI_.*_I\d+\.nii(\.gz)?")
_T1 = re.compile(r"mp.?rage|^mpr(?![a-z])|spgr|(?<![a-z])m?t1(?!\d)", re.IGNORECASE)
_NO_HEAD = re.compile(
    r"mask|harp|hhp|normali[sz]ed|registered|segment|label|calib|locali[sz]|scout|flair|_mpr_(cor|tra)",
    re.IGNORECASE,
)
_CORRECTIONS = re.compile(r"gradwarp|b1.corr|n3|scaled|(?<=scaled)_2", re.IGNORECASE)
_REPEAT = re.compile(r"repe|^mpr-r", re.IGNORECASE)
_ACCELERATED = re.compile(r"accel|grappa|sense|asset", re.IGNORECASE)
_TESLA = re.compile(rb'term="Field Strength">\s*(\d(?:\.\d+)?)')


@dataclass(frozen=True)
class _Image:
    person: str
    description: str
    time: str  # of the scan; the long number in a file's name is when the file was made
    series: str
    number: str
    name: str
    is_dicom: bool


def recognise(tree: Tree) -> bool:
    return any(_images(tree))


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    by_person, left_out = defaultdict(list), []
    folders = set()
    for image in _images(tree):
        folders.add(image.name if image.is_dicom else image.name.rpartition("/")[0])
        if _T1.search(image.description) and not _NO_HEAD.search(image.description):
            by_person[image.person].append(image)
        else:
            reason = f"its description is not that of a T1 head: {image.description}"
            left_out.append(Exclusion(image.person, tree.path(image.name), reason))
    strays = (n for n in tree.scans if n not in folders and n.rpartition("/")[0] not in folders)
    left_out += misplaced(tree, strays, NAME)
    metadata = {f[1]: n for n in tree.files if n.endswith(".xml") and (f := _NUMBERS.search(n))}
    images: dict[Visit, _Image] = {}
    for group in (group for own in by_person.values() for group in _visits_of(own)):
        series = {image.series for image in group}
        is_3_t = {s: len(series) > 1 and _is_3_t(tree, metadata.get(s)) for s in series}
        for image in group:
            rank = _rank(image, is_3_t[image.series])
            scan, day = tree.path(image.name), day_in(image.time)
            images[Visit(image.person, group[0].time[:10], scan, day, rank)] = image
    visits, others = one_per_visit(images, "by the rule for ADNI")
    numbers = {visit: images[visit].number for visit in visits}
    unmatched, choices = join_tables(numbers, tree, participants, window_days)
    taken = Counter(images[visit].description for visit in visits).most_common()
    choices = [
        f"A person's scans within {_VISIT_DAYS} days of the first are one visit. Of its images, "
        f"the one taken is: {_RULE}.",
        f"The images taken are: {', '.join(f'{name} ({count})' for name, count in taken)}.",
        *choices,
    ]
    return Listing.of(NAME, tree, visits, left_out=left_out + others + unmatched, choices=choices)


def _images(tree: Tree) -> Iterator[_Image]:
    for folder in sorted(name for name in tree.folders if "_S_" in name):
        if not (place := _FOLDER.fullmatch(folder)):
            continue
        person, description, time, letter, number = place.groups()
        names = tree.folders[folder]
        slices = [name for name in names if name[-4:].lower() in (".dcm", ".ima")]
        files = [name for name in names if name.endswith((".nii", ".nii.gz"))]
        # What tools make from a scan has something before or after the archive's name.
        files = list(filter(_ARCHIVE_NAME.fullmatch, files)) or [
            name
            for name in files
            if "ADNI_" not in name[1:] and not parse_name(name) and not NATIVE_NAME.search(name)
        ]
        for name in files or slices[:1]:
            found = _NUMBERS.search(name)
            own = (number, "") if letter == "S" else (f"I{number}", number)
            series, image = found.groups() if found else own
            path = f"{folder}/{name}" if files else folder
            yield _Image(person, description, time, series, image, path, is_dicom=not files)


def _visits_of(images: list[_Image]) -> list[list[_Image]]:
    groups: list[list[_Image]] = []
    start = None
    for image in sorted(images, key=lambda image: image.time):
        if start is None or (day_in(image.time) or 0) - start > _VISIT_DAYS:
            start = day_in(image.time) or 0
            groups.append([])
        groups[-1].append(image)
    return groups


def _rank(image: _Image, is_3_t: bool) -> tuple[object, ...]:
    text = image.description
    return (
        text.upper().endswith("_ND"),
        is_3_t,
        -len(_CORRECTIONS.findall(text)),
        bool(_REPEAT.search(text)),
        bool(_ACCELERATED.search(text)),
        image.time,
        image.is_dicom,
        -int(image.number or 0),
        image.name if image.is_dicom or "/ADNI_" in image.name else "",  # two downloads are no tie
    )


def _is_3_t(tree: Tree, metadata: str | None) -> bool:
    try:
        found = metadata and _TESLA.search(Path(tree.path(metadata)).read_bytes())
    except OSError:
        return False
    return float(found[1]) > 2 if found else False
