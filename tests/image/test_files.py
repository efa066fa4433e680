import nibabel as nib
import numpy as np
import pytest
import SimpleITK

from morphodx.image.files import files_of, read_volume, to_nifti
from morphodx.image.volume import Grid, Volume
from morphodx.runtime.errors import ScanError

PSR = np.array([[0, 0, 1.5, -6], [-2, 0, 0, 4], [0, 3, 0, -9], [0, 0, 0, 1.0]])


@pytest.fixture
def data(rng):
    return rng.integers(0, 200, (15, 16, 17)).astype(np.int16)


def saved(image, path):
    nib.save(image, path)
    return path


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "a.nii"),
        (nib.Nifti1Image, "a.nii.gz"),
        (nib.Nifti1Image, "A.NII.GZ"),
        (nib.Nifti2Image, "a.nii"),
        (nib.Nifti1Pair, "a.hdr"),
        (nib.Spm2AnalyzeImage, "a.img"),
        (nib.MGHImage, "a.mgz"),
    ],
)
def test_every_format_gives_the_same_volume(tmp_path, data, kind, name):
    volume = read_volume(saved(kind(data, PSR), tmp_path / name))

    np.testing.assert_array_equal(volume.data, data.astype(np.float32), strict=True)
    assert volume.grid.matches(Grid(data.shape, PSR))


def test_big_endian_analyze_with_a_trailing_axis_as_in_oasis(tmp_path, data):
    header = nib.AnalyzeHeader(endianness=">")
    path = saved(nib.AnalyzeImage(data[..., None], None, header), tmp_path / "a.hdr")

    np.testing.assert_array_equal(read_volume(path).data, data.astype(np.float32), strict=True)


def test_a_single_slice_gets_a_third_axis(tmp_path, data):
    volume = read_volume(saved(nib.Nifti1Image(data[..., 0], PSR), tmp_path / "a.nii"))

    assert volume.data.shape == volume.grid.shape == (15, 16, 1)


def test_scaling_and_units_are_applied(tmp_path, data):
    image = nib.Nifti1Image(data, np.diag([1e-3, 1e-3, 1e-3, 1]) @ PSR)
    image.header.set_slope_inter(0.5, 10)
    image.header.set_xyzt_units("meter", "sec")

    volume = read_volume(saved(image, tmp_path / "a.nii"))

    np.testing.assert_array_equal(volume.data, data * 0.5 + 10)
    assert volume.grid.matches(Grid(data.shape, PSR))


def test_voxels_that_float32_cannot_hold_become_zero(tmp_path):
    values = np.array([[[np.nan, np.inf, 1e300, 7]]])

    volume = read_volume(saved(nib.Nifti1Image(values, PSR), tmp_path / "a.nii"))

    assert volume.data.ravel().tolist() == [0, 0, 0, 7]


def test_itk_finds_a_written_voxel_in_the_same_place(tmp_path, data):
    grid = Grid(data.shape, PSR)
    path = saved(to_nifti(Volume(data > 100, grid)), tmp_path / "mask.nii.gz")

    image = SimpleITK.ReadImage(str(path))

    position_lps = image.TransformIndexToPhysicalPoint((1, 2, 4))
    np.testing.assert_allclose(np.multiply(position_lps, [-1, -1, 1]), [0, 2, -3], atol=1e-5)
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(image).T, data > 100)


def test_a_pair_is_both_its_files(tmp_path, data):
    pair = saved(nib.Nifti1Pair(data, PSR), tmp_path / "a.hdr")
    single = saved(nib.Nifti1Image(data, PSR), tmp_path / "b.nii")

    assert {file.name for file in files_of(pair)} == {"a.hdr", "a.img"}
    assert files_of(single) == [single]


@pytest.mark.parametrize(("given", "lost"), [("a.hdr", "a.img"), ("a.img", "a.hdr")])
def test_the_missing_half_of_a_pair_is_named(tmp_path, data, given, lost):
    saved(nib.Nifti1Pair(data, PSR), tmp_path / given)
    (tmp_path / lost).unlink()

    with pytest.raises(ScanError, match=f"{lost}, is missing"):
        read_volume(tmp_path / given)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.nii", None, "no such file"),
        ("", None, "folder"),
        ("a.nii", b"", "empty"),
        ("a.nii.gz", b"<html>" * 200, "not a NIfTI"),
        ("a.par", b"text", "not named"),
    ],
)
def test_what_is_no_scan(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)

    with pytest.raises(ScanError, match=cause):
        read_volume(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz"])
def test_a_cut_file_is_refused(tmp_path, data, name):
    path = saved(nib.Nifti1Image(data, PSR), tmp_path / name)
    whole = path.read_bytes()

    for length in (10, 200, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ScanError, match="damaged"):
            read_volume(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mgz"])
def test_one_wrong_byte_in_a_compressed_file_is_noticed(tmp_path, data, rng, name):
    path = saved(nib.Nifti1Image(data, PSR), tmp_path / name)
    whole = path.read_bytes()

    for position in rng.integers(100, len(whole) - 20, 20):
        damaged = bytearray(whole)
        damaged[position] ^= 0x55
        path.write_bytes(damaged)
        with pytest.raises(ScanError):
            read_volume(path)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("dim", [3, 30000, 30000, 30000, 1, 1, 1, 1], "the limit is 200,000,000"),
        ("dim", [4, 2, 2, 2, 40, 1, 1, 1], "series of 40"),
        ("datatype", 128, "colours"),
        ("srow_x", [0, 0, 0, 0], "orientation"),
        ("srow_x", [np.nan, 0, 0, 0], "orientation"),
    ],
)
def test_an_unusable_header_is_refused_before_voxels_are_read(tmp_path, data, field, value, cause):
    header = nib.Nifti1Image(data, PSR).header
    header[field] = value
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))

    with pytest.raises(ScanError, match=cause):
        read_volume(tmp_path / "a.nii")


def test_a_real_slab(data_dir):
    volume = read_volume(data_dir / "oasis1_slabs/scans/OAS1_0001_MR1.nii.gz")

    assert volume.data.shape == (176, 10, 176)
    np.testing.assert_allclose(
        volume.grid.to_mm(np.array([[0, 0, 0], [0, 9, 0]]))[:, 1], [-33, -24]
    )
