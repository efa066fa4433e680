import inspect
import json
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from image.dicom_series import write_classic
from simulated_heads import simulate_head

import morphodx
from morphodx.cli import main
from morphodx.image.files import to_nifti
from morphodx.preprocess import derivatives, process
from morphodx.preprocess.sources import source_of
from morphodx.runtime.cache import Cache

SPACE = "space-MNI152NLin2009aSym"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def table(path):
    return pd.read_csv(path, sep="\t", index_col="scan")


def visible(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".morphodx")}


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    path = tmp_path_factory.mktemp("raw") / "sub-01_T1w.nii.gz"
    to_nifti(simulate_head()).to_filename(path)
    return path


@pytest.fixture(scope="module")
def first(head, tmp_path_factory):
    """The outcome of a good scan and a cut one."""
    cut, out = head.with_name("cut.nii.gz"), tmp_path_factory.mktemp("derivatives")
    cut.write_bytes(head.read_bytes()[:50_000])
    return command("preprocess", cut, head, "--out", out), out


@pytest.fixture
def out(first, tmp_path):
    return shutil.copytree(first[1], tmp_path / "out")


def test_a_bad_scan_has_a_row_and_nothing_else(first, head):
    result, out = first
    cut = str(head.with_name("cut.nii.gz"))
    assert result.exit_code == 1
    assert f"Failed: {cut}: " in result.stderr
    assert (table(out / "qc.tsv")["qc"] == "fail").to_dict() == {cut: True, str(head): False}
    assert f"{cut}" + "\tn/a" * 7 in (out / "volumes.tsv").read_text()
    assert visible(out) == {
        "sub-01",
        "qc.tsv",
        "volumes.tsv",
        "qc.html",
        "dataset_description.json",
    }
    assert visible(out / "sub-01") == set(derivatives.file_names("sub-01"))
    description = json.loads((out / "dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"


def test_the_maps_agree_with_the_table_and_each_other(first, head):
    out, scan = first[1], nib.load(head)
    volumes = table(out / "volumes.tsv").loc[str(head)]

    def load(end):
        return nib.load(out / "sub-01" / f"sub-01_{end}.nii.gz")

    def ml(image):
        return image.get_fdata().sum() * abs(np.linalg.det(image.affine)) / 1000

    for tissue in ("GM", "WM", "CSF"):
        native, expected = load(f"label-{tissue}_probseg"), volumes[f"{tissue.lower()}_ml"]
        modulated = load(f"{SPACE}_label-{tissue}_desc-modulated_map")
        assert (native.shape, modulated.shape) == (scan.shape, (121, 145, 121))
        np.testing.assert_allclose(native.affine, scan.affine, atol=1e-4)
        assert native.get_fdata().max() <= 1
        assert ml(native) == pytest.approx(expected, rel=0.002)
        assert ml(modulated) == pytest.approx(expected, rel=0.01)
    assert ml(load("desc-brain_mask")) == pytest.approx(volumes["icv_ml"], rel=0.005)
    for space in ("", f"{SPACE}_"):
        white = load(f"{space}label-WM_probseg").get_fdata() > 0.95
        t1 = load(f"{space}desc-preproc_T1w").get_fdata()
        assert np.median(t1[white]) == pytest.approx(1, abs=0.07)
    for kind in ("preproc", "affine"):
        assert not load(f"{SPACE}_desc-{kind}_T1w").get_fdata()[:, 115:, :20].any()  # the face


def test_warp_gives_the_map_that_preprocess_wrote(first, tmp_path):
    folder = first[1] / "sub-01"
    [xfm] = folder.glob("*_xfm.*")
    grey, warped = folder / "sub-01_label-GM_probseg.nii.gz", tmp_path / "grey.nii.gz"

    result = command("warp", grey, "--transform", xfm, "--to", "template", "--out", warped)

    assert result.exit_code == 0
    written = nib.load(folder / f"sub-01_{SPACE}_label-GM_probseg.nii.gz")
    np.testing.assert_allclose(nib.load(warped).get_fdata(), written.get_fdata(), atol=0.005)


def test_a_later_run_adds_a_scan_of_the_same_name(head, out, tmp_path):
    (tmp_path / "site").mkdir()
    shutil.copy(head, tmp_path / "site")
    (tmp_path / "scans.csv").write_text(f"id,scan\n1,site/{head.name}\n")
    before = {file: file.stat().st_mtime_ns for file in (out / "sub-01").iterdir()}

    written = morphodx.preprocess(tmp_path / "scans.csv", out, jobs=2, progress=False)

    assert list(written.qc["folder"]) == ["site_sub-01"]
    assert len(table(out / "qc.tsv")) == 3
    assert table(out / "volumes.tsv")["gm_ml"].count() == 2
    assert before == {file: file.stat().st_mtime_ns for file in (out / "sub-01").iterdir()}
    for file in (out / "sub-01").glob("*.nii.gz"):
        assert file.read_bytes() == (out / "site_sub-01" / f"site_{file.name}").read_bytes()


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_z_scored_head_gives_the_plain_heads_verdict_and_images(first, head, tmp_path, repeats):
    image, folder = nib.load(head), tmp_path / "z"
    data = image.get_fdata(dtype=np.float32)
    folder.mkdir()
    for n in range(repeats):
        z_scored = nib.Nifti1Image((data - data.mean()) / data.std(), image.affine)
        z_scored.to_filename(folder / f"sub-01_run-{n}_T1w.nii")

    written = morphodx.preprocess(folder, tmp_path / "out", progress=False)

    [row], plain = written.qc.to_dict("records"), table(first[1] / "qc.tsv").loc[str(head)]
    assert row["qc"] == plain["qc"]
    assert row["template_fit"] == pytest.approx(plain["template_fit"], abs=0.005)
    for end in ("desc-affine_T1w.nii.gz", "desc-preproc_T1w.nii.gz"):
        found, expected = (
            nib.load(min(out.glob(f"*/*_{end}"), key=lambda file: len(file.name))).get_fdata()
            for out in (written.folder, first[1])
        )
        assert np.abs(found - expected).mean() < 0.01
    noted = str(table(written.folder / "qc.tsv")["notes"].item())
    assert noted.startswith("Averaged sub-01_run-0_T1w.nii, sub-01_run-1") == (repeats == 2)


def test_an_added_constant_changes_no_volume_and_a_blank_slice_fails(first, head, tmp_path):
    image = nib.load(head)
    data = image.get_fdata(dtype=np.float32)
    nib.Nifti1Image(data + data.max() / 2, image.affine).to_filename(tmp_path / "raised.nii")
    data[:, :, data.shape[2] // 2] = 0
    nib.Nifti1Image(data, image.affine).to_filename(tmp_path / "lost.nii")

    raised, lost = (
        process.process_scan(source_of(tmp_path / name), Cache())
        for name in ("raised.nii", "lost.nii")
    )

    plain = table(first[1] / "volumes.tsv").loc[str(head)].to_dict()
    assert raised.anatomy.volumes_ml == pytest.approx(plain, rel=0.005)
    assert lost.failed
    assert "slice through the brain is blank" in lost.verdict.reason


def test_the_series_taken_is_noted_even_if_it_fails(tmp_path):
    write_classic(tmp_path / "visit")

    morphodx.preprocess(tmp_path / "visit", tmp_path / "out", progress=False)

    [row] = table(tmp_path / "out" / "qc.tsv").to_dict("records")
    assert row["qc"] == "fail"
    assert "t1_mprage_sag" in row["notes"]


def test_overrides_withdraw_maps_but_cannot_pass_an_unread_scan(head, out, tmp_path):
    (tmp_path / "mine.tsv").write_text(f"scan\tqc\n{head.name}\tfail\ncut.nii.gz\tpass\n")
    (out / "sub-01" / "notes.txt").write_text("mine")
    scans = (head, head.with_name("cut.nii.gz"))

    result = command("preprocess", *scans, "--out", out, "--qc-overrides", tmp_path / "mine.tsv")

    assert result.exit_code == 1
    assert list(table(out / "qc.tsv")["qc"]) == ["fail", "fail"]
    assert table(out / "volumes.tsv").isna().all(axis=None)
    assert visible(out / "sub-01") == {"notes.txt"}


def test_results_outlast_their_scan_and_a_mistyped_path_is_forgotten(head, tmp_path):
    scan, out = shutil.copy(head, tmp_path), tmp_path / "out"
    assert command("preprocess", tmp_path / "typo.nii", "--out", out).exit_code == 1
    assert command("preprocess", scan, "--out", out).exit_code == 0
    assert list(table(out / "qc.tsv").index) == [scan]

    (tmp_path / head.name).unlink()

    assert "earlier results" in command("preprocess", scan, "--out", out).stderr
    assert visible(out / "sub-01") == set(derivatives.file_names("sub-01"))


@pytest.mark.parametrize("name", ["volumes.tsv", "sub-01/sub-01_desc-brain_mask.nii.gz"])
def test_an_edited_file_is_never_replaced(head, out, name):
    (out / name).write_text("mine")
    result = command("preprocess", head, "--out", out)
    assert result.stderr.startswith(f"Error: {out / name} would be replaced")
    assert (out / name).read_text() == "mine"


def test_an_interrupted_run_leaves_no_part_of_a_scan(head, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(derivatives, "write_transform", interrupt)
    assert command("preprocess", head, "--out", tmp_path, "--jobs", 1).exit_code == 130
    assert not visible(tmp_path)


def test_a_cached_scan_is_read_only_on_demand_and_once(first, head, monkeypatch):
    reads, read = [], process.read_source
    monkeypatch.setattr(process, "read_source", lambda source: reads.append(1) or read(source))
    monkeypatch.delattr(process, "analyse_head")

    processed = process.process_scan(source_of(head), Cache())

    assert (processed.failed, len(reads)) == (False, 0)
    assert processed.volume is processed.volume
    assert len(reads) == 1


def test_a_numerical_breakdown_fails_only_that_scan(head, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "analyse_head", lambda *_: np.linalg.inv(np.zeros((2, 2))))
    assert process.process_scan(source_of(head), Cache(tmp_path)).failed


def test_the_layer_shows_the_arguments_of_the_function():
    assert list(inspect.signature(morphodx.preprocess).parameters)[:2] == ["scans", "out"]


def test_the_command_loads_no_library_that_it_does_not_use():
    check = (
        "import sys; from morphodx.cli.start import load_command; load_command('preprocess'); "
        "import morphodx.report.gallery; "
        "assert not {'matplotlib', 'sklearn', 'scipy.linalg', 'pydicom'} & set(sys.modules); "
        "import pydicom, scipy.linalg"
    )
    subprocess.run([sys.executable, "-c", check], check=True, timeout=60)
