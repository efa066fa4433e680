"""One registration step by step, as in Figure 4 of Zhang and Wang (2015)."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from morphodx.features.pair import Registration
from morphodx.report.figures.colours import (
    GREEN,
    MAGENTA,
    Scale,
    Values,
    backdrop,
    brightness,
    grey,
    marked,
    overlay,
)
from morphodx.report.figures.montage import Montage
from morphodx.report.figures.sheet import MUTED, Box
from morphodx.report.figures.view import View
from morphodx.report.words import millimetres

_ZOOM = 3


@dataclass(frozen=True, eq=False)
class Steps:
    """One slice of a registration. Images run from 0 to 1."""

    moving: Values
    reference: Values
    moved: Values
    warped: Values
    travel_mm: Values  # within the slice, from the moving brain to the reference
    length_mm: Values  # through the slice too
    points: NDArray[np.bool_]  # those past the threshold

    @classmethod
    def of_slice(cls, pair: Registration, brain: NDArray[np.bool_], threshold_mm: float) -> "Steps":
        images = (pair.moving, pair.reference, pair.moved, pair.warped)
        moving, reference, moved, warped = map(brightness, images)
        length_mm = pair.length_mm * brain
        # The field points back at where each point came from.
        travel_mm = -pair.field_mm * brain[..., None]
        return cls(moving, reference, moved, warped, travel_mm, length_mm, length_mm > threshold_mm)


def steps_figure(
    steps: Steps, view: View, *, moving: str, reference: str, place: str, threshold_mm: float
) -> Figure:
    scale = Scale.fitted("Displacement (mm)", steps.length_mm)
    anatomy = backdrop(steps.reference)
    panels = {
        f"A  {moving} (moving)": grey(steps.moving),
        f"B  {reference} (reference)": grey(steps.reference),
        "C  A over B": overlay(steps.moving, steps.reference),
        "D  A after the rigid step": grey(steps.moved),
        "E  D over B": overlay(steps.moved, steps.reference),
        "F  D after the level set": grey(steps.warped),
        "G  F over B": overlay(steps.warped, steps.reference),
        "H  Displacement, D to B": anatomy,
        "I  Enlarged from H": anatomy,
        "J  Enlarged from H": anatomy,
        "K  Length of H": scale.paint(steps.length_mm, steps.reference),
        f"L  Points past {millimetres(threshold_mm)}": marked(steps.points, steps.reference),
    }
    montage = Montage(view, 3, 4, titled_rows=True)
    close_ups = dict(zip("IJ", _close_ups(steps.length_mm, view), strict=True))
    for index, (title, pixels) in enumerate(panels.items()):
        row, column = divmod(index, 4)
        close_up = close_ups.get(title[0])
        montage.title(row, column, title)
        montage.tile(row, column, pixels, close_up)
        if pixels is anatomy:
            montage.arrows(row, column, steps.travel_mm, scale.limit, close_up)
    for letter, close_up in close_ups.items():
        _outline(montage, montage.box(1, 3), close_up, letter)
    montage.swatches(0, {"Moving is brighter": MAGENTA, "Reference is brighter": GREEN})
    montage.arrow_key(1, scale.limit)
    montage.colour_bar(2, scale)
    last = montage.box(2, 3)
    montage.text(last.right, last.bottom + 0.18, place, ha="right", size=8, color=MUTED)
    return montage.figure


def _close_ups(length_mm: Values, view: View) -> list[View]:
    """Return two small windows, apart from each other, where the field is longest."""
    length_mm = length_mm[view.window]
    size = np.maximum(np.array(length_mm.shape) // _ZOOM, 1)
    corner = np.array([part.start for part in view.window])
    strength = uniform_filter(length_mm, size, mode="constant")
    close_ups = []
    for _ in range(2):
        peak = np.array(np.unravel_index(strength.argmax(), strength.shape))
        first = np.clip(peak - size // 2, 0, length_mm.shape - size)
        strength[tuple(map(slice, np.maximum(peak - size, 0), peak + size))] = -1
        window = tuple(map(slice, corner + first, corner + first + size))
        close_ups.append(replace(view, window=window))
    return close_ups


def _outline(montage: Montage, tile: Box, close_up: View, letter: str) -> None:
    view = montage.view
    inches_per_mm = tile.width / view.size_mm[0]
    offset = [close_up.window[0].start - view.window[0].start]
    offset += [view.window[1].stop - close_up.window[1].stop]
    left, top = np.array([tile.left, tile.top]) + inches_per_mm * view.spacing_mm * offset
    box = Box(left, top, *(inches_per_mm * close_up.size_mm))
    montage.polygons([box.corners], facecolors="none", edgecolors="white", linewidths=0.7)
    montage.text(left + 0.06, top + 0.09, letter, color="white", size=8, weight="bold")
