"""What a second run repeats, on simulated scans of each kind."""

import errno
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec

from morphodx import MorphodxError
from morphodx.atlas import MNI, template_on, whole_brain_grid
from morphodx.cohort import load_cohort
from morphodx.cohort.simulate import simulate_cohort
from morphodx.features.block import FeatureBlock
from morphodx.features.images import ScanImages
from morphodx.features.steps.grey import Grey
from morphodx.image import files
from morphodx.image.volume import Grid
from morphodx.preprocess import process
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study.kept import KeptScan
from morphodx.study.measuring import Measuring
from morphodx.study.norms import NormsFinder
from morphodx.study.raw import RawHeads
from morphodx.study.recipes import load_recipes
from morphodx.study.run import run_study
from morphodx.study.settings import Settings
from morphodx.study.survey import survey_scans
from morphodx.study.workload import Workload

SLAB = Grid(
    (70, 80, 3), from_matvec(np.array([[0, -2.0, 0], [0, 0, 3], [2, 0, 0]]), (80, -27, -62))
)
PEOPLE = 8


@pytest.fixture
def work(monkeypatch):
    """Counts files whose voxels are decoded, and scans that are put on the frame.

    Every feature and measure is a function of a `ScanImages`, so none can do without one.
    """
    counts, voxels = Counter(), files._voxels
    monkeypatch.setattr(files, "_voxels", lambda *a: counts.update(["decoded"]) or voxels(*a))
    for kind in ScanImages.__subclasses__():

        def counted(*arguments, make=kind.__init__):
            counts["prepared"] += 1
            make(*arguments)

        monkeypatch.setattr(kind, "__init__", counted)
    return counts


@pytest.fixture
def slabs(tmp_path):
    return simulate_cohort(tmp_path / "cohort", people_per_class=PEOPLE // 2, grid=SLAB)


@pytest.fixture
def maps(tmp_path, rng):
    grid = whole_brain_grid(6.0)
    grey = template_on(grid, MNI).grey
    names = [f"mwp1person{n}.nii" for n in range(PEOPLE)]
    for n, name in enumerate(names):
        values = (grey * rng.uniform(0.6, 1.4, grid.shape)).astype(np.float32)
        nib.Nifti1Image(values, grid.vox_to_mm).to_filename(tmp_path / name)
        write_head_size(tmp_path / f"cat_person{n}.xml", 1500 + n)
    rows = {"participant_id": names, "scan": names, "diagnosis": ["NC", "AD"] * (PEOPLE // 2)}
    pd.DataFrame(rows).to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    return tmp_path / "maps.tsv"


def write_head_size(file, ml):
    file.write_text(f"<S><subjectmeasures><vol_TIV>{ml}</vol_TIV></subjectmeasures></S>")


def study(table, tmp_path, pipeline, findings=(), **changes):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(f"pipelines = {[pipeline]}\nfindings = {list(findings)}\n")
    settings = Settings(load_recipes(str(recipe), changes), folds=2, repeats=1)
    return run_study(load_cohort(table), settings, Workers(1), Cache(tmp_path / "cache"))


def measured(scans, cache):
    """Return what a study with the default recipes takes from each scan."""
    scans_of = survey_scans({scan: scan for scan in scans}, Workers(1), cache)
    place = scans_of.frame, scans_of.kind, cache.folder
    recipes = load_recipes((), {"slice_step_mm": 40})
    with Workload(recipes, *place) as workload, NormsFinder(place[0], place[2]) as norms:
        return [*map(Measuring(scans_of, workload, norms, {}), scans)]


@pytest.mark.parametrize(
    ("cohort", "feature", "finding", "of_groups"),
    [
        ("slabs", "displacement", "points", {"key_fraction": 0.3, "covariates": "age"}),
        ("maps", "grey", "voxel-test", {"test": "student", "correction": "fwe", "alpha": 0.1}),
    ],
)
def test_another_classifier_or_group_test_repeats_no_work(
    request, tmp_path, work, cohort, feature, finding, of_groups
):
    table = request.getfixturevalue(cohort)
    first = study(table, tmp_path, f"{feature}+pca+svm", [finding])
    assert work["prepared"] == PEOPLE
    work.clear()

    study(table, tmp_path, f"{feature}+pca+gepsvm", [finding], permutations=200, **of_groups)
    again = study(table, tmp_path, f"{feature}+pca+svm", [finding])

    assert not work
    for name in ("predictions", "qc"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(again, name), check_exact=True)
    np.testing.assert_equal(dict(first.pictures), dict(again.pictures))


def test_a_raw_head_is_measured_once_whatever_its_name(raw_head, tmp_path, work):
    cache, renamed = Cache(), tmp_path / "other.nii.gz"
    renamed.write_bytes(raw_head.read_bytes())
    [(first, features, norms)] = measured([str(raw_head)], cache)
    work.clear()

    [(again, *results)] = measured([str(renamed)], cache)

    assert (first.volumes_ml["icv_ml"], first.verdict) == (
        again.volumes_ml["icv_ml"],
        again.verdict,
    )
    assert len(features.rows) == 3
    np.testing.assert_equal(results, [features, norms])
    assert not work


def test_what_is_no_head_is_analysed_once(raw_head, tmp_path, monkeypatch, work):
    monkeypatch.setattr(process, "analyse_head", lambda *_: 1 / 0)
    heads = RawHeads(Cache(tmp_path))
    first, again = (KeptScan(heads, str(raw_head)).outline().verdict for _ in range(2))
    assert (again.qc, again.reason, work["decoded"]) == ("fail", first.reason, 1)


def test_only_what_has_changed_misses(maps, tmp_path, work):
    def prepared(**changes):
        work.clear()
        study(maps, tmp_path, "grey+pca+svm", **changes)
        return work["prepared"]

    def in_place(file, change):
        before = file.stat()
        file.write_bytes(change(file.read_bytes()))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert file.stat().st_size == before.st_size

    assert prepared() == PEOPLE
    for name in ("mwp1person0.nii", "cat_person0.xml"):
        (tmp_path / name).rename(tmp_path / name.replace("person0", "renamed"))
    maps.write_text(maps.read_text().replace("person0", "renamed"))
    assert (prepared(), work["decoded"]) == (0, 0)
    in_place(tmp_path / "mwp1person1.nii", lambda old: old[:-4] + np.float32(0.5).tobytes())
    assert prepared() == 1
    in_place(tmp_path / "cat_person2.xml", lambda old: old.replace(b"1502", b"1402"))
    assert prepared() == 1
    assert prepared(fwhm_mm=10) == PEOPLE


def test_a_scan_that_changes_during_a_run_is_not_stored_under_its_old_hash(maps, tmp_path):
    one, other = (tmp_path / f"mwp1person{n}.nii" for n in range(2))
    scans = survey_scans({str(one): "row 1"}, Workers(1), Cache(tmp_path / "cache"))
    one.write_bytes(other.read_bytes())
    with pytest.raises(MorphodxError, match="changed or moved during the run"):
        KeptScan(scans, str(one)).of_images(Grey().smoothed, Grey())


def test_no_room_for_features_is_named_and_loses_nothing(maps, tmp_path, monkeypatch, work):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(FeatureBlock, "append", full)
        with pytest.raises(MorphodxError, match=f"no room in the cache folder {tmp_path}"):
            study(maps, tmp_path, "grey+pca+svm")
    study(maps, tmp_path, "grey+pca+svm")
    assert work["prepared"] == PEOPLE


def test_a_killed_run_goes_on_to_the_same_results(maps, tmp_path, work):
    (apart := tmp_path / "unbroken").mkdir()
    unbroken = study(maps, apart, "grey+pca+svm")
    cache = tmp_path / "cache"
    options = ["--recipe", apart / "recipe.toml", "--folds", "2", "--jobs", "1", "--cache", cache]
    command = [sys.executable, "-m", "morphodx", "run", maps, "--out", tmp_path / "out", *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and len([*cache.glob("*/*.entry")]) < 10:
            time.sleep(0.002)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    work.clear()

    resumed = study(maps, tmp_path, "grey+pca+svm")

    assert work["prepared"] <= PEOPLE - 2
    assert not [*cache.rglob(".unfinished-*")]
    for name in ("predictions", "metrics", "qc"):
        expected = getattr(unbroken, name)
        pd.testing.assert_frame_equal(getattr(resumed, name), expected, check_exact=True)
