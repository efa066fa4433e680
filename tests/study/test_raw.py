"""Studies of simulated raw heads, which all share one grid and face the same way."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from simulated_heads import HEAD_GRID, head_truth, simulate_head

import morphodx
from morphodx import MorphodxError
from morphodx.atlas import whole_brain_grid
from morphodx.features.images import Kind
from morphodx.image.files import to_nifti
from morphodx.image.resample import resample
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess import process
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study import survey

OPTIONS = {"folds": 2, "repeats": 1, "progress": False, "settings": {"slice_step_mm": 40}}
ONE_PIPELINE = OPTIONS | {"recipes": {"pipelines": ["grey+svm"]}, "settings": {}}
PEOPLE = 9


def save(volume, path):
    to_nifti(volume).to_filename(path)
    return str(path)


@pytest.fixture(scope="module")
def heads():
    return [simulate_head(atrophy=n % 2, shrinkage=0.1 * (n % 2), seed=n) for n in range(PEOPLE)]


@pytest.fixture(scope="module")
def table(heads, tmp_path_factory):
    """The last scan is cut short."""
    folder = tmp_path_factory.mktemp("heads")
    names = [f"person{n}" for n in range(PEOPLE + 1)]
    for name, head in zip(names, heads, strict=False):
        save(head, folder / f"{name}.nii")
    (folder / f"{names[-1]}.nii").write_bytes((folder / "person0.nii").read_bytes()[:9999])
    rows = {"participant_id": names, "scan": [f"{name}.nii" for name in names]}
    pd.DataFrame(rows | {"diagnosis": ["NC", "AD"] * 5}).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


@pytest.fixture(scope="module")
def results(table):
    return morphodx.run(table, table.parent / "out", **OPTIONS)


def test_heads_are_analysed_on_the_templates_grid_without_the_unreadable_one(results, table):
    out = table.parent / "out"
    volumes = pd.read_csv(out / "volumes.tsv", sep="\t")
    share = (volumes["gm_ml"] + volumes["wm_ml"]) / volumes["icv_ml"]

    assert json.loads((out / "results.json").read_text())["input"] == "raw T1"
    assert nib.load(out / "maps/mean_t1_controls.nii.gz").shape == (121, 145, 121)
    assert list(results.qc["qc"]) == ["pass"] * PEOPLE + ["fail"]
    assert "cut short" in results.cohort.excluded[0].reason
    assert volumes.iloc[-1, 2:].isna().all()
    assert share[1::2].max() < share[::2].min()
    assert "intracranial" in results.notes["baseline:brain-volume"]


def test_the_report_says_that_a_scan_failed_and_only_the_other_page_says_whose(results, table):
    report, people = ((table.parent / f"out/{n}.html").read_text() for n in ("report", "people"))

    assert "leaves out 1 scan that failed quality control" in report.split("<nav>")[0]
    assert "person9" not in report
    assert people.count('alt="The brain of person') == PEOPLE


def test_alignment_sharpens_the_mean_head(results):
    template = results.frame.normal_t1[:, 70]
    as_read, aligned = (
        np.corrcoef(results.mean_steps[step][template > 0], template[template > 0])[0, 1]
        for step in ("as_read", "aligned")
    )
    assert as_read + 0.1 < aligned


def test_a_second_run_with_overrides_analyses_no_head_again(results, table, tmp_path, monkeypatch):
    (tmp_path / "qc.csv").write_text("scan,qc\nperson0.nii,fail\nperson9.nii,pass\n")
    monkeypatch.setattr(process, "analyse_head", None)

    again = morphodx.run(table, qc_overrides=tmp_path / "qc.csv", **ONE_PIPELINE)

    assert [row.participant_id for row in again.cohort.excluded] == ["person0", "person9"]
    assert again.volumes.iloc[0, 2:].isna().all()
    pd.testing.assert_frame_equal(again.volumes[1:], results.volumes[1:])


def test_a_head_saved_again_under_another_name_is_refused(results, table, tmp_path):
    folder = shutil.copytree(table.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    nib.save(nib.as_closest_canonical(nib.load(folder / "person2.nii")), folder / "person9.nii")
    with pytest.raises(MorphodxError, match=r"person2.* and .*person9.* hold the same image"):
        morphodx.run(folder / table.name, **OPTIONS)


def test_the_repeats_averaged_are_noted(results, table, tmp_path):
    folder = shutil.copytree(table.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    (folder / "visit").mkdir()
    for n in (1, 2):
        shutil.copy(folder / "person0.nii", folder / f"visit/mpr-{n}.nii")
    (folder / table.name).write_text(table.read_text().replace("person0.nii", "visit"))

    notes = morphodx.run(folder / table.name, **ONE_PIPELINE).qc["notes"]

    assert notes[0].startswith("Averaged mpr-1.nii, mpr-2.nii")
    assert notes[1:].isna().all()


def kind_of(volumes, folder):
    scans = [save(volume, folder / f"{n}.nii") for n, volume in enumerate(volumes)]
    return survey.survey_scans({scan: scan for scan in scans}, Workers(1), Cache()).kind


@pytest.fixture
def unsure(monkeypatch):
    """Real heads fit the template less well than simulated ones, and need the second check."""
    monkeypatch.setattr(survey, "SURE_FIT", 1.0)


def moved(heads, *, scaled):
    for seed, head in enumerate(heads[:3]):
        pose = head_truth(seed=seed).template_mm_to_scan_mm
        if not scaled:
            pose[:3, :3] /= np.cbrt(np.linalg.det(pose))
        yield resample(head, whole_brain_grid(2.5), grid_mm_to_source_mm=pose)


@pytest.mark.parametrize(("scaled", "kind"), [(True, Kind.ALIGNED), (False, Kind.RAW)])
def test_heads_on_the_templates_grid_are_aligned_only_if_scaled(
    heads, tmp_path, unsure, scaled, kind
):
    assert kind_of(moved(heads, scaled=scaled), tmp_path) is kind


def test_one_raw_head_among_aligned_ones_is_an_error(heads, tmp_path):
    with pytest.raises(MorphodxError, match=r"different grids: .*3\.nii"):
        kind_of([*moved(heads, scaled=True), heads[3]], tmp_path)


def test_the_commonest_grid_is_found_without_comparing_every_pair(rng, monkeypatch):
    def shifted(by_mm):
        return Grid(HEAD_GRID.shape, HEAD_GRID.vox_to_mm + np.eye(4, k=3) * by_mm)

    own = {f"own{n}": shifted(1 + n) for n in range(100)}
    shared = {f"shared{n}": shifted(rng.uniform(0, 9e-4)) for n in range(100)}
    compared, matches = [], Grid.matches
    monkeypatch.setattr(Grid, "matches", lambda a, b: compared.append(a) or matches(a, b))

    assert survey._on_commonest_grid(own | shared) == list(shared)
    assert len(compared) == 200


def test_slabs_on_different_grids_are_an_error(heads, tmp_path):
    slabs = [head.data[50 : 55 + n] for n, head in enumerate(heads[:3])]
    with pytest.raises(MorphodxError, match="different grids"):
        kind_of([Volume(slab, Grid(slab.shape, HEAD_GRID.vox_to_mm)) for slab in slabs], tmp_path)
