"""Where grey matter differs: the figures of Wang et al. (2021)."""

import math
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from morphodx.features.slices import slice_positions_mm
from morphodx.image.volume import PLANES, Volume
from morphodx.report.facts import is_slab, thinnest_axis
from morphodx.report.figures.colours import Scale, Values
from morphodx.report.figures.montage import Montage, colour_bar
from morphodx.report.figures.sheet import (
    MUTED,
    PALETTE,
    WIDTH,
    Box,
    Sheet,
    class_labels,
    house_style,
)
from morphodx.report.figures.view import View, position_label
from morphodx.report.figures.whole_brain import MIDLINE, SHAPE, Image, WholeBrain, on_box
from morphodx.report.method import chosen_heights_mm, steps_behind
from morphodx.report.words import millimetres
from morphodx.study.grey_findings import Contrast, GreyMatterFindings
from morphodx.study.results import Results

_EVERY, _ENOUGH_TILES = 4, 12  # the paper's montage has every fourth slice
_SIDE, _GAP, _TITLE, _FOOTER = 2.4, 0.06, 0.28, 0.62
_NOTHING = "No voxel is significant"
# Title, the axis looked along, its slices from the eye inward, and whether the picture is mirrored.
_SURFACES = (
    (
        ("Left hemisphere", 0, slice(0, MIDLINE), True),
        ("Right hemisphere", 0, slice(None, MIDLINE, -1), False),
        ("From above", 2, slice(None, None, -1), False),
    ),
    (
        ("Left, from the midline", 0, slice(MIDLINE - 3, None, -1), False),
        ("Right, from the midline", 0, slice(MIDLINE + 3, None), True),
        ("From below", 2, slice(None), True),
    ),
)

Tile = tuple[str, int, Image, bool]  # title, axis, image, whether it is mirrored


@house_style()
def draw(results: Results) -> dict[str, Figure]:
    if not (found := results.grey_matter):
        return {}
    labels = class_labels(results.cohort.classes)
    names = [f"{labels[each.patient]} − {labels[each.control]}" for each in found.contrasts]
    scale = t_scale(found)
    brain = WholeBrain.around(found.frame.grid, found.frame.space)
    significant = on_box(Volume(found.main.thresholded, found.frame.grid))
    band_mm = chosen_heights_mm(steps_behind(results, "voxel-test")["grey"], found.frame)
    axis = thinnest_axis(results) if is_slab(results) else PLANES.index("axial")
    return {
        "grey_overlay": _overlay(found, names, brain, scale),
        "grey_rendering": _rendering(significant, names[0], brain, scale),
        "grey_montage": _montage(found, axis, names[0], scale),
        "grey_by_slice": _by_slice(found, names, band_mm),
    }


def t_scale(found: GreyMatterFindings) -> Scale:
    tested = found.main.t[found.mask]
    return Scale.fitted("t (blue: less grey matter)", tested, signed=True, least=6)


def _peak_mm(found: GreyMatterFindings) -> Values:
    """Return the strongest significant voxel; failing that, the strongest of all."""
    t = found.main.thresholded if found.main.thresholded.any() else found.main.t
    strength = np.where(found.mask, np.abs(t), -1)
    return found.frame.grid.to_mm(np.array(np.unravel_index(strength.argmax(), t.shape)))


def _overlay(
    found: GreyMatterFindings, names: list[str], brain: WholeBrain, scale: Scale
) -> Figure:
    grid, space, peak = found.frame.grid, found.frame.space.name, np.rint(_peak_mm(found))
    maps = {f"{names[0]}, every voxel": found.main.t} | {
        f"{name}, {'significant' if each.thresholded.any() else 'none significant'}": (
            each.thresholded
        )
        for name, each in zip(names, found.contrasts, strict=True)
    }
    titles = [position_label(axis, peak[axis], space) for axis in range(3)]
    rows = {
        label: [
            (titles[axis], axis, brain.cut(Volume(values, grid), axis, peak[axis]), False)
            for axis in range(3)
        ]
        for label, values in maps.items()
    }
    return _tiles(rows, scale, titled_rows=False).figure


def _rendering(significant: Values, name: str, brain: WholeBrain, scale: Scale) -> Figure:
    outer, inner = (
        [
            (title, axis, brain.surface(significant, axis, rays), is_mirrored)
            for title, axis, rays, is_mirrored in row
        ]
        for row in _SURFACES
    )
    through = [
        (
            f"{PLANES[axis].capitalize()} projection",
            axis,
            brain.projection(significant, axis),
            False,
        )
        for axis in range(3)
    ]
    rows = {"Outer surface": outer, "Inner and lower surfaces": inner, "Seen through": through}
    sheet = _tiles(rows, scale, titled_rows=True)
    _name(sheet, name, is_empty=not significant.any())
    return sheet.figure


def _tiles(rows: dict[str, list[Tile]], scale: Scale, *, titled_rows: bool) -> Sheet:
    """Draw three square views a row."""
    left, pitch = (WIDTH - 3 * _SIDE - 2 * _GAP) / 2, _SIDE + (_TITLE if titled_rows else _GAP)
    bottom = _TITLE + (len(rows) - 1) * pitch + _SIDE
    sheet = Sheet(bottom + _FOOTER)
    for row, (label, tiles) in enumerate(rows.items()):
        top = _TITLE + row * pitch
        size = min(8.5, 125 * _SIDE / len(label))
        sheet.text(left - 0.13, top + _SIDE / 2, label, rotation=90, size=size, color=MUTED)
        for column, (title, axis, image, is_mirrored) in enumerate(tiles):
            box = Box(left + column * (_SIDE + _GAP), top, _SIDE, _SIDE)
            values, anatomy = (_squared(each) for each in image)
            view = View(axis, np.ones(2), (slice(0, SHAPE.max()),) * 2)
            order = -1 if is_mirrored else 1
            sheet.picture(box, view.upright(scale.paint(values, anatomy))[:, ::order])
            sheet.sides(box, view.sides[::order])
            if titled_rows or row == 0:
                sheet.text(box.centre, box.top - 0.07, title, va="baseline", size=8.5)
    colour_bar(sheet, Box(WIDTH / 2 - 1, bottom + 0.12, 2, 0.09), scale)
    return sheet


def _squared(image: Values) -> Values:
    return np.pad(image, [(gap // 2, gap - gap // 2) for gap in SHAPE.max() - image.shape])


def _name(sheet: Sheet, name: str, *, is_empty: bool) -> None:
    y = sheet.figure.get_figheight() - 0.4
    sheet.text(WIDTH / 2 - 1.4, y, name, ha="right")
    if is_empty:
        sheet.text(WIDTH / 2 + 1.4, y, _NOTHING, ha="left", weight="bold")


def montage_slices(found: GreyMatterFindings, axis: int) -> Values:
    """Return every fourth slice that was tested, or closer ones where there are few."""
    tested = np.flatnonzero(np.moveaxis(found.mask, axis, 0).any(axis=(1, 2)))
    step = int(np.clip(len(tested) // _ENOUGH_TILES, 1, _EVERY))
    return tested[(len(tested) - 1) % step // 2 :: step]


def _montage(found: GreyMatterFindings, axis: int, name: str, scale: Scale) -> Figure:
    frame, indices = found.frame, montage_slices(found, axis)
    view = View.of_frame(frame, axis)
    columns = min(len(indices), 5 if len(indices) <= 15 else 7)
    montage = Montage(view, math.ceil(len(indices) / columns), columns, titled_rows=True)
    positions_mm = slice_positions_mm(frame.grid, axis)
    for place, index in enumerate(indices):
        row, column = divmod(place, columns)
        t, t1 = (each.take(index, axis) for each in (found.main.thresholded, frame.template.t1))
        montage.tile(row, column, scale.paint(t, t1))
        montage.title(row, column, position_label(axis, positions_mm[index], frame.space.name))
    montage.colour_bar(0, scale, span=columns)
    _name(montage, name, is_empty=not found.main.thresholded.any())
    return montage.figure


def _by_slice(
    found: GreyMatterFindings, names: list[str], band_mm: tuple[float, float] | None
) -> Figure:
    grid, sheet = found.frame.grid, Sheet(max(2.9, 0.8 + 0.38 * len(names)))
    box = Box(0.85, 0.2, 6.0 - 0.045 * max(map(len, names)), sheet.figure.get_figheight() - 0.75)
    axes, z_mm, half_mm = sheet.axes(box), slice_positions_mm(grid, 2), grid.spacing_mm[2] / 2
    edges_mm, most = np.append(z_mm - half_mm, z_mm[-1] + half_mm), 0
    if band_mm:
        axes.axvspan(*band_mm, color="#fff0c8", lw=0, label="Read by the classifiers")
    for name, contrast, colour in zip(names, found.contrasts, cycle(PALETTE), strict=False):
        for label, counts, dashes in _counts(contrast):
            axes.stairs(counts, edges_mm, color=colour, ls=dashes, lw=1.4, label=f"{name}: {label}")
            most = max(most, counts.max())
    if found.main.thresholded.any():
        x_mm = z_mm[found.main.voxels_by_slice().sum(axis=1).argmax()]
        axes.axvline(x_mm, color=MUTED, lw=0.7, ls=":", label=f"Most, at {millimetres(x_mm)}")
    if not most:
        sheet.text(box.centre, box.middle, _NOTHING, weight="bold")
    tested_mm = z_mm[found.mask.any(axis=(0, 1))]
    axes.set(xlim=(tested_mm[0] - 2 * half_mm, tested_mm[-1] + 2 * half_mm))
    axes.set(ylim=np.array([-0.02, 1.06]) * max(most, 1), ylabel="Significant voxels")
    axes.set_xlabel(f"Axial slice, {found.frame.space.name} z (mm)")
    axes.yaxis.set_label_coords(-0.58 / box.width, 0.5)
    axes.locator_params(nbins=6, integer=True)
    axes.legend(loc="center left", bbox_to_anchor=(1.01, 0.5))
    return sheet.figure


def _counts(contrast: Contrast) -> list[tuple[str, Values, str]]:
    counts = contrast.voxels_by_slice()
    less, more = counts["smaller"].to_numpy(), counts["larger"].to_numpy()
    return [
        ("less" if less.any() else "none less", less, "-"),
        *([("more", more, "--")] if more.any() else []),
    ]
