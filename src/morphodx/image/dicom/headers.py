"""The few facts about a DICOM file that sort it into a visit and a series."""

import re
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from morphodx.runtime.cache import digest

Vector = tuple[float, ...]

_VISIT = ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate", "PatientSex")
_SERIES = ("SeriesInstanceUID", "SeriesNumber", "EchoNumbers", "ImageType", "Rows", "Columns")
_OTHERS = (
    *("SeriesDescription", "ProtocolName", "Modality", "MRAcquisitionType", "ScanningSequence"),
    *("AcquisitionContrast", "EchoTime", "ContrastBolusAgent", "NumberOfFrames", "PixelSpacing"),
    *("ImagePositionPatient", "ImageOrientationPatient"),
)
_TAGS = [int(Tag(name)) for name in _VISIT + _SERIES + _OTHERS]
_LAST_TAG = max(_TAGS)
_FRAME_GROUPS = ["SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"]
_MR_IMAGE_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("4", "4.1", "4.4"))
_NOT_MAGNITUDE = {"P", "R", "I", "PHASE", "REAL", "IMAGINARY"}
# Warning filters belong to the whole process, and scans are read in threads.
_FILTERS = threading.Lock()


@dataclass(frozen=True)
class Frame:
    position_mm: Vector  # empty if the file gives none
    orientation: Vector
    pixel_mm: Vector
    echo_ms: float
    is_magnitude: bool


@dataclass(frozen=True)
class DicomFile:
    """One file of images. It holds nothing that names the patient."""

    path: Path
    visit: str
    series: tuple[str, ...]  # its UID, then what parts echoes and image types
    number: int
    description: str
    modality: str
    traits: frozenset[str]  # the standard's code words, such as ORIGINAL, 3D, GR, T1
    has_contrast_agent: bool
    shape: tuple[int, int]
    frames: tuple[Frame, ...]


class DamagedDicomError(Exception):
    """A file cannot be parsed. The parser's message is dropped, since it may quote a name."""


def read_dicom_header(path: Path) -> DicomFile | None:
    """Return None for a file with no image, such as a report or a DICOMDIR."""
    try:
        # Scanners break the standard in many harmless ways, and a warning may quote a name.
        with _FILTERS, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pydicom")
            return _read(path)
    except Exception:  # pydicom has no base class for what damaged bytes make it raise
        raise DamagedDicomError from None


def _read(path: Path) -> DicomFile | None:
    # Makers' private sequences come later in the file, and take most of the time to parse.
    with path.open("rb") as file:
        header = read_partial(
            file, lambda tag, *_: int(tag) > _LAST_TAG, force=True, specific_tags=_TAGS
        )
    if not header.get("Rows"):
        if header.file_meta.MediaStorageSOPClassUID in _MR_IMAGE_CLASSES:
            raise DamagedDicomError
        return None
    traits = ("ImageType", "MRAcquisitionType", "ScanningSequence", "AcquisitionContrast")
    agent = str(header.get("ContrastBolusAgent") or "").strip().lower()
    return DicomFile(
        path=path,
        visit=digest(*(str(header.get(name)) for name in _VISIT)),
        series=tuple(str(header.get(name)) for name in _SERIES),
        number=int(header.get("SeriesNumber") or 0),
        description=_description(header),
        modality=str(header.get("Modality") or "MR"),
        traits=frozenset(word for name in traits for word in _words(header, name)),
        has_contrast_agent=agent not in ("", "no", "none"),
        shape=(int(header.Rows), int(header.Columns)),
        frames=_frames(path, header),
    )


def _description(header: Dataset) -> str:
    """Operators type this text, and some type the patient's name or ID into it."""
    text = str(header.get("SeriesDescription") or header.get("ProtocolName") or "")
    for field in ("PatientID", "PatientName"):
        for part in re.split(r"[\^=,\s]+", str(header.get(field) or "")):
            word = re.escape(part)
            if len(part) > 1:
                pattern = word if len(part) > 3 else rf"(?<![^\W_]){word}(?![^\W_])"
                text = re.sub(pattern, "…", text, flags=re.IGNORECASE)
    return "".join(filter(str.isprintable, text))[:64].strip()


def _frames(path: Path, header: Dataset) -> tuple[Frame, ...]:
    if "NumberOfFrames" in header:
        groups = dcmread(path, stop_before_pixels=True, force=True, specific_tags=_FRAME_GROUPS)
        shared, own = (groups.get(name) or [] for name in _FRAME_GROUPS)
        if own:
            if len(own) != header.NumberOfFrames:
                raise DamagedDicomError
            return tuple(_enhanced_frame(frame, *shared) for frame in own)
        if header.file_meta.get("MediaStorageSOPClassUID") in _MR_IMAGE_CLASSES[1:]:
            raise DamagedDicomError
    return (
        Frame(
            _numbers(header, "ImagePositionPatient", 3),
            _numbers(header, "ImageOrientationPatient", 6),
            _numbers(header, "PixelSpacing", 2),
            float(header.get("EchoTime") or 0),
            _NOT_MAGNITUDE.isdisjoint(_words(header, "ImageType")),
        ),
    )


def _enhanced_frame(*groups: Dataset) -> Frame:
    def item(sequence: str) -> Any:
        return next((group[sequence][0] for group in groups if group.get(sequence)), {})

    return Frame(
        _numbers(item("PlanePositionSequence"), "ImagePositionPatient", 3),
        _numbers(item("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
        _numbers(item("PixelMeasuresSequence"), "PixelSpacing", 2),
        float(item("MREchoSequence").get("EffectiveEchoTime") or 0),
        item("MRImageFrameTypeSequence").get("ComplexImageComponent") not in _NOT_MAGNITUDE,
    )


def _numbers(header: Dataset, name: str, count: int) -> Vector:
    values = tuple(map(float, header.get(name) or ()))
    if values and (len(values) != count or not all(abs(value) < 1e6 for value in values)):
        raise DamagedDicomError
    return values


def _words(header: Dataset, name: str) -> list[str]:
    return re.findall(r"\w+", str(header.get(name) or "").upper())
