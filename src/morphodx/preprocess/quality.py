"""Judge whether what was found in a head can be trusted. See docs/preprocessing.md."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from morphodx.image.volume import Floats, Volume, filled_planes
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.orientation import ANY_WAY, BACKWARD, true_axes
from morphodx.preprocess.priors import Priors
from morphodx.preprocess.signs import Signs, measure_signs

if TYPE_CHECKING:
    from morphodx.preprocess.sources import Scan

Grade = Literal["pass", "warn", "fail"]
Check = tuple[Grade, str]  # with what to say if it is no pass

_MAX_SATURATED, _MAX_DARK_CORTEX = 0.1, 0.1
_NOISE_SHARPNESS = 0.85  # white noise has as much fine detail as coarse
_LEAST_HEAD_MM = 105.0
_USUAL_FIT = 0.88
_SQUEEZED = 1.2
# An adult brain's width, length and height, over the template's.
_USUAL_SHAPE = np.array([0.87, 0.92, 0.82])


@dataclass(frozen=True)
class Verdict:
    qc: Grade
    reason: str | None = None  # None for a plain pass
    template_fit: float = math.nan  # to rank by: 1 at best, NaN if the scan was not registered

    def overruled(self, decision: Grade | None, *, has_result: bool) -> "Verdict":
        """Apply the user's own verdict, if any. A scan that has no result cannot pass."""
        if decision in (None, self.qc):
            return self
        if not has_result:
            reason = f"the QC overrides cannot pass a scan that has no result: {self.reason}"
            return replace(self, reason=reason)
        found = f"{self.qc}: {self.reason}" if self.reason else self.qc
        reason = f"set by the QC overrides; the checks said {found}"
        return Verdict("pass" if decision == "pass" else "fail", reason, self.template_fit)


@dataclass(frozen=True)
class _Limits:
    """Where a sign starts to warn and to fail. It worsens from the first toward the second."""

    warn: float
    fail: float

    def grade(self, value: float) -> Grade:
        way = math.copysign(1, self.fail - self.warn)
        # In this order, NaN fails.
        if way * value <= way * self.warn:
            return "pass"
        return "warn" if way * value <= way * self.fail else "fail"


_VOXEL_MM = _Limits(2.5, 3.5)
_FIT = _Limits(0.82, 0.76)
_CONTRAST = _Limits(0.1, 0.04)
_CUT_CM2 = _Limits(12, 22)
_MISSING = _Limits(0.01, 0.03)
_SMALL_ML, _LARGE_ML = _Limits(950, 800), _Limits(2050, 2300)
_DISTORTION = _Limits(1.28, 1.4)
_NOISE = _Limits(0.25, 0.34)
_SHARPNESS = _Limits(0.25, 0.17)


def judge(scan: "Scan", anatomy: Anatomy, priors: Priors) -> Verdict:
    """Return the first cause of failure, or else every warning."""
    signs = measure_signs(scan.volume, anatomy, priors)
    of_image, of_fit = _image_checks(anatomy, signs), _fit_checks(anatomy, signs)
    failure = _not_an_image_of_a_head(signs) or _first_failure(of_image)
    failure = failure or _lost_slice(scan.volume, anatomy)
    if not failure and signs.fit < _USUAL_FIT:
        # A registration that went astray leaves the later signs meaning little.
        if _FIT.grade(signs.fit) == "fail":
            failure = why_no_brain(scan.volume, priors)
        else:
            failure = _wrong_axes(scan.volume, priors, BACKWARD, signs.fit + 0.02)
    if failure := failure or _first_failure(of_fit):
        return Verdict("fail", failure, signs.fit)
    checks = [*of_image, *of_fit]
    warnings = [*dict.fromkeys(why for qc, why in checks if qc == "warn"), *scan.warnings]
    if not anatomy.measures.get("has_skull", 1):
        warnings.append(
            "it has no skull, so its intracranial volume is a guess. Give the unstripped scan, or "
            "do not compare that volume with those of whole heads"
        )
    return Verdict("warn" if warnings else "pass", "; ".join(warnings) or None, signs.fit)


def _first_failure(checks: list[Check]) -> str | None:
    return next((why for qc, why in checks if qc == "fail"), None)


def _image_checks(anatomy: Anatomy, signs: Signs) -> list[Check]:
    """Return the checks of what can itself lead a registration astray."""
    step_mm = float(anatomy.grid.spacing_mm.max())
    # The template shrinks to fit what is left of a cut brain, and then meets only part of the cut.
    is_squeezed = signs.cut_cm2 > _CUT_CM2.warn and _distortion(anatomy) > _SQUEEZED
    cut = "part of the brain is blank or outside the field of view. Give a scan of the whole brain"
    return [
        (
            _VOXEL_MM.grade(step_mm),
            f"its slices are {step_mm:.3g} mm apart, too far to measure the cortex well. Give a 3D "
            "T1 scan with voxels of about 1 mm",
        ),
        (
            _CONTRAST.grade(signs.contrast),
            "its white matter is not clearly brighter than its grey matter, as in a T2, FLAIR, PD "
            "or CT scan. Give a T1-weighted scan",
        ),
        (
            _SHARPNESS.grade(signs.sharpness),
            "it is blurred, by head motion, smoothing, or resampling from thick slices. Give the "
            "scan as it was acquired, or a repeat",
        ),
        ("fail" if is_squeezed else _CUT_CM2.grade(signs.cut_cm2), cut),
        (_MISSING.grade(signs.missing), cut),
    ]


def _fit_checks(anatomy: Anatomy, signs: Signs) -> list[Check]:
    icv_ml = anatomy.volumes_ml["icv_ml"]
    voxel = "×".join(f"{step:.3g}" for step in anatomy.grid.spacing_mm)
    doubts = f"the brain is whole, and that its header's voxel size, {voxel} mm, is true"
    advice = f"Check that {doubts}"
    size = f"its intracranial volume comes to {icv_ml:,.0f} ml, unusual for an adult. {advice}"
    return [
        (
            _FIT.grade(signs.fit),
            f"it fits the T1 template poorly ({signs.fit:.2f}). Check that it is T1-weighted, that "
            f"{doubts}",
        ),
        (_SMALL_ML.grade(icv_ml), size),
        (_LARGE_ML.grade(icv_ml), size),
        (_DISTORTION.grade(_distortion(anatomy)), f"the brain is out of proportion. {advice}"),
        (
            _NOISE.grade(signs.noise),
            "noise or head motion hides the border of grey and white matter. Use a repeat of the "
            "scan if there is one",
        ),
    ]


def _distortion(anatomy: Anatomy) -> float:
    """Return the most stretched direction over the least, against a brain of the usual shape."""
    stretches = np.linalg.svdvals(anatomy.template_mm_to_scan_mm[:3, :3] / _USUAL_SHAPE)
    return float(stretches[0] / stretches[-1])


def _not_an_image_of_a_head(signs: Signs) -> str | None:
    if signs.sharpness > _NOISE_SHARPNESS and _FIT.grade(signs.fit) == "fail":
        return "it holds noise, and no brain. Check that it is the right file"
    if signs.saturated > _MAX_SATURATED or (
        signs.dark_cortex > _MAX_DARK_CORTEX and signs.fit > 0.5
    ):
        return (
            "it looks like a mask or a tissue map, or its intensities are clipped. Give the "
            "T1-weighted scan itself"
        )
    return None


def _lost_slice(scan: Volume, anatomy: Anatomy) -> str | None:
    """The skull is sought along rays, so even a thin blank plane can move it far."""
    for has_signal in filled_planes(scan.data[anatomy.box] != 0):
        margin = len(has_signal) // 5  # a stripped brain's box is blank toward its ends
        if not has_signal[margin : len(has_signal) - margin].all():
            return "a slice through the brain is blank. Export or convert the scan again"
    return None


def why_no_brain(scan: Volume, priors: Priors) -> str | None:
    """Return why a scan could not be registered, if its extent or its orientation explains it."""
    if (extent_mm := _extent_mm(scan)) < _LEAST_HEAD_MM:
        return (
            f"it holds only {extent_mm:.0f} mm of a head in one direction. Give a scan of the "
            "whole brain, and check that the voxel size in its header is true"
        )
    return _wrong_axes(scan, priors, ANY_WAY, _FIT.warn)


def _wrong_axes(scan: Volume, priors: Priors, turns: list[Floats], least_fit: float) -> str | None:
    if axes := true_axes(scan, priors, turns, least_fit):
        return (
            f"the orientation in its header is wrong: up points to {axes[0]} of the head, and "
            f"forward to {axes[1]}. Convert it again from DICOM, since left and right cannot be "
            "told from the image"
        )
    return None


def _extent_mm(scan: Volume) -> float:
    """Return the least extent of what is bright, along the scan's axes."""
    sparse = scan.data[::2, ::2, ::2]
    bright = sparse > sparse.mean()
    areas = [bright.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    slices = [np.count_nonzero(area > 0.02 * area.max()) for area in areas]
    return float((2 * scan.grid.spacing_mm * slices).min())
