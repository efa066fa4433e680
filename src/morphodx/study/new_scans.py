"""Scans for a fitted model: each is judged alone, and prepared as the training scans were."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from morphodx.atlas import MIN_TEMPLATE_FIT, MNI
from morphodx.atlas.spaces import STANDARD_SPACES
from morphodx.cohort.map_names import GREY, parse_name
from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.image.resample import resample
from morphodx.image.volume import Floats32, Grid, Volume, filled_planes
from morphodx.preprocess.process import Processed, process_scan
from morphodx.preprocess.quality import Verdict
from morphodx.preprocess.sources import Source, content_key, source_of
from morphodx.runtime.cache import Cache, digest
from morphodx.runtime.errors import ScanError
from morphodx.study.aligned import prepare_t1, read_standard
from morphodx.study.contents import T1, Contents, Glance
from morphodx.study.raw import RawHeads
from morphodx.study.scans import Identity, Prepared
from morphodx.study.survey import (
    MAX_STRAY_MM,
    SURE_FIT,
    grid_of,
    is_slab,
    is_warped,
    strays_mm,
    strays_of,
)
from morphodx.study.tissue_maps import Making, is_plainly_a_map, prepare_map, why_made_otherwise

_MAX_COARSER = 1.25  # larger voxels blur the cortex into CSF, as atrophy does
_CLEARLY_NEARER_MM = 2.0
_OASIS_T88_SHAPE = (176, 208, 176)


class _Foreign(ScanError):
    """The scan is another kind of input. The message says what it is."""


@dataclass(frozen=True, eq=False)
class NewScans:
    kind: Kind
    frame: Frame
    making: Making | None  # of maps
    needs: str  # what the model takes, in words
    cache: Cache

    def prepare(self, scan: str) -> Prepared:
        return self.of_source(source_of(scan))

    def identify(self, scan: str) -> Identity:
        source = source_of(scan)
        # These are judged by their names too.
        file = str(source.files[0]) if source.files else scan
        names = Path(source.path).name, Path(file).name, self.making and parse_name(file)
        key = digest(content_key(source), names, self.making and self.making.key_for(file))
        return key, partial(self.of_source, source)

    def of_source(self, source: Source) -> Prepared:
        try:
            if source.problem:
                raise ScanError(source.problem)
            if is_warped(source.path):
                raise _Foreign("it is warped onto the template, which removes the atrophy")
            return self._head(source) if self.kind is Kind.RAW else self._on_frame(source)
        except _Foreign as error:
            reason = f"{error}. The model needs {self.needs}"
            return Prepared(Verdict("fail", reason), is_foreign=True)
        except ScanError as error:
            return Prepared(Verdict("fail", str(error)))

    def _head(self, source: Source) -> Prepared:
        file = _single_image(source)
        grid = grid_of(file) if file else None
        if file and is_plainly_a_map(file):
            raise _Foreign("it is a tissue map")
        processed = process_scan(source, self.cache)
        # A narrow scan that holds the whole brain passes, as it would in a study.
        if grid and is_slab(grid) and processed.failed:
            size = "×".join(f"{side:.0f}" for side in grid.spacing_mm * grid.shape)
            raise _Foreign(f"its field of view, {size} mm, is too small")
        if file and grid:
            _refuse_standard(file, grid, processed)
        return RawHeads(self.cache, self.frame).of_processed(processed)

    def _on_frame(self, source: Source) -> Prepared:
        if (file := _single_image(source)) is None:
            raise _Foreign("it is a raw scan (DICOM, or repeats of a visit)")
        frame, volume = self.frame, read_standard(file)
        values, is_resampled = _brought_to(frame, volume)
        glance, contents = Glance.of(Volume(values, frame.grid)), Contents(frame.grid)
        tissue, name = contents.of_map(glance), parse_name(file)
        if self.making is None:
            if tissue:
                raise _Foreign(f"it is a {tissue} map")
            prepared = prepare_t1(values, digest(values), frame, self.cache)
        else:
            if contents.of(glance) == T1 or (not glance.holds_shares and values.any()):
                raise _Foreign("it is no tissue map")
            if (tissue := tissue or (name.tissue if name else GREY)) != GREY:
                raise _Foreign(f"it is a {tissue} map")
            if difference := why_made_otherwise(file, glance, self.making):
                raise _Foreign(difference)
            prepared = prepare_map(file, values, digest(values), frame, self.making, self.cache)
        fit = prepared.verdict.template_fit
        if not volume.grid.matches(frame.grid) and prepared.images:
            _refuse_elsewhere(volume, frame, fit, is_t1=self.making is None)
        if is_resampled and prepared.verdict.qc == "pass":
            doubt = "it was interpolated onto the model's grid, which the training scans were not"
            return replace(prepared, verdict=Verdict("warn", doubt, fit))
        return prepared


def _single_image(source: Source) -> str | None:
    is_single = len(source.files) == 1 and IMAGE_SUFFIX.search(source.files[0].name)
    return str(source.files[0]) if is_single else None


def _refuse_standard(file: str, grid: Grid, processed: Processed) -> None:
    """Alignment has changed the size of the head, and so every volume."""
    if not grid.is_upright:
        return
    if processed.failed:
        volume = read_standard(Path(file))
        if tissue := Contents(grid).of_map(Glance.of(volume)):
            raise _Foreign(f"it is a {tissue} map")
    if (anatomy := processed.anatomy) is None:
        return
    to_standard = grid.vox_to_mm @ np.linalg.inv(anatomy.grid.in_ras_order().vox_to_mm)
    strays = strays_mm(to_standard @ anatomy.template_mm_to_scan_mm)
    for space, stray_mm in zip(STANDARD_SPACES, strays, strict=True):
        # The other spaces are of life size, so a raw head that was set upright can lie in them.
        if stray_mm <= MAX_STRAY_MM and (space is MNI or grid.shape == _OASIS_T88_SHAPE):
            raise _Foreign("it is aligned to a standard space already")


def _refuse_elsewhere(volume: Volume, frame: Frame, fit: float, *, is_t1: bool) -> None:
    """On a grid of its own, only the content says that a scan is in the model's space."""
    if fit < MIN_TEMPLATE_FIT:
        raise _Foreign(f"it does not lie in {frame.space.name} space (template fit {fit:.2f})")
    if not is_t1 or not _holds_a_whole_brain(volume):
        return
    strays = dict(zip(STANDARD_SPACES, strays_of(volume), strict=True))
    nearest, own_mm = min(strays, key=strays.__getitem__), strays[frame.space]
    if strays[nearest] <= min(MAX_STRAY_MM, own_mm - _CLEARLY_NEARER_MM):
        raise _Foreign(f"it lies in {nearest.name} space")
    if own_mm > MAX_STRAY_MM and fit < SURE_FIT:
        raise _Foreign(f"it is not aligned to {frame.space.name} space")


def _holds_a_whole_brain(volume: Volume) -> bool:
    counts = [planes.sum() for planes in filled_planes(volume.data > 0)]
    return not is_slab(Grid(tuple(counts), volume.grid.vox_to_mm))


def _brought_to(frame: Frame, volume: Volume) -> tuple[Floats32, bool]:
    """Return the values on the frame, and whether that took interpolation."""
    grid, own = frame.grid, volume.grid
    if own.matches(grid):
        return volume.data, False
    to_own_vox = np.linalg.inv(own.vox_to_mm) @ grid.vox_to_mm
    needed = apply_affine(to_own_vox, np.argwhere(frame.template.brain))
    if (is_missing := ((needed < -0.5) | (needed > np.array(own.shape) - 0.5)).any(axis=1)).any():
        share = np.ceil(100 * is_missing.mean())
        raise _Foreign(f"its field of view lacks {share:.0f}% of the brain that the model uses")
    if (own.spacing_mm > _MAX_COARSER * grid.spacing_mm).any():
        size = "×".join(f"{step:.3g}" for step in own.spacing_mm)
        raise _Foreign(f"its voxels, {size} mm, are too large")
    shift = np.eye(4)
    shift[:3, 3] = np.rint(to_own_vox[:3, 3])
    is_crop = np.allclose(to_own_vox, shift, atol=1e-3)
    return resample(volume, grid, nearest=is_crop).data, not is_crop
