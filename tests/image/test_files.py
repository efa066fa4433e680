import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
import SimpleITK

from morphodx.image.files import files_of, read_volume, read_with_warnings, to_nifti, write_nifti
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
        (nib.Nifti1Image, "a.nii.bz2"),
        (nib.Nifti2Image, "a.nii"),
        (nib.Nifti2Pair, "a.img.gz"),
        (nib.Nifti1Pair, "A.IMG"),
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


@pytest.mark.parametrize("dtype", ["u1", ">i2", "u2", "i4", ">f4", "f8"])
def test_a_volume_of_many_runs_is_read_as_nibabel_reads_it(tmp_path, rng, dtype):
    header = nib.Nifti1Header(endianness=">" if ">" in dtype else "<")
    image = nib.Nifti1Image(rng.normal(50, 9, (50, 60, 70)), PSR, header, dtype=dtype[-2:])
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"text" * 99))
    path = saved(image, tmp_path / "a.nii.gz")

    volume = read_volume(path)

    np.testing.assert_allclose(volume.data, nib.load(path).get_fdata(), atol=1e-4)
    assert volume.transposed().data.flags.c_contiguous
    assert volume.transposed().grid.in_ras_order().matches(volume.grid.in_ras_order())


@pytest.mark.parametrize(("offset", "cause"), [(352, "far more data"), (2**30, "damaged")])
def test_a_decompression_bomb_is_refused_in_little_memory(tmp_path, data, offset, cause):
    header = nib.Nifti1Image(data, PSR).header
    header["vox_offset"] = offset
    bomb = gzip.compress(header.binaryblock) + 1000 * gzip.compress(bytes(1 << 20))
    (tmp_path / "a.nii.gz").write_bytes(bomb)

    tracemalloc.start()
    with pytest.raises(ScanError, match=cause):
        read_volume(tmp_path / "a.nii.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 5e6


@pytest.mark.parametrize(
    ("qform", "sform", "doubt"),
    [
        (PSR, None, ""),
        (None, PSR, ""),
        (PSR, -PSR @ np.diag([1, 1, -1, -1]), ""),
        (None, None, "unknown"),
        (PSR @ np.diag([1, 1, -1, 1]), PSR, "mirror images"),
    ],
)
def test_doubts_about_left_and_right(tmp_path, data, qform, sform, doubt):
    image = nib.Nifti1Image(data, None)
    image.set_qform(qform)
    image.set_sform(sform)

    _, warnings = read_with_warnings(saved(image, tmp_path / "a.nii"))

    assert [doubt in warning for warning in warnings] == [True] * bool(doubt)


def test_a_written_file_keeps_its_shear_and_is_the_same_every_time(tmp_path, data):
    sheared = PSR + np.diag([0.4, 0, 0, 0])
    for name, order in zip("ab", "CF", strict=True):
        volume = Volume(np.asarray(data, order=order), Grid(data.shape, sheared))
        write_nifti(to_nifti(volume), tmp_path / f"{name}.nii.gz")

    image = nib.load(tmp_path / "a.nii.gz")

    np.testing.assert_array_equal(np.asarray(image.dataobj), data, strict=True)
    np.testing.assert_allclose(image.affine, sheared)
    assert image.header["qform_code"] == 0
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()
    assert (tmp_path / "a.nii.gz").read_bytes()[4:8] == bytes(4)  # gzip's time stamp


def test_a_real_slab(data_dir):
    volume = read_volume(data_dir / "oasis1_slabs/scans/OAS1_0001_MR1.nii.gz")

    assert volume.data.shape == (176, 10, 176)
    np.testing.assert_allclose(
        volume.grid.to_mm(np.array([[0, 0, 0], [0, 9, 0]]))[:, 1], [-33, -24]
    )
