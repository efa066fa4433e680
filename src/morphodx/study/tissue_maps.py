"""Grey-matter maps that another tool, or `morphodx preprocess`, has put on one standard grid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, Template, template_fit, template_on
from morphodx.atlas.spaces import STANDARD_SPACES
from morphodx.features.frame import Frame, make_frame
from morphodx.features.images import Kind
from morphodx.features.kinds import USUAL_ICV_ML, MapImages
from morphodx.preprocess.quality import Verdict
from morphodx.runtime.cache import Cache, digest
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.study.aligned import OneGrid, read_standard, with_mean_one
from morphodx.study.contents import T1, Contents
from morphodx.study.map_names import (
    GREY,
    MODULATED,
    NATIVE_NAME,
    MapName,
    head_size_files,
    intracranial_ml,
    parse_name,
)
from morphodx.study.scans import Prepared

# `Glance.roughness`: a map is smoothed under the middle one, and plainly so or not past the others.
_SURELY_SMOOTH, _SMOOTH, _SURELY_ROUGH = 0.08, 0.12, 0.2


@dataclass(frozen=True, eq=False)
class TissueMaps:
    frame: Frame
    grey_template: Template  # with grey matter in place of its T1
    content_keys: dict[str, str]  # by scan, as the next
    head_sizes: dict[str, tuple[Path, ...]]  # empty unless every scan has its files
    keeps_head_size: bool
    is_smoothed: bool
    description: str
    cache: Cache
    kind = Kind.MAP

    def prepare(self, scan: str) -> Prepared:
        frame, grey = self.frame, read_standard(scan).data
        fit = template_fit(grey, self.grey_template)
        try:
            scale = USUAL_ICV_ML / intracranial_ml(self.head_sizes[scan]) if self.head_sizes else 1
        except ScanError as error:
            return Prepared(Verdict("fail", str(error), fit))
        grey = grey * np.float32(scale)
        misfit = (
            f"it fits the template's grey matter by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. "
            f"Check that it is a grey-matter map, in {frame.space.name} space like the others"
        )
        key = digest(self.content_keys[scan], scale)
        return Prepared(
            Verdict("fail", misfit, fit) if fit < MIN_TEMPLATE_FIT else Verdict("pass", None, fit),
            images=MapImages(frame, grey.clip(0, 1), key, self.cache, grey, self.is_smoothed),
            brain_fraction=float(grey.sum(dtype=np.float64)) * frame.grid.voxel_ml / USUAL_ICV_ML,
            steps={"as_read": with_mean_one(grey)},
            notes=self.description,
            keeps_head_size=self.keeps_head_size,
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

    makers = {s: f"made by {n.producer}" if n else "of an unknown maker" for s, n in names.items()}
    _require_alike("producers", makers, places)
    _require_alike("modulations", {s: n.modulation for s, n in names.items() if n}, places)
    roughness = {scan: glances[scan].roughness for scan in places if tissues[scan]}
    is_smoothed = _are_smoothed(names, roughness, places)
    head_sizes = {scan: head_size_files(scan) for scan in places}
    if not all(head_sizes.values()):
        head_sizes = {}

    first, name = next(iter(names.items()))
    facts = [f"Grey-matter map {makers[first]}", *([name.modulation] if name else [])]
    facts.append("smoothed already" if is_smoothed else "not smoothed by its maker")
    keeps_head_size = not head_sizes and (name is None or name.modulation == MODULATED)
    if head_sizes:
        facts.append("divided by intracranial volume")
    elif keeps_head_size:
        facts.append("head size not removed, since not every scan has an intracranial volume")
    frame, grey_template = _frame_of(scans, first)
    return TissueMaps(
        frame,
        grey_template,
        scans.content_keys,
        head_sizes,
        keeps_head_size,
        is_smoothed,
        "; ".join(facts),
        cache,
    )


def _are_smoothed(
    names: Mapping[str, MapName | None], roughness: dict[str, float], places: dict[str, str]
) -> bool:
    """Either the names or the content can say so, and neither may differ between scans."""
    marks = {scan: name.smoothing for scan, name in names.items() if name}
    by_name = {s: f"smoothed ({m.strip('_')})" if m else "not smoothed" for s, m in marks.items()}
    by_content = {
        scan: "smoothed" if value < _SMOOTH else "not smoothed"
        for scan, value in roughness.items()
        if not _SURELY_SMOOTH < value < _SURELY_ROUGH
    }
    _require_alike("smoothings", by_name, places)
    _require_alike("smoothings", by_content, places)
    return any(marks.values()) or bool(np.median([*roughness.values()] or 1) < _SMOOTH)


def refuse_maps_among_heads(places: dict[str, str]) -> None:
    """What is not on one standard grid is taken for raw heads, unless it is plainly a map."""
    for scan, place in places.items():
        if (parse_name(scan) or NATIVE_NAME.search(Path(scan).name)) and _is_a_map(scan):
            raise MorphodxError(
                f"{place} is a tissue map, but the scans are not all grey-matter maps on one grid "
                "in a standard space. Give normalised maps from one tool (such as mwc1 or mwp1), "
                "or T1 images alone."
            )


def _is_a_map(scan: str) -> bool:
    """Much of a map is pure tissue, or empty; a T1 image that is scaled from 0 to 1 has neither."""
    try:
        values = read_standard(scan).data.ravel()[::7]
    except ScanError:
        return False
    tissue = values[values > 0.1]
    if not 0 < 3 * tissue.size < values.size or np.percentile(tissue, 90) > 2:
        return False
    return bool(parse_name(scan)) or bool(tissue.max() < 1.01 and (tissue > 0.95).mean() > 0.15)


def _require_alike(what: str, by_scan: Mapping[str, str], places: dict[str, str]) -> None:
    examples = {value: scan for scan, value in reversed(list(by_scan.items()))}
    if len(examples) > 1:
        (one, one_scan), (other, other_scan), *_ = examples.items()
        raise MorphodxError(
            f"The cohort mixes {what}: {places[one_scan]} is {one}, but {places[other_scan]} is "
            f"{other}. That difference would pass for anatomy. Give scans that were all made alike."
        )


def _frame_of(scans: OneGrid, example: str) -> tuple[Frame, Template]:
    templates = ((space, template_on(scans.mean.grid, space)) for space in STANDARD_SPACES)
    greys = [(space, replace(template, t1=template.grey)) for space, template in templates]
    fits = [template_fit(scans.mean.data, template) for _, template in greys]
    if max(fits) < MIN_TEMPLATE_FIT:
        raise MorphodxError(
            f"The scans, such as {example}, do not look like grey-matter maps in a standard space: "
            f"their mean fits the template by {max(fits):.2f}, and {MIN_TEMPLATE_FIT} is needed. "
            "Give maps that are normalised to MNI space."
        )
    space, template = greys[int(np.argmax(fits))]
    return make_frame(scans.mean.grid, space), template
