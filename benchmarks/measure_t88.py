"""Measure the affine from OASIS-1's T88 space to the template's. No diagnosis is read.

    MORPHODX_TEST_DATA=... python benchmarks/measure_t88.py

The mean slab says where its own plane lies in the template: nine of the twelve numbers. A slab is
too thin to say where a step forward out of that plane leads, so those three come from the people
who also have a raw head, which is registered both to their slab and to the template.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage, optimize

from morphodx.atlas import MNI, T88, TALAIRACH, template_on, whole_brain_grid
from morphodx.image.files import read_volume
from morphodx.image.volume import Volume

DATA = Path(os.environ["MORPHODX_TEST_DATA"])
SLAB_CENTRE_MM = np.array([0.0, -28.5, 10.0])
# Young brains, like the template's, so that the scale does not absorb atrophy.
OLDEST = 44


def points_of(volume, mask, count=25_000):
    voxels = np.argwhere(mask)
    voxels = voxels[np.random.default_rng(0).permutation(len(voxels))[:count]]
    return volume.grid.to_mm(voxels), tuple(voxels.T)


def blurred(volume, sigma_mm):
    return ndimage.gaussian_filter(volume.data, sigma_mm / volume.grid.spacing_mm, mode="nearest")


def fit_affine(fixed, mask, moving, start, *, sigmas_mm, determinant=None):
    """Return the fixed-to-moving affine with the best correlation in `mask`, and that value."""
    points_mm, voxels = points_of(fixed, mask)
    centre = points_mm.mean(axis=0)
    mm_to_vox = np.linalg.inv(moving.grid.vox_to_mm)

    def affine_of(step):
        linear = step[:9].reshape(3, 3) / 50
        return start @ from_matvec(np.eye(3) + linear, step[9:] - linear @ centre)

    def unit(values):
        values = values - values.mean()
        return values / np.linalg.norm(values)

    def residuals(step, target, source):
        affine = affine_of(step)
        where = apply_affine(mm_to_vox @ affine, points_mm).T
        sampled = ndimage.map_coordinates(source, where, order=1, output=float)
        volume = 0 if determinant is None else abs(np.linalg.det(affine)) / determinant - 1
        return np.append(unit(sampled) - target, 10 * volume)

    step = np.zeros(12)
    for sigma_mm in sigmas_mm:
        images = unit(blurred(fixed, sigma_mm)[voxels].astype(float)), blurred(moving, sigma_mm)
        fit = optimize.least_squares(residuals, step, args=images, ftol=1e-4, max_nfev=30)
        step = fit.x
    return affine_of(step), 1 - fit.cost


def to_sitk(volume):
    """ITK only does arithmetic on these positions, so they can stay RAS."""
    image = sitk.GetImageFromArray(volume.data.T.astype(np.float32))
    image.SetOrigin(volume.grid.vox_to_mm[:3, 3].tolist())
    image.SetSpacing(volume.grid.spacing_mm.tolist())
    image.SetDirection((volume.grid.vox_to_mm[:3, :3] / volume.grid.spacing_mm).ravel().tolist())
    return image


def find_brain(template, head):
    """Return a rough template-to-head affine, by mutual information from the top of the head."""
    tissue_mm = head.grid.to_mm(np.argwhere(blurred(head, 3)[::2, ::2, ::2] > head.data.mean()) * 2)
    top_mm = np.percentile(tissue_mm[:, 2], 99.9)
    centre_mm = [*tissue_mm[tissue_mm[:, 2] > top_mm - 70, :2].mean(axis=0), top_mm - 75]
    middle_mm = np.array([0.0, -18.0, 10.0])
    transform = sitk.Similarity3DTransform(0.9, (0, 0, 0, 1), centre_mm - middle_mm, middle_mm)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(to_sitk(template) > 0.05)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 3])
    method.SetSmoothingSigmasPerLevel([3, 2])
    method.SetInitialTransform(transform)
    method.Execute(to_sitk(template), to_sitk(head))
    linear = np.reshape(transform.GetMatrix(), (3, 3))
    return from_matvec(linear, np.array(transform.TransformPoint((0, 0, 0))))


def slab_of(scan_id):
    return read_volume(DATA / "oasis1_slabs" / "scans" / f"{scan_id}.nii.gz")


def template_at(spacing_mm):
    maps = template_on(whole_brain_grid(spacing_mm), MNI)
    return Volume(maps.t1, maps.grid), maps.brain


def main():
    np.set_printoptions(precision=4, suppress=True)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    table = pd.read_csv(DATA / "oasis1_slabs/oasis_cross-sectional.csv", index_col="ID")
    young = table.index[(table["Age"] <= OLDEST) & table.index.str.endswith("MR1")]
    slabs = map(slab_of, young)
    total = sum(slab.data / slab.data[slab.data > 0].mean() for slab in slabs)
    mean = Volume(total / len(young), slab_of(young[0]).grid)
    inside = mean.data > 0.3
    by_slab, fit = fit_affine(mean, inside, template_at(1)[0], np.eye(4), sigmas_mm=(3, 1.5, 0.5))
    print(f"mean of {len(young)} slabs: correlation {fit:.3f}\n{by_slab[:3]}")

    template, brain = template_at(2)
    by_head = []
    for folder in sorted((DATA / "oasis1_raw").iterdir()):
        head, slab = read_volume(min(folder.iterdir())), slab_of(folder.name)
        start = find_brain(template, head)
        mni_to_head, fit = fit_affine(template, brain, head, start, sigmas_mm=(2, 1))
        # The table's atlas scaling factor is the determinant of the head's transform to T88.
        t88_to_head, own_fit = fit_affine(
            slab,
            ndimage.binary_erosion(slab.data > 0, np.ones((7, 1, 7))),
            head,
            mni_to_head @ by_slab,
            sigmas_mm=(2, 0.7),
            determinant=1 / table.loc[folder.name, "ASF"],
        )
        by_head.append(np.linalg.solve(mni_to_head, t88_to_head))
        print(
            f"{folder.name}: correlation {fit:.3f} with the template, {own_fit:.3f} with its slab"
        )
        print(by_head[-1][:3])

    measured = by_slab.copy()
    measured[:, 1] = np.mean(by_head, axis=0)[:, 1]
    measured[:, 3] += (by_slab[:, 1] - measured[:, 1]) * SLAB_CENTRE_MM[1]
    print(f"T88 to MNI\n{measured[:3]}")

    brain_mm = apply_affine(np.linalg.inv(measured), points_of(template, brain)[0])
    others = {f"head {n}": affine for n, affine in enumerate(by_head, start=1)}
    others |= {space.name: space.mm_to_mni_mm for space in (T88, MNI, TALAIRACH)}
    print("RMS distance from it over the brain")
    for name, affine in others.items():
        gaps = apply_affine(affine, brain_mm) - apply_affine(measured, brain_mm)
        print(f"  {name:10} {np.sqrt(np.mean(np.sum(gaps**2, axis=1))):.1f} mm")


if __name__ == "__main__":
    main()
