import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

from morphodx import load_model
from morphodx.cohort import Exclusion, load_cohort
from morphodx.evaluation import Estimate
from morphodx.report import STUDY_FILES, answer, write_study
from morphodx.report.facts import blind_brier
from morphodx.report.verdict import paragraphs
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study.recipes import load_recipes
from morphodx.study.run import run_study
from morphodx.study.settings import Settings


@pytest.fixture(scope="module")
def study(small_table, tmp_path_factory):
    """Auto alone, with age as a predictor and a test cohort in which one label is wrong."""
    cohort = load_cohort(small_table)
    scans = cohort.scans.assign(age=60.0 + cohort.scans.index % 7)
    is_test = scans.groupby("label").cumcount() < 3
    first, second = (scans[rows].reset_index(drop=True) for rows in (~is_test, is_test))
    second.loc[second["label"].eq(cohort.patient).idxmax(), "label"] = cohort.control
    left_out = (Exclusion("left-out-person", "/private/scan.nii", "it is blank"),)
    results = run_study(
        replace(cohort, scans=first),
        Settings(load_recipes("auto"), folds=3, repeats=2, predictors=("age",), permutations=9),
        Workers(1),
        Cache(),
        test=replace(cohort, scans=second, excluded=left_out),
    )
    results = replace(results, evidence=replace(results.evidence, cautions=["Age predicts it."]))
    folder = tmp_path_factory.mktemp("study")
    return results, folder, write_study(results, folder)


def section(path, name):
    html = re.search(f'<section id="{name}">(.*?)</section>', path.read_text("utf-8"), re.S)[1]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_the_answer_says_what_the_model_was_given_and_that_age_predicts_the_label(study):
    results, folder, _ = study

    text = section(folder / "report.html", "answer")

    assert "brain anatomy plus age " in text
    assert text.index("Age predicts it.") < text.index("By balanced accuracy")
    assert f"9 permutations gave p = {results.evidence.permutation.p:.3f}" in answer(results)


@pytest.mark.parametrize(("low", "is_named"), [(0.6, True), (0.5, False)])
def test_without_group_maps_the_pattern_says_where_if_the_model_beats_chance(study, low, is_named):
    results = study[0]
    outcome = results.outcomes["auto"]
    outcome = replace(outcome, metrics=outcome.metrics | {"auc": Estimate(0.8, 0, (low, 1))})

    text = answer(replace(results, outcomes=results.outcomes | {"auto": outcome}))

    assert ("less grey matter in the left hippocampus" in text) == is_named


def test_the_test_cohort_has_its_own_score_and_files(study):
    results, folder, _ = study
    table = pd.read_csv(folder / "test_predictions.tsv", sep="\t").query("pipeline == 'auto'")

    recall = (table["true"] == table["predicted"]).groupby(table["true"]).mean().mean()

    assert f"of 6 people, the final model scored {recall:.1%}" in paragraphs(results)["test"]
    assert f"Balanced accuracy (%) {100 * recall:.1f}" in section(folder / "report.html", "test")
    metrics = pd.read_csv(folder / "test_metrics.tsv", sep="\t", index_col=[0, 1])
    assert metrics["mean"]["auto", "balanced_accuracy"] == pytest.approx(recall, abs=1e-4)
    assert not {*table["scan"]} & {*pd.read_csv(folder / "predictions.tsv", sep="\t")["scan"]}
    assert {each.relative_to(folder).as_posix() for each in folder.rglob("*.*")} <= {*STUDY_FILES}


def test_only_the_page_of_people_names_anyone_of_the_test_cohort(study):
    results, folder, _ = study
    table = results.test_predictions.query("pipeline == 'auto'")
    private = ["left-out-person", "/private", *table["participant_id"], *table["scan"]]

    for name in ("report.html", "results.json", "methods.md", "subgroups.tsv", "test_metrics.tsv"):
        text = (folder / name).read_text("utf-8")
        assert not [word for word in private if word in text]
    assert "Age (years)" not in section(folder / "report.html", "test")  # of two patients
    named = set(section(folder / "people.html", "test").split()) & {*table["participant_id"]}
    assert named == set(table.query("true != predicted")["participant_id"]) != set()
    assert "left-out-person it is blank" in section(folder / "people.html", "test")


def test_the_figures_plot_the_results(study):
    results, _, figures = study
    bins = results.outcomes["auto"].reliability[results.cohort.positive]
    histogram = figures["permutation"].axes[0]

    points = figures["reliability"].axes[0].lines[-1].get_xydata()

    np.testing.assert_allclose(points.T / 100, [bins.probability, bins.observed])
    assert histogram.patches[0].get_data().values.sum() == 9
    assert histogram.lines[0].get_xdata()[0] == results.evidence.permutation.observed


def test_the_model_is_saved_and_the_report_says_what_it_needs(study):
    _, folder, _ = study

    assert load_model(folder / "model.morphodx").columns == ("age",)
    assert "SCAN --age YEARS --out" in section(folder / "report.html", "model")
    assert json.loads((folder / "results.json").read_text())["no_model"] is None


@pytest.mark.parametrize("counts", [(3, 9), (2, 4, 6)])
def test_the_brier_score_of_the_class_proportions(study, counts):
    classes, labels = tuple("abc"[: len(counts)]), np.repeat(range(len(counts)), counts)
    scans = pd.DataFrame({"label": np.array(classes)[labels]})

    expected = brier_score_loss(labels, np.tile(np.divide(counts, 12), (12, 1)))

    cohort = replace(study[0].cohort, scans=scans, classes=classes)
    assert blind_brier(cohort) == pytest.approx(expected)
