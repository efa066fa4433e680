"""Find whether a cohort's scans are grey-matter maps, and that they were all made alike."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, template_fit, template_on
from morphodx.atlas.spaces import STANDARD_SPACES
from morphodx.cohort.map_names import GREY, MapName, parse_name
from morphodx.features.frame import Frame
from morphodx.image.header import read_header
from morphodx.runtime.cache import Cache
from morphodx.runtime.errors import MorphodxError
from morphodx.study.aligned import OneGrid
from morphodx.study.blank_planes import frame_of
from morphodx.study.contents import T1, Contents
from morphodx.study.head_size import head_size_files
from morphodx.study.tissue_maps import (
    SMOOTH,
    SURELY_ROUGH,
    SURELY_SMOOTH,
    Making,
    TissueMaps,
    as_grey,
    is_plainly_a_map,
    maker_in_words,
    smoothing_in_words,
)


def tissue_maps(scans: OneGrid, places: dict[str, str], cache: Cache) -> TissueMaps | None:
    """Return the scans if they are grey-matter maps, all made alike; None if none is a map."""
    contents, glances = Contents(scans.mean.grid), scans.glances
    tissues = {scan: contents.of_map(glance) for scan, glance in glances.items()}
    names = {scan: parse_name(scan) for scan in places}
    if not any(tissues.values()) and not any(names.values()):
        return None
    kinds = {scan: contents.of(glance) for scan, glance in glances.items()}
    if not any(tissues.values()) and T1 in kinds.values():
        return None
    for scan, name in names.items():
        tissue = tissues[scan] or (name.tissue if name else GREY)
        if tissue != GREY:
            raise MorphodxError(
                f"{places[scan]} is a {tissue} map. Give grey-matter maps (such as mwc1 or mwp1) "
                "or T1 images."
            )
    words = {T1: "a T1 image", GREY: "a grey-matter map"}
    _require_alike("kinds of scan", {s: words[k] for s, k in kinds.items() if k in words}, places)

    makers = {s: maker_in_words(n.producer if n else None) for s, n in names.items()}
    _require_alike("producers", makers, places)
    _require_alike("modulations", {s: n.modulation for s, n in names.items() if n}, places)
    roughness = {scan: glances[scan].roughness for scan in places if tissues[scan]}
    is_smoothed = _are_smoothed(names, roughness, places)
    is_divided = all(map(head_size_files, places))
    first, name = next(iter(names.items()))
    making = Making(None, None, None, is_smoothed, is_divided)
    if name:
        making = Making(name.producer, name.modulation, name.smoothing, is_smoothed, is_divided)
    return TissueMaps(_frame_of(scans, first), making, scans.content_keys, cache, _mirrored(places))


def _mirrored(scans: Iterable[str]) -> frozenset[str]:
    """One tool stores every map the same way round, so the fewer were changed afterwards."""
    by_hand: tuple[set[str], set[str]] = (set(), set())
    for scan in scans:
        by_hand[bool(np.linalg.det(read_header(Path(scan)).grid.vox_to_mm) < 0)].add(scan)
    fewer = min(by_hand, key=len)
    return frozenset(fewer)


def _are_smoothed(
    names: Mapping[str, MapName | None], roughness: dict[str, float], places: dict[str, str]
) -> bool:
    """Either the names or the content can say so, and neither may differ between scans."""
    marks = {scan: name.smoothing for scan, name in names.items() if name}
    by_name = {s: smoothing_in_words(m) for s, m in marks.items()}
    by_content = {
        scan: "smoothed" if value < SMOOTH else "not smoothed"
        for scan, value in roughness.items()
        if not SURELY_SMOOTH < value < SURELY_ROUGH
    }
    _require_alike("smoothings", by_name, places)
    _require_alike("smoothings", by_content, places)
    return any(marks.values()) or bool(np.median([*roughness.values()] or 1) < SMOOTH)


def refuse_maps_among_heads(places: dict[str, str]) -> None:
    """What is not on one standard grid is taken for raw heads, unless it is plainly a map."""
    for scan, place in places.items():
        if is_plainly_a_map(scan):
            raise MorphodxError(
                f"{place} is a tissue map, but the scans are not all grey-matter maps on one grid "
                "in a standard space. Give normalised maps from one tool (such as mwc1 or mwp1), "
                "or T1 images alone."
            )


def _require_alike(what: str, by_scan: Mapping[str, str], places: dict[str, str]) -> None:
    examples = {value: scan for scan, value in reversed(list(by_scan.items()))}
    if len(examples) > 1:
        (one, one_scan), (other, other_scan), *_ = examples.items()
        raise MorphodxError(
            f"The cohort mixes {what}: {places[one_scan]} is {one}, but {places[other_scan]} is "
            f"{other}. That difference would pass for anatomy. Give scans that were all made alike."
        )


def _frame_of(scans: OneGrid, example: str) -> Frame:
    greys = (as_grey(template_on(scans.mean.grid, space)) for space in STANDARD_SPACES)
    fits = [template_fit(scans.mean.data, template) for template in greys]
    if max(fits) < MIN_TEMPLATE_FIT:
        raise MorphodxError(
            f"The scans, such as {example}, do not look like grey-matter maps in a standard space: "
            f"their mean fits the template by {max(fits):.2f}, and {MIN_TEMPLATE_FIT} is needed. "
            "Give maps that are normalised to MNI space."
        )
    return frame_of(scans.mean, STANDARD_SPACES[int(np.argmax(fits))])
