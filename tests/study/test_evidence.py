import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from morphodx.cohort import Cohort
from morphodx.evaluation import Samples, evaluate, majority_baseline, make_folds, table_baseline
from morphodx.runtime.workers import Workers
from morphodx.study.evidence import SMALL_SITES, gather_evidence
from morphodx.study.settings import Settings

LABELS = np.repeat([0, 1], [90, 60])


def evidence_of(columns, labels=LABELS, scans=1, **settings):
    """Return the evidence and the outcome of a simulated marker, for people with these columns."""
    settings = Settings(**{"folds": 5, "repeats": 3} | settings)
    classes = ("NC", "MCI", "AD") if labels.max() == 2 else ("NC", "AD")
    people = np.repeat(np.arange(len(labels)), scans)
    table = pd.DataFrame({"participant_id": [f"sub-{n}" for n in range(len(labels))]} | columns)
    table["label"] = np.array(classes)[labels]
    cohort = Cohort(table.iloc[people].reset_index(drop=True), classes, "", "diagnosis")
    samples = Samples(labels[people], people, classes)
    folds = make_folds(samples, settings.folds, settings.repeats, 0, settings.holdout)
    marker = np.random.default_rng(1).normal(2.0 * labels)[people]
    discriminant = table_baseline("marker", marker)

    def calibrated(split):
        prediction = discriminant.predict(split)
        return replace(prediction, probabilities=np.exp(prediction.scores))

    headline = replace(discriminant, predict=calibrated)
    outcomes = evaluate(samples, folds, [headline, majority_baseline()], Workers(1))
    evidence = gather_evidence(cohort, samples, folds, headline, outcomes, settings, Workers(1))
    return evidence, outcomes["marker"]


def test_a_variable_that_predicts_the_label_is_named_and_others_are_not(rng):
    age = rng.normal(70 + 6 * LABELS, 6)
    columns = {"age": age, "sex": np.resize(["F", "M"], 150), "site": np.resize(list("xyz"), 150)}

    evidence, outcome = evidence_of(columns)

    found = evidence.confounds["age"]
    tests = [fold == k for fold in outcome.fold for k in range(5)]
    assert found.auc.mean == pytest.approx(
        np.mean([roc_auc_score(LABELS[t], age[t]) for t in tests])
    )
    assert found.gain.mean == pytest.approx(outcome.metrics["auc"].mean - found.auc.mean)
    assert [name for name, each in evidence.confounds.items() if each.predicts] == ["age"]
    (caution,) = evidence.cautions
    assert caution.startswith("Age alone predicts the label")
    assert "--adjust age" in caution
    assert "--adjust" not in evidence_of(columns, adjust=("age",))[0].cautions[0]


def test_the_lead_over_a_matched_age_is_the_lead_over_chance(rng):
    evidence, outcome = evidence_of({"age": rng.normal(75, 6, 40).repeat(2)}, np.arange(80) % 2)

    found = evidence.confounds["age"]
    assert found.auc.mean < 0.45
    assert found.gain.mean == pytest.approx(outcome.metrics["auc"].mean - 0.5)


def test_a_site_that_holds_the_patients_predicts_the_label(rng):
    site = np.where(rng.random(150) < 0.1 + 0.8 * LABELS, "b", rng.choice(["a", "c"], 150))

    evidence, _ = evidence_of({"site": site})

    assert evidence.confounds["site"].predicts
    assert evidence.cautions[0].startswith("Site alone predicts the label")


def test_a_subgroups_figures_are_those_of_its_own_scans(rng):
    sex = rng.choice(["F", "M"], 150)

    evidence, outcome = evidence_of({"sex": sex}, scans=2)

    row = evidence.subgroups.set_index("group").loc["M"]
    men, true = np.repeat(sex == "M", 2), np.repeat(LABELS, 2)
    assert (row.people, row.scans) == (men.sum() / 2, men.sum())
    assert row.people_AD == LABELS[sex == "M"].sum()
    recalls = np.mean([recall_score(true[men], p[men], average=None) for p in outcome.predicted], 0)
    assert (row.specificity, row.sensitivity) == pytest.approx(recalls)
    assert row.balanced_accuracy == pytest.approx(recalls.mean())
    aucs = [roc_auc_score(true[men], each[men, 1]) for each in outcome.probabilities]
    assert row.auc == pytest.approx(np.mean(aucs))
    assert row.auc_low < row.auc < row.auc_high


def test_nothing_describes_fewer_than_a_handful_of_people():
    site = np.array(["large"] * 150, object)
    site[:20], site[-2:], site[20:23], site[23:26] = "two patients", "two patients", "a", "b"
    sex = np.where(np.arange(150) % 50 == 0, "M", "F")

    evidence, _ = evidence_of({"site": site, "sex": sex}, scans=3)

    table = evidence.subgroups.set_index("group")
    assert set(table.index) == {"F", "large", "two patients", SMALL_SITES}
    shown = table.loc["two patients"].dropna().index
    assert {name.split("_")[0] for name in shown} == {"variable", "people", "scans", "specificity"}
    assert "people_NC" not in shown
    assert table.loc[SMALL_SITES, ["people_NC", "people_AD"]].tolist() == [6, 0]


def test_age_bands_hold_everyone_of_known_age_and_give_no_extreme_age(rng):
    age = rng.permutation(np.r_[np.full(3, np.nan), np.arange(146) % 30 + 60.5, 103])

    table = evidence_of({"age": age})[0].subgroups

    assert table["group"].tolist() == ["under 70", "70 to 79", "80 and over"]
    assert table["people"].tolist() == [50, 50, 47]


@pytest.mark.parametrize("holdout", [None, 0.2])
@pytest.mark.parametrize("sizes", [(5, 5), (30, 20, 20)])
def test_the_summary_is_plain_json_that_names_no_one(sizes, holdout, rng):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    columns = {
        "age": rng.normal(70, 5, len(labels)),
        "sex": rng.choice(np.array(["F", "M", None]), len(labels)),
        "site": np.arange(len(labels)) % 2,
    }

    evidence, _ = evidence_of(columns, labels, holdout=holdout, permutations=9)

    text = json.dumps(evidence.summary(), allow_nan=False)
    assert "sub-" not in text
    assert json.loads(text)["permutation"]["permutations"] == 9


def test_a_table_with_nothing_that_varies_gives_no_confound_or_subgroup():
    evidence, _ = evidence_of({"sex": ["F"] * 150, "age": np.full(150, np.nan)})

    assert evidence.summary() == {
        "permutation": None,
        "confounds": {},
        "subgroups": [],
        "cautions": [],
    }


def test_age_that_parts_a_small_cohort_is_named():
    labels = np.repeat([0, 1], 9)
    evidence, _ = evidence_of({"age": 60.0 + 15 * labels + np.arange(18) % 9}, labels)
    assert evidence.confounds["age"].predicts
