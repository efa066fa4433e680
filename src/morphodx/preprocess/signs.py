"""The signs of a bad scan or a bad fit, measured at points spread through the brain."""

from dataclasses import dataclass

import numpy as np

from morphodx.image.volume import Floats, Volume
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID, Priors
from morphodx.preprocess.sampling import at_points, values_at

_EVERY = 11  # of the voxels of WORK_GRID; a prime, so that the points form no planes
# Each point is read at these distances, both ways along each axis of the scan.
_STEPS_MM = np.array([1.25, 3.0, 9.0])
_AIR, _TISSUE = 0.12, 0.65  # white matter is 1
_SD_PER_MAD = 1.4826


@dataclass(frozen=True)
class Signs:
    """No sign depends on the scan's unit of intensity, and none is a measure of atrophy."""

    fit: float  # the correlation with the warped template, within the brain
    contrast: float  # how far the cortex's upper quartile lies from white matter toward CSF
    dark_cortex: float  # the share of the cortex that is as dark as air
    saturated: float  # the share of the brain that has its highest value
    noise: float  # the SD within white matter, over white minus grey matter
    sharpness: float  # fine against coarse detail, along the scan's most blurred axis
    missing: float  # the share of the cortex and white matter that is blank or out of view
    cut_cm2: float  # the largest flat face at which the brain ends, with nothing beyond


def measure_signs(scan: Volume, anatomy: Anatomy, priors: Priors) -> Signs:
    voxels = np.argwhere(priors.from_brain_mm < 5)[::_EVERY].T
    in_template = voxels + anatomy.field[:, *voxels]
    t1, grey, white, from_brain_mm, from_ventricles_mm = (
        at_points(prior[None], in_template)[0]
        for prior in (
            *(priors.t1, priors.grey, priors.white),
            *(priors.from_brain_mm, priors.from_ventricles_mm),
        )
    )
    to_mm = anatomy.template_mm_to_scan_mm @ WORK_GRID.vox_to_mm
    to_scan = np.linalg.inv(scan.grid.vox_to_mm) @ to_mm
    points = (to_scan[:3, :3] @ voxels + to_scan[:3, 3:]).astype(np.float32)
    # (3, distance, way, axis)
    steps = np.einsum("d,w,ca->cdwa", _STEPS_MM, [1, -1], np.diag(1 / scan.grid.spacing_mm))
    raw, gain = values_at(scan.data, points), anatomy.gain[*voxels]
    value = raw / gain
    around = points[:, None, None, None] + steps[..., None].astype(np.float32)
    close, near, far = values_at(scan.data, around) / gain
    # About the resolution of the analysis, so that small voxels do not count as noisy.
    smooth = close.mean(axis=(0, 1))

    inner, in_white, in_grey = from_brain_mm < -2, smooth[white > 0.9], smooth[grey > 0.8]
    white_level, grey_level = np.median(in_white), np.median(in_grey)
    csf_level = np.percentile(smooth[inner], 2)
    fine, coarse = (np.abs(p.sum(axis=0) - 2 * value) @ (from_brain_mm < -9) for p in (near, far))
    is_solid = (priors.grey[*voxels] + priors.white[*voxels] > 0.9) & (from_ventricles_mm > 6)
    at_end = (value > _TISSUE) & (near < _AIR) & (far < _AIR)
    points_mm = points * scan.grid.spacing_mm[:, None]
    in_plane = max(
        _most_in_a_plane(points_mm[axis][way[axis]]) for way in at_end for axis in range(3)
    )
    point_mm3 = _EVERY * abs(np.linalg.det(to_mm))
    return Signs(
        fit=float(np.corrcoef(smooth[inner], t1[inner])[0, 1]),
        contrast=float((white_level - np.percentile(in_grey, 75)) / (white_level - csf_level)),
        dark_cortex=float(np.mean(in_grey < 0.2 * white_level)),
        saturated=float(np.mean(raw[inner] >= raw.max() - 0.005 * np.ptp(raw))),
        noise=float(
            _SD_PER_MAD * np.median(np.abs(in_white - white_level)) / abs(white_level - grey_level)
        ),
        sharpness=float((fine / coarse).min()),
        missing=float(np.mean(raw[is_solid & (priors.from_brain_mm[*voxels] < -5)] == 0)),
        cut_cm2=float(in_plane * point_mm3 / _STEPS_MM[1] / 100),
    )


def _most_in_a_plane(positions_mm: Floats) -> int:
    ordered = np.sort(positions_mm)
    ends = np.searchsorted(ordered, ordered + _STEPS_MM[1])
    return int((ends - np.arange(len(ordered))).max(initial=0))
