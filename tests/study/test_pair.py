import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

import morphodx
from morphodx.atlas import whole_brain_grid
from morphodx.cohort.simulate import simulate_scan
from morphodx.image.files import to_nifti
from morphodx.image.volume import Grid, Volume

GRID = whole_brain_grid(3.0)


def save(volume, path, moved=None):
    image = to_nifti(volume).as_reoriented([[1, -1], [2, 1], [0, 1]])
    affine = image.affine if moved is None else moved @ image.affine
    nib.save(nib.Nifti1Image(image.get_fdata(dtype=np.float32), affine), path)
    return path


@pytest.mark.parametrize(
    "grid", [GRID, Grid((100, 1, 90), from_matvec(np.diag([1.6, 1, 1.8]), (-80, -20, -70)))]
)
def test_a_larger_left_ventricle_is_found(tmp_path, grid):
    healthy = save(simulate_scan(grid), tmp_path / "healthy.nii")
    patient = save(simulate_scan(grid, atrophy=1.0), tmp_path / "patient.nii")

    found = morphodx.register(healthy, patient, tmp_path / "out", threshold_mm=3)

    assert found.grid.to_mm(np.argwhere(found.points))[:, 0].mean() < -5
    ventricle = found.regions.set_index(["region", "side"]).loc[("Lateral Ventricle", "left")]
    assert ventricle["direction"] == "larger"


def test_itk_applies_the_transform_between_scans_that_lie_far_apart(tmp_path):
    moved = from_matvec(euler2mat(0.1, -0.05, 0.15), (70, -40, 25))
    moving = save(simulate_scan(GRID, seed=1), tmp_path / "moving.nii", moved)
    reference = save(simulate_scan(GRID, seed=2), tmp_path / "reference.nii")

    found = morphodx.register(moving, reference, tmp_path / "out")

    np.testing.assert_allclose(found.reference_mm_to_moving_mm[:3, :3], moved[:3, :3], atol=0.05)
    field = sitk.ReadImage(tmp_path / "out/transform.nii.gz", sitk.sitkVectorFloat64)
    target = sitk.ReadImage(reference)
    warped = sitk.Resample(sitk.ReadImage(moving), target, sitk.DisplacementFieldTransform(field))
    images = [sitk.GetArrayFromImage(image).ravel() for image in (warped, target)]
    assert np.corrcoef(images)[0, 1] > 0.99


def test_anatomy_that_the_moving_scan_lacks_is_no_displacement(tmp_path):
    whole = to_nifti(simulate_scan(GRID))
    nib.save(whole, tmp_path / "whole.nii")
    nib.save(whole.slicer[:, :, 20:], tmp_path / "cropped.nii")
    nib.save(whole.slicer[:, 30:34], tmp_path / "slab.nii")

    assert not morphodx.register(tmp_path / "cropped.nii", tmp_path / "whole.nii").points.any()
    with pytest.raises(morphodx.MorphodxError, match=r"slab\.nii covers only \d+%"):
        morphodx.register(tmp_path / "slab.nii", tmp_path / "whole.nii")


@pytest.mark.parametrize("background", [0, np.nan])
def test_a_z_scored_brain_matches_its_original(tmp_path, background):
    data = simulate_scan(GRID).data
    brain = data[data > 0]
    scores = np.where(data > 0, (data - brain.mean()) / brain.std(), background)
    original = save(Volume(data, GRID), tmp_path / "original.nii")

    found = morphodx.register(save(Volume(scores, GRID), tmp_path / "z.nii"), original)

    assert not found.points.any()


def test_a_cut_edge_does_not_change_the_volume_of_a_region_above_it(tmp_path):
    healthy = to_nifti(simulate_scan(GRID, seed=1))
    nib.save(healthy, tmp_path / "whole.nii")
    nib.save(healthy.slicer[:, :, 20:], tmp_path / "cropped.nii")
    patient = save(simulate_scan(GRID, atrophy=1.0, seed=2), tmp_path / "patient.nii")

    whole, cropped = (
        morphodx.register(tmp_path / name, patient, threshold_mm=3)
        .regions.set_index(["region", "side"])
        .loc[("Lateral Ventricle", "left"), "volume_change_percent"]
        for name in ("whole.nii", "cropped.nii")
    )

    assert cropped == pytest.approx(whole, rel=0.25)
