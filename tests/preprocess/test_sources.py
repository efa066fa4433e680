import pickle
import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphodx.preprocess.names import stem_of, unique_names
from morphodx.preprocess.sources import content_key, find_sources, read_source, source_of
from morphodx.runtime.errors import ScanError


@pytest.fixture
def touch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def touch(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(name)

    return touch


def test_each_scan_comes_once_under_the_path_as_given(touch):
    touch("b.nii.gz", "a.hdr", "a.img", "sub-01_ses-2_T1w.nii")

    sources = find_sources(["./b.nii.gz", "a.img", "a.hdr", "b.nii.gz", "sub-01_ses-2_T1w.nii"])

    assert [(source.name, source.path) for source in sources] == [
        ("b", "./b.nii.gz"),
        ("a", "a.img"),
        ("sub-01_ses-2_T1w", "sub-01_ses-2_T1w.nii"),
    ]
    assert pickle.loads(pickle.dumps(sources)) == sources


def test_a_folder_yields_all_below_it_but_hidden_files_and_our_results(touch):
    touch("d/p10/mri/T1.mgz", "d/p2/mri/T1.mgz", "d/x.hdr", "d/x.img", "d/lone.img", "d/p3.zip")
    touch("d/._x.img", "d/notes.txt", "d/out/.morphodx-files.json", "d/out/x/x_label-GM.nii.gz")
    Path("d/loop").symlink_to(".")

    sources = find_sources(["d"])

    assert [source.name for source in sources] == ["lone", "p2_T1", "p3_zip", "p10_T1", "x"]
    assert "Unpack" in sources[2].problem


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["OAS1_0001_MR1_mpr-1_anon.nii", "OAS1_0001_MR1_mpr-2_anon.nii"], ["visit"]),
        (["mpr-1.nifti.hdr", "mpr-1.nifti.img", "mpr-2.nifti.hdr", "mpr-2.nifti.img"], ["visit"]),
        (["sub-1_run-01_T1w.nii", "sub-1_run-02_T1w.nii.gz", "a.json"], ["sub-1_T1w"]),
        (["sub-1_run-1.nii", "sub-2_run-2.nii"], ["sub-1_run-1", "sub-2_run-2"]),
        (["scan1.nii", "scan2.nii"], ["scan1", "scan2"]),
        (["prep1.nii", "prep2.nii"], ["prep1", "prep2"]),
        (["run-1.nii", "run-1.nii.gz"], ["run-1_1", "run-1_2"]),
    ],
)
def test_which_folders_hold_repeats(touch, names, expected):
    touch(*(f"visit/{name}" for name in names))

    assert [source.name for source in find_sources(["visit"])] == expected


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("gone.nii", "no such file"),
        ("", "no such file"),
        ("x" * 300, "cannot be opened|no such file"),
        ("text", "holds no NIfTI"),
        ("text/a.txt", "not named .nii"),
        ("two", r"holds 2 scans \(a.nii, b.nii\)"),
    ],
)
def test_what_is_not_one_scan_fails_only_when_read(touch, path, cause):
    touch("text/a.txt", "two/a.nii", "two/b.nii")

    source = source_of(path)

    assert source.path == path
    with pytest.raises(ScanError, match=cause):
        read_source(source)


def test_a_folder_with_one_image_is_that_image(tmp_path):
    nib.save(nib.AnalyzeImage(np.ones((3, 4, 5), np.int16), None), tmp_path / "a.hdr")

    scan = read_source(source_of(tmp_path))

    assert (scan.volume.data.shape, scan.notes) == ((3, 4, 5), ())
    assert "left and right are unknown" in scan.warnings[0]


@pytest.mark.parametrize("changed", ["a.hdr", "a.img", "a.mat"])
def test_the_key_follows_the_bytes_not_the_name(touch, changed):
    for suffix in ("hdr", "img", "mat"):
        for stem in "ab":
            Path(f"{stem}.{suffix}").write_text(suffix)
    assert content_key(source_of("a.hdr")) == content_key(source_of("b.img"))

    touch(changed)

    assert content_key(source_of("a.hdr")) != content_key(source_of("b.img"))


@given(st.lists(st.text("aA1_/. é$", max_size=6), max_size=12))
def test_names_are_safe_and_unique(paths):
    names = unique_names([(stem_of(Path(path)), path) for path in paths])

    assert len({name.casefold() for name in names}) == len(paths)
    assert all(re.fullmatch(r"\w[\w-]*", name) for name in names)


@pytest.mark.parametrize("name", ["anna.nii.gz", "anna.DCM", "anna.dcm.nii.gz"])
def test_a_stem_has_no_suffix_of_an_image_or_of_dicom(name):
    assert stem_of(Path(name)) == "anna"
