"""Grey-matter maps that another tool, or `morphodx preprocess`, has put on one standard grid."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, Template, template_fit
from morphodx.cohort.map_names import MODULATED, NATIVE_NAME, parse_name
from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.features.kinds import USUAL_ICV_ML, MapImages
from morphodx.image.volume import Floats32
from morphodx.preprocess.quality import Verdict
from morphodx.runtime.cache import Cache, checksum, digest
from morphodx.runtime.errors import ScanError
from morphodx.study.aligned import file_key, prepare_unchanged, read_standard
from morphodx.study.blank_planes import judge_on_frame
from morphodx.study.contents import Glance
from morphodx.study.copies import fingerprint
from morphodx.study.head_size import head_size_files, intracranial_ml
from morphodx.study.scans import Identity, Prepared

# `Glance.roughness`: a map is smoothed under the middle one, and plainly so or not past the others.
SURELY_SMOOTH, SMOOTH, SURELY_ROUGH = 0.08, 0.12, 0.2
_MIRRORED = (
    "its grid is the mirror image of most other maps'. It is placed as its header says; check that "
    "the header has left and right the right way round"
)


@dataclass(frozen=True)
class Making:
    """How a map was made. The first three are what its name says, if it says anything."""

    producer: str | None
    modulation: str | None
    smoothing: str | None  # the mark, such as "s8"
    is_smoothed: bool
    is_divided: bool  # by intracranial volume

    @property
    def keeps_head_size(self) -> bool:
        return not self.is_divided and self.modulation in (None, MODULATED)

    def key_for(self, scan: str) -> str:
        """Return a hash of what, beside its voxels, a map that was made so depends on."""
        files = head_size_files(scan) if self.is_divided else ()
        return digest(self, *(file_key(str(file)) or checksum(file) for file in files))

    def __str__(self) -> str:
        facts = [
            f"Grey-matter map {maker_in_words(self.producer)}",
            *filter(None, [self.modulation]),
        ]
        facts.append("smoothed already" if self.is_smoothed else "not smoothed by its maker")
        if self.is_divided:
            facts.append("divided by intracranial volume")
        elif self.keeps_head_size:
            facts.append("head size not removed, since not every scan has an intracranial volume")
        return "; ".join(facts)


@dataclass(frozen=True, eq=False)
class TissueMaps:
    frame: Frame
    making: Making
    content_keys: dict[str, str]  # by scan
    cache: Cache
    mirrored: frozenset[str] = frozenset()  # stored as the mirror image of most
    kind = Kind.MAP

    def prepare(self, scan: str) -> Prepared:
        grey, key = read_standard(scan).data, self.content_keys[scan]
        prepared = prepare_map(scan, grey, key, self.frame, self.making, self.cache)
        if scan in self.mirrored and prepared.verdict.qc == "pass":
            return replace(prepared, verdict=replace(prepared.verdict, qc="warn", reason=_MIRRORED))
        return prepared

    def identify(self, scan: str) -> Identity:
        of_file = self.content_keys[scan]
        key = digest(of_file, self.making.key_for(scan), scan in self.mirrored)
        return key, partial(prepare_unchanged, self, scan, of_file)


def prepare_map(
    scan: str, values: Floats32, content_key: str, frame: Frame, making: Making, cache: Cache
) -> Prepared:
    """Scale and judge a map that lies on the frame."""
    fit = template_fit(values, as_grey(frame.template))
    try:
        scale = USUAL_ICV_ML / intracranial_ml(head_size_files(scan)) if making.is_divided else 1
    except ScanError as error:
        return Prepared(Verdict("fail", str(error), fit))
    grey = values * np.float32(scale)
    misfit = (
        f"it fits the template's grey matter by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. "
        f"Check that it is a grey-matter map, in {frame.space.name} space like the others"
    )
    key = digest(content_key, scale)
    return Prepared(
        judge_on_frame(values, frame, fit, misfit),
        images=MapImages(frame, grey.clip(0, 1), key, cache, grey, making.is_smoothed),
        brain_fraction=float(grey.sum(dtype=np.float64)) * frame.grid.voxel_ml / USUAL_ICV_ML,
        fingerprint=fingerprint(values),
        notes=str(making),
        keeps_head_size=making.keeps_head_size,
    )


def why_made_otherwise(scan: str, glance: Glance, making: Making) -> str | None:
    """Say how a map differs from those of a cohort, by the rules that the cohort had to meet."""
    name = parse_name(scan)
    if (producer := name.producer if name else None) != making.producer:
        return f"by its name it is a map {maker_in_words(producer)}"
    if name and name.modulation != making.modulation:
        return f"by its name it is {name.modulation}"
    if name and name.smoothing != making.smoothing:
        return f"by its name it is {smoothing_in_words(name.smoothing)}"
    if making.is_smoothed and not making.smoothing and glance.roughness >= SURELY_ROUGH:
        return "it is not smoothed"
    if not making.is_smoothed and glance.roughness <= SURELY_SMOOTH:
        return "it is smoothed"
    if making.is_divided and not head_size_files(scan):
        return "it has no intracranial volume beside it (its maker's report, or the other tissues)"
    return None


def in_words(making: Making) -> str:
    """Describe maps to someone who has to supply them."""
    smoothed = "smoothed" if making.is_smoothed and not making.smoothing else None
    facts = [
        maker_in_words(making.producer),
        making.modulation,
        smoothed or smoothing_in_words(making.smoothing),
    ]
    if making.is_divided:
        facts.append("each with its intracranial volume")
    return ", ".join(filter(None, facts))


def maker_in_words(producer: str | None) -> str:
    return f"made by {producer}" if producer else "of an unknown maker"


def smoothing_in_words(mark: str | None) -> str:
    return f"smoothed ({mark.strip('_')})" if mark else "not smoothed"


@lru_cache(maxsize=2)
def as_grey(template: Template) -> Template:
    return replace(template, t1=template.grey)


def is_plainly_a_map(scan: str) -> bool:
    """Much of a map is pure tissue, or empty; a T1 image that is scaled from 0 to 1 has neither."""
    if not parse_name(scan) and not NATIVE_NAME.search(Path(scan).name):
        return False
    try:
        values = read_standard(scan).data.ravel()[::7]
    except ScanError:
        return False
    tissue = values[values > 0.1]
    if not 0 < 3 * tissue.size < values.size or np.percentile(tissue, 90) > 2:
        return False
    return bool(parse_name(scan)) or bool(tissue.max() < 1.01 and (tissue > 0.95).mean() > 0.15)
