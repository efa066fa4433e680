"""The level set beside SimpleITK's, on real scans under known smooth fields.

MORPHODX_TEST_DATA=DATA python benchmarks/level_set.py
"""

import os
import time
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from morphodx.registration import level_set

# RMS length and smoothness (Gaussian sigma) of the random fields in mm, and how many slices.
SLICE_FIELDS = [(2, 12, 12), (2, 8, 4), (2, 20, 4), (1, 12, 4), (4, 16, 4)]


def simpleitk_level_set(moving, reference, spacing):
    """Return SimpleITK's field after 200 iterations, in the convention of `level_set`.

    It runs on every core. Its thresholds are absolute, so intensities are brought to 0-255.
    Alpha and the gradient's smoothing are lowered from its defaults, which lowers its error.
    """
    low, high = min(moving.min(), reference.min()), max(moving.max(), reference.max())

    def to_image(array):
        image = sitk.GetImageFromArray(((array - low) / (high - low) * 255).astype(np.float32))
        image.SetSpacing([float(mm) for mm in spacing[::-1]])
        return image

    method = sitk.LevelSetMotionRegistrationFilter()
    method.SetNumberOfIterations(200)
    method.SetMaximumRMSError(0)
    method.SetSmoothDisplacementField(True)
    method.SetStandardDeviations(1.0)
    method.SetAlpha(0.01)
    method.SetGradientSmoothingStandardDeviations(0.3 * float(min(spacing)))
    field = method.Execute(to_image(reference), to_image(moving))
    return sitk.GetArrayFromImage(field)[..., ::-1]


METHODS = {
    "SimpleITK, 200 iterations": simpleitk_level_set,
    "morphodx, 200 iterations": partial(level_set, iterations=200),
    "morphodx, defaults": level_set,
}


def deformed(image, spacing, rms_mm, sigma_mm, rng):
    """Return moving, reference, the true field and the reference's brain mask.

    The reference is resampled by cubic splines, which neither method uses.
    """
    sigmas = [*(sigma_mm / spacing), 0]
    field = ndimage.gaussian_filter(
        rng.normal(size=(*image.shape, image.ndim)), sigmas, mode="wrap"
    )
    field *= rms_mm / np.sqrt((field**2).sum(-1).mean())
    voxels = np.indices(image.shape) + np.moveaxis(field / spacing, -1, 0)
    reference = ndimage.map_coordinates(image, voxels, order=3, mode="nearest")
    return image, reference, field, ndimage.map_coordinates(image, voxels, order=0) > 0


def compare(title, cases, spacing):
    seconds, errors = np.empty((2, len(METHODS), len(cases)))
    for c, (moving, reference, truth, brain) in enumerate(cases):
        for m, method in enumerate(METHODS.values()):
            start = time.perf_counter()
            field = method(moving, reference, spacing)
            seconds[m, c] = time.perf_counter() - start
            errors[m, c] = np.linalg.norm(field - truth, axis=-1)[brain].mean()
    print(f"\n{title}\n{'':27}{'ms':>9}{'faster':>9}{'error, mm':>11}{'no worse in':>13}")
    for name, median, error in zip(METHODS, np.median(seconds, axis=1), errors, strict=True):
        print(
            f"{name:27}{median * 1000:9.1f}{np.median(seconds[0]) / median:8.1f}×"
            f"{error.mean():11.3f}{f'{(error <= errors[0]).sum()} of {len(cases)}':>13}"
        )


def main():
    data = Path(os.environ["MORPHODX_TEST_DATA"])
    rng = np.random.default_rng(2015)
    slabs = sorted((data / "oasis1_slabs" / "scans").iterdir())
    level_set(*rng.random((2, 50, 50)))  # compiles, or loads, the kernels
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    print(f"SimpleITK on {threads} threads, morphodx on one. Median time; mean error in the brain.")

    spacing = np.ones(2)
    for rms_mm, sigma_mm, count in SLICE_FIELDS:
        paths = rng.choice(slabs, count, replace=False)
        slices = [nib.load(path).get_fdata(dtype=np.float32)[:, rng.integers(10)] for path in paths]
        cases = [deformed(image, spacing, rms_mm, sigma_mm, rng) for image in slices]
        compare(f"176×176 slices; fields of {rms_mm} mm RMS, sigma {sigma_mm} mm", cases, spacing)

    head, labels = (nib.load(min((data / "ixi" / d).glob("*.nii.gz"))) for d in ("scans", "labels"))
    mask = labels.get_fdata() > 0
    (box,) = ndimage.find_objects(mask.astype(int))
    brain = np.pad((head.get_fdata(dtype=np.float32) * mask)[box], 4)
    spacing = np.array(head.header.get_zooms(), float)
    title = f"{'×'.join(map(str, brain.shape))} brain at 2 mm; field of 2 mm RMS, sigma 12 mm"
    compare(title, [deformed(brain, spacing, 2, 12, rng)], spacing)


if __name__ == "__main__":
    main()
