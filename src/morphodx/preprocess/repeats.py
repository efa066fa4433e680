"""Average the repeats of one visit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from morphodx.image.background import with_dark_background, without_stray_values
from morphodx.image.files import read_with_warnings
from morphodx.image.volume import Floats, Floats32, Volume
from morphodx.preprocess.repeat_fit import Fit, Sketch, fit_repeat
from morphodx.preprocess.sampling import sampled_within
from morphodx.runtime.errors import ScanError

# The correlation of fine detail below which two aligned images are not of one head.
# Real repeats (OASIS-1) give 0.98 or more, and two people 0.1 to 0.4.
MIN_LIKENESS = 0.7


@dataclass(frozen=True, eq=False)
class _Mean:
    volume: Volume
    notes: dict[Path, str]  # for each file in it
    warnings: list[str]
    unlike: list[Path]


def average_repeats(files: Sequence[Path]) -> tuple[Volume, tuple[str, ...], tuple[str, ...]]:
    """Return the mean on the first's grid and scale, warnings and notes.

    The first may itself be the odd one out, so the largest set of files that agree is taken.
    """
    faults: dict[Path, str] = {}
    best: _Mean | None = None
    rest = list(files)
    while len(rest) > (len(best.notes) if best else 0):
        try:
            mean = _mean_on(rest[0], rest[1:], faults)
        except ScanError as error:
            faults[rest.pop(0)] = str(error)
            continue
        best = mean if best is None or len(mean.notes) > len(best.notes) else best
        rest = mean.unlike.copy()
    if best is None:
        raise ScanError(f"no repeat can be used. {files[0].name}: {faults[files[0]]}")
    unlike = (
        f"it does not show the same head as {next(iter(best.notes)).name}, or is badly blurred. "
        "Check whose scans these are"
    )
    left_out = [
        f"the repeat {file.name} was left out: {faults.get(file, unlike)}"
        for file in files
        if file not in best.notes
    ]
    note = f"{'Averaged' if len(best.notes) > 1 else 'Took'} {', '.join(best.notes.values())}"
    return best.volume, (*left_out, *dict.fromkeys(best.warnings)), (note,)


def _mean_on(anchor: Path, others: Sequence[Path], faults: dict[Path, str]) -> _Mean:
    first, first_sketch, warnings = _read(anchor)
    total, counts = first.data, np.ones(first.grid.shape, np.uint8)
    # What was erased from the first, such as a face, stays erased.
    kept = total != 0
    notes, unlike = {anchor: anchor.name}, []
    for file in others:
        try:
            repeat, sketch, doubts = _read(file)
        except ScanError as error:
            faults[file] = str(error)
            continue
        fit = fit_repeat(first_sketch, sketch)
        if not fit.likeness >= MIN_LIKENESS:
            unlike.append(file)
            continue
        moved = sampled_within(repeat, first.grid, fit.first_mm_to_repeat_mm)
        counted = kept & (moved != 0)
        _add(total, moved, counted, fit.gain)
        counts += counted
        notes[file] = f"{file.name} ({_motion(fit, first_sketch.centre_mm)})"
        warnings += doubts
    total /= counts
    return _Mean(first.transposed(), notes, warnings, unlike)


def _read(file: Path) -> tuple[Volume, Sketch, list[str]]:
    volume, warnings = read_with_warnings(file)
    data = with_dark_background(without_stray_values(volume.data))
    in_c_order = Volume(data, volume.grid).transposed()
    return in_c_order, Sketch.of(in_c_order), list(warnings)


def _add(total: Floats32, moved: Floats32, counted: NDArray[np.bool_], gain: float) -> None:
    # Plane by plane, the temporary arrays stay in the processor's cache.
    for plane, values, weights in zip(total, moved, counted, strict=True):
        plane += values * weights * np.float32(gain)


def _motion(fit: Fit, centre_mm: Floats) -> str:
    matrix = fit.first_mm_to_repeat_mm
    shift_mm = np.linalg.norm(matrix[:3] @ [*centre_mm, 1] - centre_mm)
    turn_degrees = np.degrees(np.arccos(np.clip((np.trace(matrix[:3, :3]) - 1) / 2, -1, 1)))
    return f"moved {shift_mm:.1f} mm and {turn_degrees:.1f}°"
