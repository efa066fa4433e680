"""One head saved in other ways: how far its volumes move, and whether left stays left.

Volumes are compared on the head as it is. For the sides, each variant is also made from a copy
whose left hippocampus is darkened to CSF; `left/right` of the hippocampi must then stay low.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from nibabel.processing import resample_from_to
from preprocess_outputs import (
    CEREBRA,
    OASIS_HEADS,
    carried_atlas,
    dicom_series,
    output,
    preprocess,
    show,
    show_verdicts,
    voxels,
)
from scipy import ndimage

TILT = from_matvec(euler2mat(*np.radians([10, -8, 20])))
SHEAR = from_matvec(np.array([[1, 0.05, 0], [0, 1, 0.15], [0, 0, 1]]))


def saved_as(kind, image, *, data=None, move=None, dtype=np.float32):
    affine = image.affine if move is None else move @ image.affine
    copy = kind(np.asarray(image.dataobj if data is None else data, np.float32), affine)
    copy.set_data_dtype(dtype)
    return copy


def nifti(image, **changes):
    return saved_as(nib.Nifti1Image, image, **changes)


def reoriented(image, axes):
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(axes)))


def resampled(image, move, order):
    """Return the same anatomy on a moved grid that is large enough for all of it."""
    affine = move @ image.affine
    corners = list(itertools.product(*[(0, size - 1) for size in image.shape]))
    corners = apply_affine(np.linalg.inv(affine) @ image.affine, corners)
    shape = tuple(np.ptp(corners, axis=0).astype(int) + 1)
    affine = affine @ from_matvec(np.eye(3), corners.min(axis=0))
    return resample_from_to(image, (shape, affine), order=order)


def same_head(image):
    """Yield file names and images; all hold the whole of the head."""
    data = image.get_fdata(dtype=np.float32)
    yield "unchanged.nii", image
    yield "moved.nii", nifti(image, move=from_matvec(np.eye(3), [150, -210, 90]))
    yield "tilted-header.nii", nifti(image, move=TILT)
    yield "tilted-cubic.nii", nifti(resampled(image, TILT, 3), move=TILT.T)
    yield "tilted-linear.nii", nifti(resampled(image, TILT, 1), move=TILT.T)
    yield "sheared-header.nii", nifti(image, move=SHEAR)
    yield "sheared-cubic.nii", resampled(image, SHEAR, 3)
    for axes in ("RAS", "PIL", "SRP"):
        yield f"axes-{axes}.nii", reoriented(image, axes)
    yield "scaled-int16.nii", nifti(image, data=37.7 * data, dtype=np.int16)
    yield "scaled-uint8.nii", nifti(image, data=data / 1000, dtype=np.uint8)
    air = ~ndimage.binary_fill_holes(ndimage.gaussian_filter(data, 2) > 0.5 * data.mean())
    yield "nan-background.nii", nifti(image, data=np.where(air, np.nan, data))
    yield "nifti-2.nii", saved_as(nib.Nifti2Image, image)
    yield "nifti-pair.hdr", saved_as(nib.Nifti1Pair, image)
    yield "analyze-spm.hdr", saved_as(nib.Spm2AnalyzeImage, image)
    yield "analyze-plain.hdr", saved_as(nib.AnalyzeImage, reoriented(image, "LAS"))
    yield "freesurfer.mgz", saved_as(nib.MGHImage, image)


def part_of_head(image, mask):
    data = image.get_fdata(dtype=np.float32)
    yield "stripped.nii", nifti(image, data=data * mask)
    _, y, z = apply_affine(image.affine, np.indices(image.shape, np.int16).T).T
    clear = ndimage.distance_transform_edt(~mask, image.header.get_zooms()) > 8
    face = clear & (y > y[mask].mean() + 30) & (z < z[mask].mean())
    yield "defaced.nii", nifti(image, data=data * ~face)


def darkened_on_the_left(image, folder):
    """Darken the hippocampus at the lower x of the header, whatever the product calls it."""
    atlas, data = carried_atlas(folder), image.get_fdata(dtype=np.float32).copy()
    left = min(
        (atlas == label for label in CEREBRA["hippocampus"]),
        key=lambda side: apply_affine(image.affine, np.argwhere(side))[:, 0].mean(),
    )
    data[left] = np.median(data[np.isin(atlas, CEREBRA["ventricles"])])
    return nifti(image, data=data)


def processed(images, scratch):
    scratch.mkdir()
    names = []
    for name, image in images:
        image.to_filename(scratch / name)
        names.append(name)
    return preprocess([scratch / name for name in names], scratch).set_axis(names)


def left_over_right(rows):
    return rows["hippocampus_left_ml"] / rows["hippocampus_right_ml"]


def show_changes(title, rows, original, sides):
    changes = 100 * (rows.filter(like="_ml") / original.filter(like="_ml").astype(float) - 1)
    changes.columns = changes.columns.str.removesuffix("_ml").str.replace("hippocampus", "hip")
    changes.loc["LARGEST"] = changes.abs().max(skipna=False)
    show(f"{title}: change in %", changes.assign(**{"left/right": sides}), decimals=2)
    show_verdicts(title, rows)


def variants(head, scratch):
    original = preprocess([head], scratch).iloc[0]
    image = nifti(nib.squeeze_image(nib.load(head)))
    marked = darkened_on_the_left(image, original["folder"])
    mask = voxels(output(original["folder"], "desc-brain_mask.nii.gz")) > 0
    print(f"{head.name}: left/right is {left_over_right(original):.2f} before it is darkened")
    for title, make in (
        ("The same head (target: within 1.5)", same_head),
        ("Part of the head", lambda whole: part_of_head(whole, mask)),
    ):
        with tempfile.TemporaryDirectory() as name:
            rows = processed(make(image), Path(name) / "plain")
            sides = left_over_right(processed(make(marked), Path(name) / "marked"))
        show_changes(title, rows, original, sides)
        kept = sides < 0.8 * left_over_right(original)
        print(f"Left stays left in {kept.sum()} of {len(kept)}")


def dicom(scratch):
    series = dicom_series(scratch)
    converter = Path(sys.executable).with_name("dcm2niix")
    command = [converter, "-g", "i", "-f", "converted", "-o", scratch, series]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = preprocess([scratch / "converted.nii", series], scratch).set_axis(["NIfTI", "DICOM"])
    show_changes("DICOM against its conversion", rows, rows.iloc[0], left_over_right(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", nargs="?", type=Path, default=OASIS_HEADS[0])
    head = parser.parse_args().head.absolute()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        variants(head, Path(first))
        dicom(Path(second))


if __name__ == "__main__":
    main()
