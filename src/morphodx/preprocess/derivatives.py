"""The files of one scan, named as BIDS derivatives."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from morphodx.image.files import to_nifti, write_nifti
from morphodx.image.volume import Floats32, Grid, Volume
from morphodx.preprocess import maps
from morphodx.preprocess.anatomy import TISSUES, Anatomy
from morphodx.preprocess.process import Processed
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform
from morphodx.preprocess.transform_file import write_transform

TEMPLATE = "MNI152NLin2009aSym"

_T1, _MASK = "desc-preproc_T1w.nii.gz", "desc-brain_mask.nii.gz"
_SHARES = tuple(f"label-{tissue}_probseg.nii.gz" for tissue in TISSUES)
_MODULATED = tuple(f"label-{tissue}_desc-modulated_map.nii.gz" for tissue in TISSUES)
_ALIGNED, _JACOBIAN = "desc-affine_T1w.nii.gz", "desc-jacobian_map.nii.gz"
_SIDECAR = "desc-preproc_T1w.json"
_TRANSFORM = f"from-T1w_to-{TEMPLATE}_mode-image_xfm.h5"
_NATIVE = (_T1, _MASK, *_SHARES)
_IN_TEMPLATE = tuple(
    f"space-{TEMPLATE}_{end}" for end in (*_NATIVE, *_MODULATED, _JACOBIAN, _ALIGNED)
)

# Images are stored as integers, in steps of these sizes.
_T1_STEP = 1 / 512
_RATIO_STEP = 1 / 512
# Rounded down, so that no share reads as more than 1.
_SHARE_STEP = float(np.nextafter(np.float32(1 / 255), np.float32(0)))


def file_names(stem: str) -> list[str]:
    return [f"{stem}_{end}" for end in (_TRANSFORM, _SIDECAR, *_NATIVE, *_IN_TEMPLATE)]


def write_derivatives(processed: Processed, folder: Path, stem: str, *, threads: int = 1) -> None:
    """Write `file_names(stem)`. Spare threads write one file while the next is worked out."""
    anatomy = processed.anatomy
    assert anatomy is not None
    pool, writes = ThreadPoolExecutor(max(threads - 1, 1)), []

    def write(ends: tuple[str, ...], images: Iterator[nib.Nifti1Image]) -> None:
        for end, image in zip(ends, images, strict=True):
            if threads > 1:
                writes.append(pool.submit(write_nifti, image, folder / f"{stem}_{end}"))
            else:
                write_nifti(image, folder / f"{stem}_{end}")

    with pool:
        t1 = maps.corrected(processed.volume, anatomy)
        brain = maps.inside_skull(t1, anatomy)
        write(_NATIVE, _native_images(t1, anatomy))
        del t1
        transform = Transform.of(anatomy)
        write(_IN_TEMPLATE, _template_images(brain, anatomy, transform))
        write_transform(transform, folder / f"{stem}_{_TRANSFORM}")
    for written in writes:
        written.result()
    sidecar = {
        "Description": "Bias-corrected, and scaled so that white matter is 1.",
        "SkullStripped": False,
        "Scan": processed.source.path,
        "QC": processed.verdict.qc,
        "Reason": processed.verdict.reason,
        "Notes": processed.notes,
        "Volumes": anatomy.volumes_ml,
    }
    (folder / f"{stem}_{_SIDECAR}").write_text(json.dumps(sidecar, indent=2) + "\n")


def _native_images(t1: Volume, anatomy: Anatomy) -> Iterator[nib.Nifti1Image]:
    def whole(part: NDArray[Any]) -> NDArray[np.uint8]:
        out = np.zeros(anatomy.grid.shape, np.uint8, order="F")
        out[anatomy.box] = part
        return out

    yield _image(_in_steps(t1.data, _T1_STEP, np.int16), t1.grid, _T1_STEP)
    yield _image(whole(maps.intracranial(anatomy)), t1.grid, 1)
    for tissue in anatomy.tissues:
        yield _image(whole(tissue), t1.grid, _SHARE_STEP)


def _template_images(
    brain: Volume, anatomy: Anatomy, transform: Transform
) -> Iterator[nib.Nifti1Image]:
    def image(values: Floats32, step: float, kind: type[np.integer]) -> nib.Nifti1Image:
        return _image(_in_steps(values, step, kind), TEMPLATE_GRID, step)

    warped = maps.InTemplate(anatomy, transform)
    yield image(warped.carried(brain.data), _T1_STEP, np.int16)
    yield _image((warped.shares.sum(axis=0) >= 0.5).view(np.uint8), TEMPLATE_GRID, 1)
    for share in warped.shares:
        yield image(share, _SHARE_STEP, np.uint8)
    for ratio in (*warped.modulated, warped.jacobian):
        yield image(ratio, max(_RATIO_STEP, ratio.max() / np.iinfo(np.int16).max), np.int16)
    yield image(maps.aligned(brain, anatomy, TEMPLATE_GRID).data, _T1_STEP, np.int16)


def _in_steps(values: Floats32, step: float, kind: type[np.integer]) -> NDArray[Any]:
    """Return the nearest counts of `step`, in the same memory order."""
    out = np.empty_like(values, kind)
    limits = np.iinfo(kind)
    # A plane at a time, which stays in the processor's cache through the four passes.
    planes = (values.T, out.T) if values.flags.f_contiguous else (values, out)
    for plane, counts in zip(*planes, strict=True):
        scaled = plane * np.float32(1 / step)
        counts[...] = np.rint(scaled, out=scaled).clip(limits.min, limits.max, out=scaled)
    return out


def _image(counts: NDArray[Any], grid: Grid, step: float) -> nib.Nifti1Image:
    image = to_nifti(Volume(counts, grid), space_code="mni" if grid is TEMPLATE_GRID else "scanner")
    image.header.set_slope_inter(step, 0)
    return image
