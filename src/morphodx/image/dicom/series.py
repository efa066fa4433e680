"""Pick the T1 among the series of a visit, and check that its slices make one even stack."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphodx.image.dicom.headers import DicomFile, Frame
from morphodx.image.header import MAX_VOXELS, check_size
from morphodx.runtime.errors import ScanError

MIN_SLICES = 32
_MAX_T1_ECHO_MS = 30
_SAME_PLACE_MM = 0.01
_STEP_TOLERANCE = 0.1  # of the usual step; some scanners round positions to 0.1 mm
_MAX_LISTED = 20

_T1 = re.compile(r"(?<![a-z])[a-z]?t1(?!\d)|mp.?rage|spgr|bravo|tfe(?![a-z])|mdeft", re.IGNORECASE)
_LOCALISER = re.compile(r"locali[sz]|scout|survey|(3|three|tri).?plane", re.IGNORECASE)
_OTHER_CONTRAST = re.compile(
    r"flair|diff|bold|fmri|angio|field.?map|calib"
    r"|(?<![a-z])(t2w?|pdw?|dwi|dti|adc|swi|tof|p?c?asl|b[01])(?![a-z])",
    re.IGNORECASE,
)
_AFTER_CONTRAST = re.compile(r"\+\s?c(?![a-z])|(?<![a-z])(gd|gad\w*|post)(?![a-z])", re.IGNORECASE)

# In the order of `Series.merits`.
_MERITS = (
    *("was taken without contrast agent", "is named as a T1", "is an original, not derived"),
    *("is a 3D acquisition", "has the finest voxels", "is corrected for distortion"),
    "is the latest of equals",
)


@dataclass(frozen=True)
class Series:
    files: tuple[DicomFile, ...]

    @cached_property
    def frames(self) -> list[Frame]:
        """The magnitude images of the first echo."""
        frames = [frame for file in self.files for frame in file.frames if frame.is_magnitude]
        echo_ms = min((frame.echo_ms for frame in frames), default=0)
        return [frame for frame in frames if frame.echo_ms < echo_ms + 0.1]

    @cached_property
    def steps_mm(self) -> np.ndarray:
        """The distances between neighbouring slices, along their normal."""
        normal = np.cross(*np.reshape(self.frames[0].orientation, (2, 3)))
        return np.diff(np.sort([normal @ frame.position_mm for frame in self.frames]))

    @cached_property
    def unfit(self) -> str | None:
        """What the series is, if it cannot be the T1."""
        first, frames = self.files[0], self.frames
        if first.modality != "MR":
            return "not MRI"
        if "LOCALIZER" in first.traits or _LOCALISER.search(first.description):
            return "a localiser"
        if not frames:
            return "no magnitude image"
        if not all(frame.position_mm and frame.orientation for frame in frames):
            return "slices with no position"
        if np.ptp([frame.orientation for frame in frames], axis=0).max() > 0.01:
            return "a localiser, with slices in several planes"
        places = 1 + np.count_nonzero(self.steps_mm > _SAME_PLACE_MM)
        if "MOSAIC" in first.traits or len(frames) > 2 * places:
            return "a time series"
        if len(frames) == 2 * places:
            return "each slice twice, a time series or a doubled copy"
        if frames[0].echo_ms > _MAX_T1_ECHO_MS or (
            self._is_named_otherwise and not self.is_named_t1
        ):
            return "another contrast"
        if places < MIN_SLICES:
            return f"fewer than {MIN_SLICES} slices, a localiser or part of a series"
        return None

    @property
    def merits(self) -> tuple[float, ...]:
        first = self.files[0]
        voxel_mm3 = math.prod(self.frames[0].pixel_mm) * float(np.median(self.steps_mm))
        return (
            not self.is_after_contrast,
            self.is_named_t1,
            "DERIVED" not in first.traits,
            "3D" in first.traits,
            -round(voxel_mm3, 2),
            not first.description.upper().endswith("_ND"),
            first.number,
        )

    @property
    def is_after_contrast(self) -> bool:
        first = self.files[0]
        return first.has_contrast_agent or bool(_AFTER_CONTRAST.search(first.description))

    @property
    def is_named_t1(self) -> bool:
        return "T1" in self.files[0].traits or bool(_T1.search(self.files[0].description))

    @property
    def _is_named_otherwise(self) -> bool:
        first = self.files[0]
        traits = {"T2", "T2_STAR", "PROTON_DENSITY", "DIFFUSION", "FLUID_ATTENUATED", "EP"}
        return bool(traits & first.traits or _OTHER_CONTRAST.search(first.description))

    def __str__(self) -> str:
        first, count = self.files[0], sum(len(file.frames) for file in self.files)
        facts = [f"{count} image{'s' * (count > 1)}", *filter(None, [self.unfit])]
        name = f" '{first.description}'" if first.description else ""
        return f"series {first.number}{name} ({'; '.join(facts)})"


def series_of(files: Sequence[DicomFile]) -> list[Series]:
    """Return the series in order of number. Each echo and image type counts as one of its own."""
    groups: dict[Hashable, list[DicomFile]] = defaultdict(list)
    for file in files:
        groups[file.series].append(file)
    series = [Series(tuple(group)) for group in groups.values()]
    return sorted(series, key=lambda one: (one.files[0].number, one.files[0].frames[0].echo_ms))


def choose_t1(series: Sequence[Series]) -> tuple[Series, tuple[str, ...], tuple[str, ...]]:
    """Return the T1, warnings, and notes on the choice."""
    fit = sorted((one for one in series if not one.unfit), key=lambda s: s.merits, reverse=True)
    if not fit:
        raise ScanError(f"it holds no T1 volume, only {_listed(series)}. Export the whole 3D T1")
    chosen, reason = fit[0], "is the only one that can be a T1 volume"
    if len(fit) > 1:
        merits = zip(_MERITS, chosen.merits, fit[1].merits, strict=True)
        reason = next((name for name, a, b in merits if a != b), "is the first of equals")
    notes = [f"Took {chosen}, which {reason}"]
    if others := [one for one in series if one is not chosen]:
        notes.append(f"Not used: {_listed(others)}")
    return chosen, _doubts(chosen, others), tuple(notes)


def _doubts(chosen: Series, others: Sequence[Series]) -> tuple[str, ...]:
    doubts = []
    if chosen.is_after_contrast:
        doubts.append(f"{chosen} seems to follow a contrast agent, which biases tissue maps")
    if not chosen.is_named_t1 and (named := [one for one in others if one.is_named_t1]):
        doubts.append(f"{chosen} was taken, though {named[0]} is the one named as a T1")
    return tuple(f"{doubt}. Check the export" for doubt in doubts)


def check_stack(series: Series) -> None:
    """Refuse what dcm2niix would resample, or convert with only a warning."""
    check_size((*series.files[0].shape, len(series.frames)))
    if math.prod(series.files[0].shape) * sum(len(f.frames) for f in series.files) > 4 * MAX_VOXELS:
        raise ScanError(f"{series} has too many echoes to convert. Export the first alone")
    steps = series.steps_mm
    if (doubled := np.flatnonzero(steps <= _SAME_PLACE_MM)).size:
        raise ScanError(
            f"{series} has a doubled slice: slice {doubled[0] + 1} is there twice. Remove the copy"
        )
    usual, worst = np.median(steps), np.argmax(np.abs(steps - np.median(steps)))
    if abs(steps[worst] - usual) > _STEP_TOLERANCE * usual + _SAME_PLACE_MM:
        fault = "a gap, or missing slice," if steps[worst] > usual else "uneven spacing"
        raise ScanError(
            f"{series} has {fault} after slice {worst + 1}: a step of {steps[worst]:.3g} mm "
            f"where the others are {usual:.3g} mm. Export the series again"
        )


def _listed(series: Sequence[Series]) -> str:
    more = f" and {len(series) - _MAX_LISTED} more" if len(series) > _MAX_LISTED else ""
    return ", ".join(map(str, series[:_MAX_LISTED])) + more
