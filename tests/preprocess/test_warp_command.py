import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from preprocess.warps import SCAN_GRID, anatomy_with, positions_mm, true_template_mm

import morphodx
from morphodx.image.volume import Grid
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform
from morphodx.preprocess.transform_file import write_transform

# In template space, but neither its grid nor its axis order.
ATLAS_GRID = Grid((61, 55, 70), from_matvec([[-3, 0, 0], [0, 0, 3], [0, 3, 0]], (90, -120, -70)))


@pytest.fixture(scope="module")
def xfm(tmp_path_factory):
    path = tmp_path_factory.mktemp("transform") / "scan_xfm.h5"
    write_transform(Transform.of(anatomy_with()), path)
    return path


def save(path, values, grid):
    nib.Nifti1Image(values.astype(np.float32), grid.vox_to_mm).to_filename(path)
    return path


@pytest.fixture
def image(tmp_path, rng):
    return save(tmp_path / "image.nii", rng.random(SCAN_GRID.shape), SCAN_GRID)


def test_itk_applies_the_file_as_we_do(xfm, image, tmp_path):
    morphodx.warp(image, xfm, to="template", out=tmp_path / "ours.nii.gz")

    ours = sitk.ReadImage(tmp_path / "ours.nii.gz")
    theirs = sitk.Resample(sitk.ReadImage(image), ours, sitk.ReadTransform(xfm), sitk.sitkLinear)

    assert ours.GetSize() == (121, 145, 121)
    differences = abs(sitk.GetArrayFromImage(theirs) - sitk.GetArrayFromImage(ours))
    assert (differences > 1e-3).mean() < 1e-4  # rounding decides at the very edge of the scan


def test_an_image_on_any_grid_arrives_where_the_analytic_map_says(xfm, tmp_path):
    slope = np.array([1, 2, -1.5])
    ramp = save(tmp_path / "ramp.nii", positions_mm(ATLAS_GRID) @ slope, ATLAS_GRID)

    native = morphodx.warp(ramp, xfm, to="native", out=tmp_path / "native.nii")
    back = morphodx.warp(tmp_path / "native.nii", xfm, to="template")

    expected_mm, template_mm = (
        true_template_mm(positions_mm(SCAN_GRID)),
        positions_mm(TEMPLATE_GRID),
    )
    near, middle = (np.linalg.norm(mm, axis=-1) < 60 for mm in (expected_mm, template_mm))
    np.testing.assert_allclose(native.affine, SCAN_GRID.vox_to_mm)
    np.testing.assert_allclose(native.get_fdata()[near], expected_mm[near] @ slope, atol=0.1)
    np.testing.assert_allclose(back.get_fdata()[middle], template_mm[middle] @ slope, atol=0.3)


@pytest.mark.parametrize(("grid", "to"), [(SCAN_GRID, "native"), (TEMPLATE_GRID, "template")])
def test_an_image_is_not_carried_to_where_it_already_lies(xfm, tmp_path, grid, to):
    image = save(tmp_path / "image.nii", np.ones(grid.shape), grid)
    with pytest.raises(morphodx.MorphodxError, match="already lies on"):
        morphodx.warp(image, xfm, to=to)


def test_each_voxel_takes_the_label_with_most_weight(xfm, tmp_path, rng):
    values = np.array([-3, 7, 300, 70_000])
    atlas = rng.choice(values, ATLAS_GRID.shape)

    def native(data, **options):
        path = save(tmp_path / "atlas.nii", data, ATLAS_GRID)
        return np.asarray(morphodx.warp(path, xfm, to="native", **options).dataobj)

    labels, weights = native(atlas, labels=True), np.stack([native(atlas == v) for v in values])

    second, first = np.sort(weights, axis=0)[-2:]
    clear = first - second > 1e-4
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels[clear], values[weights.argmax(axis=0)][clear])
    assert not labels[first == 0].any()


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"#Insight Transform File V1.0",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:1_000_000] + b"abcd" + whole[1_000_004:],
    ],
    ids=["empty", "text", "cut", "changed"],
)
def test_a_damaged_transform_is_a_message(xfm, image, tmp_path, damage):
    (tmp_path / "bad.h5").write_bytes(damage(xfm.read_bytes()))
    with pytest.raises(morphodx.MorphodxError, match=r"bad\.h5 is damaged"):
        morphodx.warp(image, tmp_path / "bad.h5", to="template", out=tmp_path / "out.nii")
    assert not (tmp_path / "out.nii").exists()


def test_a_foreign_transform_is_a_message(image, tmp_path):
    sitk.WriteTransform(sitk.AffineTransform(3), tmp_path / "other.h5")
    with pytest.raises(morphodx.MorphodxError, match="not written by morphodx"):
        morphodx.warp(image, tmp_path / "other.h5", to="native")


def test_an_image_from_another_space_is_a_message(xfm, tmp_path):
    far = Grid((4, 5, 6), from_matvec(np.eye(3), (900, 0, 0)))
    with pytest.raises(morphodx.MorphodxError, match="wholly outside"):
        morphodx.warp(save(tmp_path / "far.nii", np.ones(far.shape), far), xfm, to="native")


def test_only_its_own_output_is_replaced(xfm, image, tmp_path):
    before = image.read_bytes()
    (tmp_path / "link.nii").symlink_to(image)
    (tmp_path / "mine.nii").write_bytes(before)
    (tmp_path / "notes.nii.gz").write_text("mine")
    for name in ("image.nii", "link.nii", "mine.nii", "notes.nii.gz"):
        with pytest.raises(morphodx.MorphodxError, match="would be replaced"):
            morphodx.warp(image, xfm, to="native", out=tmp_path / name)
    assert image.read_bytes() == (tmp_path / "mine.nii").read_bytes() == before

    atlas = save(tmp_path / "atlas.nii", np.ones(ATLAS_GRID.shape), ATLAS_GRID)
    for source, to in ((atlas, "native"), (image, "template")):
        morphodx.warp(source, xfm, to=to, out=tmp_path / "out.nii.gz")
    assert nib.load(tmp_path / "out.nii.gz").shape == TEMPLATE_GRID.shape
