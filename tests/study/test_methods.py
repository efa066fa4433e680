"""Every built-in recipe, from scans to scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from sklearn.linear_model import LogisticRegression

from morphodx.cohort import load_cohort
from morphodx.cohort.simulate import simulate_cohort
from morphodx.image.volume import Grid
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study.points import Points
from morphodx.study.recipe_files import BUILT_IN
from morphodx.study.recipes import load_recipes
from morphodx.study.run import run_study
from morphodx.study.settings import Settings

SLAB = Grid((56, 8, 50), from_matvec(np.diag([-2.8, 3, 3]), (77, -35, -66)))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slabs")
    return load_cohort(simulate_cohort(folder, people_per_class=20, grid=SLAB))


def study(cohort, recipes, estimators=None, **design):
    settings = Settings(load_recipes(recipes, estimators=estimators), **{"repeats": 1} | design)
    return run_study(cohort, settings, Workers(), Cache())


def test_every_built_in_pipeline_is_at_chance_on_shuffled_labels(cohort, rng):
    def scores(labels):
        shuffled = replace(cohort, scans=cohort.scans.assign(label=labels))
        results = study(shuffled, list(BUILT_IN), folds=4)
        assert not results.skipped
        return results.metrics.query("metric == 'auc'").set_index("pipeline")["mean"]

    labels = cohort.scans["label"].to_numpy()
    aucs = pd.concat([scores(rng.permutation(labels)) for _ in range(8)], axis=1).mean(axis=1)

    assert {name for r in load_recipes(list(BUILT_IN)) for name in r.pipelines} <= set(aucs.index)
    # The standard error is 0.04. Choosing voxels before the folds would give over 0.8.
    assert aucs.between(0.35, 0.65).all(), aucs
    assert scores(labels).drop(aucs.filter(like="baseline").index).median() > 0.8


def test_hold_out_tests_a_fifth_and_a_users_estimator_gets_the_same_people(cohort):
    mine = {"logistic": LogisticRegression()}
    results = study(cohort, "grey-matter", mine, holdout=0.2, repeats=4)

    tested = results.predictions.groupby(["repeat", "pipeline"])["participant_id"].agg(frozenset)
    assert set(tested.map(len)) == {8}
    assert set(tested.groupby("repeat").nunique()) == {1}
    assert results.outcomes["grey+kpca+logistic"].metrics["auc"].mean > 0.75
    assert ("grey+kpca+logistic", "grey+kpca+svm-rbf") in results.comparisons


def test_noise_control_drops_small_patches_slice_by_slice():
    length_mm = np.zeros((2, 9, 11), np.float32)
    length_mm[0, :3, :3] = length_mm[0, 7, 7] = length_mm[1, :2, :2] = 4
    is_past = Points(threshold_mm=3, min_area_mm2=10).is_past(length_mm, pixel_mm2=2.0)
    assert is_past.sum(axis=(1, 2)).tolist() == [9, 0]


def test_real_patients_have_less_grey_matter_in_the_hippocampus(data_dir):
    results = study(load_cohort(data_dir / "oasis1_slabs/mild_ad.tsv"), "grey-matter")
    found = results.regions.query("source == 'grey_matter' and region == 'Hippocampus'")
    assert list(found["direction"]) == ["smaller", "smaller"]
