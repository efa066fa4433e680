"""What a tissue map's name says of it, and the head size that its maker left beside it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from morphodx.image.files import read_volume
from morphodx.image.header import IMAGE_SUFFIX
from morphodx.preprocess.derivatives import TEMPLATE
from morphodx.runtime.errors import ScanError

GREY, WHITE, FLUID = "grey-matter", "white-matter", "CSF"
MODULATED = "modulated"

# The producer, the pattern of its names, and its words for grey matter, white matter and CSF.
_PREFIXES = r"^(?P<smooth>s[\d.]*_?)?(?P<modulated>m0?)?w"
_BIDS = r"^(?P<smooth>s[\d.]*_?(?=sub-))?.*"
_LABEL = r"_label-(?P<tissue>GM|WM|CSF)_(?P<modulated>desc-modulated)?"
_NAMES = (
    ("SPM", _PREFIXES + r"c(?P<tissue>[123])", ("1", "2", "3")),
    ("SPM with DARTEL", _PREFIXES + r"rc(?P<tissue>[123])", ("1", "2", "3")),
    ("CAT12", _PREFIXES + r"p(?P<tissue>[123])", ("1", "2", "3")),
    (
        "Clinica",
        r"_segm-(?P<tissue>graymatter|whitematter|csf)_space-.*"
        r"_modulated-(?:(?P<modulated>on)|off)(?P<smooth>_fwhm-[\d.]+)?",
        ("graymatter", "whitematter", "csf"),
    ),
    ("morphodx", f"{_BIDS}_space-{TEMPLATE}{_LABEL}", ("GM", "WM", "CSF")),
    ("a BIDS app", f"{_BIDS}_space-.*{_LABEL}", ("GM", "WM", "CSF")),
)
NATIVE_NAME = re.compile(r"^r?[cp][123]|_label-(GM|WM|CSF)_|_segm-|_pve_[012]")


@dataclass(frozen=True)
class MapName:
    producer: str
    tissue: str
    modulation: str
    smoothing: str | None  # its mark in the name, such as "s8"
    other_tissues: tuple[Path, ...]  # where the same maker puts them


def parse_name(scan: str) -> MapName | None:
    """Return None unless the name is that of a map in a standard space."""
    path = Path(scan)
    for producer, pattern, words in _NAMES:
        if found := re.search(pattern, path.name):
            start, stop = found.span("tissue")
            others = (path.name[:start] + word + path.name[stop:] for word in words[1:])
            modulations = {None: "not modulated", "m0": "modulated for the warp alone"}
            return MapName(
                producer,
                (GREY, WHITE, FLUID)[words.index(found["tissue"])],
                modulations.get(found["modulated"], MODULATED),
                found["smooth"],
                tuple(map(path.with_name, others)),
            )
    return None


def head_size_files(scan: str) -> tuple[Path, ...]:
    """Return the files that give a modulated map's intracranial volume; none if they are absent."""
    path, name = Path(scan), parse_name(scan)
    if name is None or name.modulation != MODULATED:
        return ()
    stem = IMAGE_SUFFIX.sub("", path.name).removeprefix(name.smoothing or "")
    report = f"cat_{stem.removeprefix('mwp1')}.xml"
    choices = (
        (path.with_name(f"{stem.partition('_space-')[0]}_desc-preproc_T1w.json"),),
        (path.parent.parent / "report" / report,),
        (path.with_name(report),),
        (path, *name.other_tissues),
    )
    first = 0 if name.producer == "morphodx" else 1
    return next((files for files in choices[first:] if all(f.is_file() for f in files)), ())


def intracranial_ml(files: tuple[Path, ...]) -> float:
    """Read what `head_size_files` found."""
    try:
        if files[0].suffix == ".json":
            ml = float(json.loads(files[0].read_bytes())["Volumes"]["icv_ml"])
        elif files[0].suffix == ".xml":
            ml = float(ElementTree.parse(files[0]).findtext("subjectmeasures/vol_TIV", ""))
        else:
            ml = sum(float(v.data.sum()) * v.grid.voxel_ml for v in map(read_volume, files))
    except (OSError, ValueError, LookupError, TypeError, SyntaxError, ScanError):
        ml = 0.0
    if not ml > 0:
        names = ", ".join(file.name for file in files)
        raise ScanError(f"its intracranial volume cannot be read from {names}")
    return ml
