"""The figure of `register`."""

import numpy as np
from matplotlib.figure import Figure

from morphodx.features.slices import default_axis, slice_positions_mm
from morphodx.report.figures.colours import Scale, Values, brightness, grey
from morphodx.report.figures.montage import Montage
from morphodx.report.figures.sheet import WIDTH, house_style
from morphodx.report.figures.steps import Steps, steps_figure
from morphodx.report.figures.view import View, position_label
from morphodx.study.findings import PairFindings

_FOREGROUND = 0.08  # of the reference's brightness


@house_style()
def pair_figure(findings: PairFindings) -> Figure:
    """Draw the middle coronal slice of a registration, or the middle slice of a slab.

    A sagittal slice may hold a face in profile, so only its arrows are drawn.
    """
    grid, pair = findings.grid, findings.registration
    axis = default_axis(grid)
    index = grid.shape[axis] // 2

    def cut(volume: Values) -> Values:
        return volume.take(index, axis) if volume.ndim == 3 else volume

    images = (pair.moving, pair.reference, pair.moved, pair.warped)
    moving, reference, moved, warped = (brightness(cut(image)) for image in images)
    field_mm = pair.field_mm
    if pair.reference.ndim == 3:
        field_mm = np.delete(field_mm.take(index, axis), axis, axis=-1)
    spacing_mm = np.delete(grid.spacing_mm, axis)
    position_mm = slice_positions_mm(grid, axis)[index]
    place = position_label(axis, position_mm, findings.space or "Reference's own")
    if axis == 0:
        view = View.around(np.ones(reference.shape, bool), axis, spacing_mm)
        return _arrows_alone(-field_mm, view, place)

    shown = np.maximum(reference, moved) > _FOREGROUND
    travel_mm, length_mm = -field_mm * shown[..., None], cut(pair.length_mm) * shown
    return steps_figure(
        Steps(moving, reference, moved, warped, travel_mm, length_mm, cut(findings.points)),
        View.around(shown | (moving > _FOREGROUND), axis, spacing_mm),
        moving="First scan",
        reference="Second scan",
        place=place,
        threshold_mm=findings.threshold_mm,
    )


def _arrows_alone(travel_mm: Values, view: View, place: str) -> Figure:
    longest_mm = Scale.fitted("", np.linalg.norm(travel_mm, axis=-1)).limit
    montage = Montage(view, 1, 1)
    title = f"Displacement at {place}. A sagittal image could show a face, so none is drawn."
    montage.text(WIDTH / 2, 0.15, title)
    montage.tile(0, 0, grey(np.zeros(travel_mm.shape[:2])))
    montage.arrows(0, 0, travel_mm, longest_mm)
    montage.arrow_key(0, longest_mm)
    return montage.figure
