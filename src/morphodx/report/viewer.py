"""The content of the report's slice viewer: group maps, each packed into one small image."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from morphodx.cohort import Cohort
from morphodx.features.frame import Frame
from morphodx.features.slices import slice_positions_mm
from morphodx.image.volume import PLANES, filled_planes
from morphodx.report.facts import is_slab, thinnest_axis
from morphodx.report.figures import grey, patterns, regions
from morphodx.report.figures.colours import Scale, Values, backdrop_level
from morphodx.report.figures.view import View, position_label
from morphodx.report.images import jpeg_address, png_address
from morphodx.report.method import shown_patterns
from morphodx.study.findings import DisplacementFindings
from morphodx.study.results import Results

_MAX_VOXELS = 2_000_000  # a larger box, such as a whole brain at 1 mm, gives every second voxel
_LEVELS = 16  # colours on each side of zero


class Layer(NamedTuple):
    title: str
    caption: str
    values: Values  # on the frame
    scale: Scale


def viewer_content(results: Results) -> list[dict[str, Any]]:
    """Return the stacks of slices. Maps in one stack share its template and its position."""
    frame, stacks = results.frame, []
    if layers := [*_grey_layers(results), *_pattern_layers(results)]:
        axes = [thinnest_axis(results)] if is_slab(results) else [0, 1, 2]
        stacks.append(stack_of(layers, frame, _kept_voxels(frame), axes))
    if found := results.displacement:
        kept = _kept_voxels(frame)
        kept[found.slices.axis] = found.slices.indices
        layers = [*_displacement_layers(found, results.cohort)]
        stacks.append(stack_of(layers, frame, kept, [found.slices.axis]))
    return stacks


def _grey_layers(results: Results) -> Iterator[Layer]:
    if not (found := results.grey_matter):
        return
    scale = grey.t_scale(found)
    for each in found.contrasts:
        title = f"Grey matter, {each.patient} − {each.control}"
        if each.thresholded.any():
            caption = "Voxels at which the groups differ significantly."
            yield Layer(f"{title}: significant voxels", caption, each.thresholded, scale)
        if each is found.main:
            caption = "Not thresholded, so it may show only noise."
            yield Layer(f"{title}: every voxel", caption, each.t, scale)


def _pattern_layers(results: Results) -> Iterator[Layer]:
    if results.patterns:
        first = shown_patterns(results.patterns)[0]
        yield Layer(
            f"The model's pattern, {first.patient}: {first.measure}",
            "What goes with the headline's score. Not thresholded, so it may show only noise.",
            patterns.on_grid(first, results.frame.grid),
            patterns.pattern_scale(results.patterns, results.cohort),
        )


def _displacement_layers(found: DisplacementFindings, cohort: Cohort) -> Iterator[Layer]:
    change_scale, share_scale = regions.scales(found)
    caption = "Only the slices that were registered. Not thresholded, so it may show only noise."
    title = f"Volume, {cohort.patient} against {cohort.control}"
    yield Layer(title, caption, found.volume_change_percent, change_scale)
    for name in (cohort.patient, cohort.control):
        title = f"Displacement from the template, {name}"
        yield Layer(title, caption, 100 * found.share_past[name], share_scale)


def _kept_voxels(frame: Frame) -> list[NDArray[np.intp]]:
    """Return the indices along each axis of the box around the brain."""
    kept = [np.flatnonzero(planes) for planes in filled_planes(frame.reach)]
    spans = [each[-1] + 1 - each[0] for each in kept]
    step = int(np.ceil(np.cbrt(np.prod(spans) / _MAX_VOXELS)))
    return [np.arange(each[0], each[-1] + 1, step) for each in kept]


def stack_of(
    layers: list[Layer], frame: Frame, kept: list[NDArray[np.intp]], axes: list[int]
) -> dict[str, Any]:
    """Return maps and the template at the `kept` voxels, to be cut across `axes`."""
    shape, box = np.array([len(each) for each in kept]), np.ix_(*kept)
    # The longest axis runs along the image's rows, as browsers limit an image's height.
    order = np.argsort(shape, kind="stable")
    strides = np.array([shape[order[1:]].prod(), shape[order[2]], 1])[np.argsort(order)]

    def packed(voxels: NDArray[np.uint8]) -> Image.Image:
        return Image.fromarray(voxels.transpose(order).reshape(-1, shape.max()))

    maps, values = [], [np.nan_to_num(layer.values[box]) for layer in layers]
    for layer, voxels in zip(layers, values, strict=True):
        scale, bar = layer.scale, Image.fromarray(layer.scale.bar())
        levels = np.rint(np.clip(voxels / scale.limit, -1, 1) * _LEVELS) + _LEVELS
        image = packed(levels.astype(np.uint8))
        image.putpalette(scale.rgba(np.linspace(-1, 1, 2 * _LEVELS + 1)).tobytes(), "RGBA")
        maps.append({"layer": layer, "picture": png_address(image), "bar": png_address(bar)})

    template = packed(backdrop_level(frame.template.t1[box]))
    size_mm = frame.grid.spacing_mm * [np.ptp(each) + 1 for each in kept]
    planes = [
        {
            "axis": axis,
            "name": PLANES[axis],
            "sides": View.of_frame(frame, axis).sides,
            "size_mm": np.delete(size_mm, axis).round(1).tolist(),
            "places": [
                position_label(axis, position_mm, frame.space.name)
                for position_mm in slice_positions_mm(frame.grid, axis)[kept[axis]]
            ],
        }
        for axis in axes
    ]
    peak = np.unravel_index(np.abs(values[0]).argmax(), values[0].shape)
    return {
        "geometry": {"shape": shape.tolist(), "strides": strides.tolist(), "at": [*map(int, peak)]},
        "template": jpeg_address(template, quality=80),
        "planes": planes,
        "maps": maps,
    }
