"""The scans before any registration: preparation, the groups' mean brains and the key slices."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL.ImageColor import getrgb

from morphodx.atlas.template import map_on
from morphodx.features.head import STEP_AXIS, STEP_INDEX
from morphodx.features.slices import slice_positions_mm
from morphodx.image.volume import PLANES
from morphodx.report.figures.colours import AMBER, GREEN, MAGENTA, Scale, brightness, grey, overlay
from morphodx.report.figures.montage import Montage
from morphodx.report.figures.sheet import MUTED, PALETTE, Box, Sheet, class_labels, house_style
from morphodx.report.figures.shown import shown_slices
from morphodx.report.figures.view import View, position_label
from morphodx.report.figures.whole_brain import FIRST_MM, SHAPE, plane_at
from morphodx.report.method import steps_behind
from morphodx.study.findings import DisplacementFindings
from morphodx.study.results import Results

_CUTS_MM = (-26, -20, -12)  # each passes through a hippocampus
_WHITE_LEVEL = 0.85
_TISSUES = {"Grey matter": PALETTE[1], "White matter": "#e8e2c8", "CSF": PALETTE[0]}
_TISSUE_COLOURS = np.array([getrgb(colour) for colour in _TISSUES.values()])


@house_style()
def draw(results: Results) -> dict[str, Figure]:
    figures = {"preparation": _head_preparation(results)} if results.from_raw_heads else {}
    if found := results.displacement:
        if not results.from_raw_heads:
            figures["preparation"] = _preparation(results, found)
        figures["mean_brains"] = _mean_brains(results, found)
        fraction = steps_behind(results, "points")["displacement"].key_fraction
        figures["key_slices"] = _key_slices(found, fraction)
    return figures


def _preparation(results: Results, found: DisplacementFindings) -> Figure:
    slices = found.slices
    ((place, k),) = shown_slices(found, 1).items()
    index, sizes = slices.indices[k], results.cohort.people_by_class()
    means = [found.mean_t1[name].take(index, slices.axis) for name in sizes]
    mean, template = np.average(means, axis=0, weights=list(sizes.values())), slices.normal_t1[k]
    as_read = brightness(results.mean_steps["as_read"].take(index, slices.axis))
    montage = Montage(View.of_slices(slices), 1, 4)
    montage.table(
        ["Mean scan, as read", "On the common scale", "Template", "Mean over template"],
        {place: [grey(as_read), grey(mean), grey(template), overlay(mean, template)]},
    )
    montage.swatches(3, {"Mean is brighter": MAGENTA, "Template is brighter": GREEN})
    return montage.figure


def _head_preparation(results: Results) -> Figure:
    steps, frame = results.mean_steps, results.frame
    template = np.moveaxis(frame.normal_t1, STEP_AXIS, 0)[STEP_INDEX]
    t1s = [grey(_WHITE_LEVEL * steps[name]) for name in ("as_read", "aligned", "masked")]
    tissues = (steps["tissues"] @ _TISSUE_COLOURS).clip(0, 255).astype(np.uint8)
    view = View.around(
        steps["aligned"] > 0.1, STEP_AXIS, np.delete(frame.grid.spacing_mm, STEP_AXIS)
    )
    position_mm = slice_positions_mm(frame.grid, STEP_AXIS)[STEP_INDEX]
    montage = Montage(view, 1, 5)
    montage.table(
        [
            "As read, centred",
            "Aligned to the template",
            "Corrected and masked",
            "Tissues",
            "Template",
        ],
        {position_label(STEP_AXIS, position_mm, frame.space.name): [*t1s, tissues, grey(template)]},
    )
    montage.swatches(3, _TISSUES)
    return montage.figure


def _mean_brains(results: Results, found: DisplacementFindings) -> Figure:
    slices = found.slices
    labels = class_labels(results.cohort.classes)
    means = np.array([slices.take(found.mean_t1[name]) for name in labels])
    control, patient = results.cohort.control, results.cohort.patient
    background = slices.take(found.mean_t1[control])
    difference = 100 * (slices.take(found.mean_t1[patient]) - background)
    scale = Scale.fitted("% of white matter's intensity", difference, signed=True)
    rows = {
        place: [*map(grey, means[:, k]), scale.paint(difference[k], background[k])]
        for place, k in shown_slices(found, 2).items()
    }
    montage = Montage(View.of_slices(slices), len(rows), len(labels) + 1)
    montage.table([*labels.values(), f"{labels[patient]} − {labels[control]}"], rows)
    montage.colour_bar(len(labels), scale)
    return montage.figure


def _key_slices(found: DisplacementFindings, fraction: float) -> Figure:
    sheet = Sheet(2.95)
    _variance_curve(sheet.axes(Box(0.7, 0.35, 3.5, 2.05)), found, fraction)
    others = [axis for axis in (2, 1, 0) if axis != found.slices.axis]
    sizes = [np.delete(SHAPE, axis) for axis in others]
    inches_per_mm = min(4.15 / sum(size[0] for size in sizes), 2.3 / SHAPE.max())
    left = 4.5
    for axis, size in zip(others, sizes, strict=True):
        box = Box(left, 0.35, *(inches_per_mm * size))
        _slice_positions(sheet, box, found, axis)
        left = box.right + 0.08
    return sheet.figure


def _variance_curve(axes: Axes, found: DisplacementFindings, fraction: float) -> None:
    slices, is_key = found.slices, found.is_key
    curve = found.variance_by_slice / (found.variance_by_slice[slices.indices].max() or 1)
    x, y = slices.positions_mm, curve[slices.indices]
    axes.plot(slice_positions_mm(slices.frame.grid, slices.axis), curve, color=PALETTE[0])
    axes.plot(x[is_key], y[is_key], "o", color=AMBER, mec=MUTED, ms=5.5, label="Key slice")
    axes.plot(x[~is_key], y[~is_key], "o", color="white", mec=MUTED, ms=4, label="Other candidate")
    axes.axhline(fraction, color=MUTED, ls="--", lw=0.8, label=f"{fraction:.0%} of the largest")
    axes.update_datalim([(x[0] - 1, 0), (x[-1] + 1, 0)])  # a single slice has no extent
    axes.set_ylim(0, 1.08 * max(curve.max(), 1))
    axes.set_xlabel(f"{slices.frame.space.name} {'xyz'[slices.axis]} (mm)")
    axes.set_ylabel("Inter-class variance (relative)")
    axes.locator_params(nbins=6)
    axes.legend(loc=(-0.08, 1.02), ncols=3, handletextpad=0.3, columnspacing=0.9, handlelength=1.5)


def _slice_positions(sheet: Sheet, box: Box, found: DisplacementFindings, axis: int) -> None:
    """Draw the key slices on the whole template, which shows where a slab lies too."""
    slices, space = found.slices, found.slices.frame.space
    template = map_on("t1", plane_at(axis, _CUTS_MM[axis]), space).squeeze(axis)
    view = View(axis, np.ones(2), tuple(slice(0, size) for size in template.shape))
    sheet.picture(box, view.upright(grey(template)))

    along = (slices.positions_mm[found.is_key] - FIRST_MM[slices.axis] + 0.5) / SHAPE[slices.axis]
    if slices.axis == min({0, 1, 2} - {axis}):
        lines = [[(x, box.top), (x, box.bottom)] for x in box.left + box.width * along]
    else:
        lines = [[(box.left, y), (box.right, y)] for y in box.bottom - box.height * along]
    sheet.lines(lines, colors=AMBER, linewidths=0.9, alpha=0.8, snap=False)
    sheet.sides(box, view.sides)
    title = f"{PLANES[axis].capitalize()}, {position_label(axis, _CUTS_MM[axis], space.name)}"
    sheet.text(box.centre, box.top - 0.07, title, va="baseline", size=8.5)
