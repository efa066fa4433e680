import os
import pickle
import shutil
import tarfile
import tempfile

import numpy as np
import pytest
import SimpleITK
from image.dicom_series import vox_to_ras, voxels, write_classic, write_enhanced

from morphodx.image.volume import Grid, Volume
from morphodx.preprocess.sources import content_key, find_sources, read_source, source_of
from morphodx.runtime.errors import ScanError


def read(path):
    return read_source(source_of(path))


def assert_is(volume, data, vox_to_mm=None):
    expected = Volume(data, Grid(data.shape, vox_to_ras() if vox_to_mm is None else vox_to_mm))
    found, expected = volume.in_ras_order(), expected.in_ras_order()
    np.testing.assert_allclose(found.grid.vox_to_mm, expected.grid.vox_to_mm, atol=2e-3)
    np.testing.assert_allclose(found.data, expected.data, rtol=1e-6)


def test_a_classic_series_keeps_each_voxel_in_its_place(tmp_path):
    write_classic(tmp_path, RescaleSlope=2, RescaleIntercept=0)
    (tmp_path / "README.txt").write_text("exported")

    scan = read(tmp_path)

    assert_is(scan.volume, 2.0 * voxels())
    assert scan.warnings == ()


def test_an_enhanced_file_does_too_alone_or_in_its_folder(tmp_path):
    file = write_enhanced(tmp_path / "head.dcm")

    assert_is(read(file).volume, voxels())
    assert_is(read(tmp_path).volume, voxels())
    assert source_of(file).name == "head"


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"SeriesDescription": "AAHead_Scout"}, "only one"),
        ({"SeriesDescription": "Sag 3D FLAIR"}, "only one"),
        ({"SeriesDescription": "", "EchoTime": 90}, "only one"),
        ({"SeriesDescription": "", "times": 3}, "only one"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "only one"),
        ({"Modality": "CT"}, "only one"),
        ({"ContrastBolusAgent": "Gadovist"}, "without contrast"),
        ({"SeriesDescription": "research"}, "named as a T1"),
        ({"ImageType": ["DERIVED", "SECONDARY"]}, "original"),
        ({"MRAcquisitionType": "2D"}, "3D"),
        ({"spacing": (2, 2, 2)}, "finest"),
        ({"SeriesDescription": "t1_mprage_sag_ND"}, "distortion"),
        ({"SeriesNumber": 2}, "latest"),
        ({"SeriesNumber": 5, "EchoNumbers": 2, "EchoTime": 6}, "first of equals"),
    ],
)
def test_the_t1_is_picked_and_the_rest_listed(tmp_path, other, reason):
    other = {"SeriesNumber": 9} | other
    write_classic(tmp_path)
    write_classic(tmp_path, voxels((8, 8, 32), seed=1), **other)

    scan = read(tmp_path)

    assert_is(scan.volume, voxels())
    assert scan.notes[0].startswith("Took series 5 't1_mprage_sag'")
    assert reason in scan.notes[0]
    assert scan.notes[1].startswith(f"Not used: series {other['SeriesNumber']}")
    assert scan.warnings == ()


def test_a_doubtful_choice_is_a_warning(tmp_path):
    write_classic(tmp_path / "a", SeriesDescription="T1 +C")
    write_classic(tmp_path / "b", voxels((8, 8, 9)))
    write_classic(tmp_path / "b", SeriesDescription="research", SeriesNumber=6)

    assert "contrast agent" in read(tmp_path / "a").warnings[0]
    assert "named as a T1" in read(tmp_path / "b").warnings[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda files: files[17].unlink(), "a gap.* after slice 17: a step of 4 mm"),
        (lambda files: shutil.copy(files[3], f"{files[3]} copy"), "doubled slice: slice 4"),
        (lambda files: [shutil.copy(f, f"{f} copy") for f in files], "each slice twice"),
        (lambda files: [file.unlink() for file in files[3:]], "localiser"),
        (lambda files: os.truncate(files[9], 400), "cut short"),
        (lambda files: os.truncate(files[-1], 400), "cut short"),
        (lambda files: os.truncate(files[9], files[9].stat().st_size - 50), "cut short"),
        (lambda files: os.truncate(files[0], files[0].stat().st_size - 50), "cut short"),
        (lambda files: os.truncate(files[-1], files[-1].stat().st_size - 2), "cut short"),
        (lambda files: [os.truncate(file, 200) for file in files], "cut short"),
    ],
)
def test_a_spoilt_series_fails_with_the_cause(tmp_path, spoil, cause):
    spoil(write_classic(tmp_path))

    with pytest.raises(ScanError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"times": 3}, "time series"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "time series"),
        ({"SeriesDescription": "3 Plane Loc"}, "localiser"),
        ({"SeriesDescription": "t2_space"}, "another contrast"),
        ({"ImagePositionPatient": None}, "no position"),
        ({"Rows": 30000, "Columns": 30000}, "the limit is 200,000,000"),
    ],
)
def test_a_series_that_is_no_t1_volume(tmp_path, tags, cause):
    write_classic(tmp_path, **tags)

    with pytest.raises(ScanError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    ("slices", "cause"),
    [
        ([*range(20), *range(21, 40)], "a gap"),
        ([*range(40), 7], "doubled"),
        ([*range(40)] * 3, "time series"),
    ],
)
def test_a_spoilt_enhanced_file(tmp_path, slices, cause):
    with pytest.raises(ScanError, match=cause):
        read(write_enhanced(tmp_path / "a.dcm", slices=slices))


def test_an_enhanced_file_cut_anywhere_is_refused(tmp_path):
    file = write_enhanced(tmp_path / "a.dcm")

    for length in np.linspace(file.stat().st_size - 2, 0, 25).astype(int):
        os.truncate(file, length)
        with pytest.raises(ScanError, match="cut short"):
            read(file)


@pytest.mark.parametrize(
    ("folders", "second"),
    [
        (("a", "b"), {"PatientID": "other"}),
        (("", ""), {"StudyInstanceUID": "1.2.4"}),
        (("a/1", "b/1"), {}),  # an anonymiser gave both the same IDs
        (("a", "b"), {"SeriesInstanceUID": "1.9"}),
    ],
)
def test_no_one_in_an_export_is_dropped(tmp_path, folders, second):
    write_classic(tmp_path / folders[0])
    write_classic(tmp_path / folders[1], voxels(seed=1), **second)

    sources = find_sources([tmp_path])

    totals = {read_source(source).volume.data.sum(dtype=float) for source in sources}
    assert totals == {voxels(seed=seed).sum() for seed in (0, 1)}
    assert len({s.name for s in sources}) == len({s.path for s in sources}) == 2
    assert len({content_key(source) for source in sources}) == 2
    with pytest.raises(ScanError, match="holds 2 scans"):
        read(tmp_path)


def test_dicom_beside_converted_repeats_has_a_path_of_its_own(tmp_path):
    write_classic(tmp_path)
    for run in (1, 2):
        (tmp_path / f"run-{run}.nii").touch()

    assert len({source.path for source in find_sources([tmp_path])}) == 2


def test_one_visit_may_be_spread_over_folders(tmp_path):
    data = voxels((8, 6, 70))
    files = write_classic(tmp_path / "1", data)
    write_classic(tmp_path / "3", SeriesDescription="t2", SeriesNumber=2)
    (tmp_path / "2").mkdir()
    for file in files[35:]:
        shutil.move(file, tmp_path / "2")

    (source,) = find_sources([tmp_path])

    assert source.path == str(tmp_path)
    assert_is(read_source(source).volume, data)


def test_slices_listed_by_the_shell_are_one_scan_and_enhanced_files_one_each(tmp_path):
    slices = write_classic(tmp_path / "classic")
    whole = [write_enhanced(tmp_path / f"{n}.dcm", SeriesNumber=n) for n in (1, 2)]

    assert [source.name for source in find_sources(slices + whole)] == ["classic", "1", "2"]


def test_the_patient_is_never_named_and_nothing_is_left_behind(tmp_path, capfd, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    write_classic(tmp_path / "a", SeriesDescription="T1_QUILLFEATHER zq90417")
    write_classic(tmp_path / "b", SeriesDescription="Zebedee scout")

    good, bad = source_of(tmp_path / "a"), source_of(tmp_path / "b")
    scan = read_source(good)

    said = f"{pickle.dumps((good, bad, scan))}{capfd.readouterr()}".lower()
    assert "scout" in said
    assert not any(word in said for word in ("quillfeather", "zebedee", "zq90417"))
    assert not any((tmp_path / "tmp").iterdir())


def test_a_real_series_agrees_with_itk(data_dir, tmp_path):
    with tarfile.open(data_dir / "dicom/philips_classic.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "philips_classic"
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    vox_to_mm = np.diag([-1.0, -1, 1, 1])
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    vox_to_mm[:3] = vox_to_mm[:3, :3] @ np.column_stack([axes, image.GetOrigin()])
    data = SimpleITK.GetArrayFromImage(image).T.astype(np.float32)

    volume = read(folder).volume

    # Philips has two intensity scales.
    assert_is(volume, data * (volume.data.max() / data.max()), vox_to_mm)
