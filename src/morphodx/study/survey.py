"""Tell raw heads from T1 images and maps in a standard space, by content, since headers lie."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from morphodx.atlas import (
    MIN_TEMPLATE_FIT,
    MNI,
    recognise_space,
    standard_grid,
    template_fit,
    template_on,
)
from morphodx.atlas.spaces import STANDARD_SPACES
from morphodx.image.files import unreadable_as_scan_error
from morphodx.image.header import read_header
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.image.volume import Floats, Grid, Volume
from morphodx.preprocess.affine import find_affine
from morphodx.preprocess.priors import load_priors
from morphodx.runtime.cache import Cache, digest
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.workers import Workers
from morphodx.study.aligned import (
    aligned_scans,
    check_one_grid,
    file_key,
    read_standard,
    with_mean_one,
)
from morphodx.study.contents import Contents, Glance
from morphodx.study.raw import RawHeads
from morphodx.study.scans import Scans
from morphodx.study.survey_maps import refuse_maps_among_heads, tissue_maps

# As `morphodx preprocess`, fMRIPrep and sMRIPrep name a T1 image after a nonlinear warp.
_WARPED_NAME = re.compile(r"_space-MNI[^_]*(_(cohort|res)-[^_]+)*_desc-preproc_T1w")
_WHOLE_BRAIN_MM = 120.0  # a thinner field of view is a slab
_SAMPLED_SCANS = 7
SURE_FIT = 0.62  # no head reaches this without being registered
MAX_STRAY_MM = 5.0  # registration tools disagree by less, and raw heads lie further off
# The ends of the axes of an ellipsoid that has the brain's moments.
_LANDMARKS_MM = np.array([0, -20, 10]) + np.vstack([np.diag([55, 70, 55]), -np.diag([55, 70, 55])])


def survey_scans(places: dict[str, str], workers: Workers, cache: Cache) -> Scans:
    """Return the scans as the kind that most of them are. `places` names each in messages."""
    _refuse_warped(places)
    if are_raw(list(places), workers, cache):
        refuse_maps_among_heads(places)
        return RawHeads(cache)
    scans = check_one_grid(places, workers, cache)
    return tissue_maps(scans, places, cache) or aligned_scans(scans, cache)


def is_warped(scan: str) -> bool:
    """The warp has taken out the very differences of shape and volume that a study measures."""
    return bool(_WARPED_NAME.search(Path(scan).name))


def is_slab(grid: Grid) -> bool:
    return bool((grid.spacing_mm * grid.shape).min() < _WHOLE_BRAIN_MM)


def _refuse_warped(places: dict[str, str]) -> None:
    for scan, place in places.items():
        if is_warped(scan):
            raise MorphodxError(
                f"{place} is warped onto the template, which removes the atrophy. Give the raw "
                "scans, or the desc-affine_T1w or label-GM_desc-modulated_map files that "
                "`morphodx preprocess` writes."
            )


def are_raw(scans: list[str], workers: Workers, cache: Cache) -> bool:
    """Whether most scans are heads as a scanner left them."""
    files = [s for s in scans if IMAGE_SUFFIX.search(s) and Path(s).is_file()]
    grids = {scan: grid for scan in files if (grid := grid_of(scan))}
    # DICOM and folders of repeats come straight from a scanner.
    readable = len(scans) - len(files) + len(grids)
    slabs = sum(map(is_slab, grids.values()))
    if 2 * slabs >= readable:
        return False
    commonest = _on_commonest_grid(grids)
    if 2 * len(commonest) < readable:
        return True
    sample = [str(part[0]) for part in np.array_split(commonest, _SAMPLED_SCANS) if len(part)]
    key = digest("in a standard space", *map(file_key, sample))
    return not cache.get(key, lambda: _lie_in_a_standard_space(sample, workers))


def _on_commonest_grid(grids: dict[str, Grid]) -> list[str]:
    """Each raw head may have a grid of its own, and to compare every pair would take minutes."""
    alike = defaultdict(list)
    for grid in grids.values():
        alike[grid.shape, *grid.vox_to_mm.round(3).flat].append(grid)
    most = max(alike.values(), key=len, default=[])
    return [scan for scan, grid in grids.items() if grid.matches(most[0])]


def grid_of(scan: str) -> Grid | None:
    try:
        with unreadable_as_scan_error():
            return standard_grid(read_header(Path(scan)).grid).in_ras_order()
    except ScanError:
        return None


def _lie_in_a_standard_space(sample: list[str], workers: Workers) -> bool:
    """Judge single scans: the mean of raw heads that lie alike looks much like a template."""

    def read(scan: str) -> Volume | None:
        try:
            return read_standard(scan)
        except ScanError:
            return None

    volumes = [v for v in workers.map(read, sample, title="Recognising scans", local=True) if v]
    if not volumes:
        return False
    grid, mean = volumes[0].grid, sum(with_mean_one(v.data) for v in volumes) / len(volumes)
    contents = Contents(grid)
    if 2 * sum(bool(contents.of_map(Glance.of(volume))) for volume in volumes) >= len(volumes):
        return True
    template = template_on(grid, recognise_space(Volume(np.asarray(mean), grid))[0])
    fit = np.median([template_fit(volume.data, template) for volume in volumes])
    if not MIN_TEMPLATE_FIT <= fit < SURE_FIT:
        return bool(fit >= SURE_FIT)
    # An atrophied brain that is aligned fits no better than a raw one that lies about right.
    strays = workers.map(strays_of, volumes, title="Checking alignment", local=True)
    return bool(np.median(list(strays), axis=0).min() <= MAX_STRAY_MM)


def strays_of(volume: Volume) -> list[float]:
    """Register a whole brain, and return its `strays_mm`."""
    try:
        with np.errstate(all="ignore"):
            return strays_mm(find_affine(volume, load_priors())[0])
    except ScanError:
        return [np.inf] * len(STANDARD_SPACES)


def strays_mm(template_mm_to_scan_mm: Floats) -> list[float]:
    """Return how far the brain lies from where each standard space has it (root mean square)."""
    found_mm = apply_affine(template_mm_to_scan_mm, _LANDMARKS_MM)
    offsets_mm = [found_mm - apply_affine(MNI.to(s), _LANDMARKS_MM) for s in STANDARD_SPACES]
    return [float(np.linalg.norm(offset) / np.sqrt(len(offset))) for offset in offsets_mm]
