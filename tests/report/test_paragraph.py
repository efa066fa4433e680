import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import LogisticRegression

from morphodx.evaluation.permutation import PermutationTest
from morphodx.features.images import Kind
from morphodx.report import reporting
from morphodx.report.citations import REFERENCES
from morphodx.report.figures.patterns import draw
from morphodx.report.paragraph import methods_paragraph
from morphodx.study.recipes import load_recipes
from morphodx.study.settings import Settings

CITATION = r"([A-Z][\w]+(?: Leemput)?)(?: et al\.| and \w+)? \(?((?:19|20)\d\d)\)"


def only(results, pipeline, settings, scored_as="grey+pca+svm-rbf"):
    """The study as if just one pipeline had run, and no map."""
    outcomes = {name: results.outcomes[name] for name in results.gains}
    return replace(
        results,
        settings=settings,
        headline=pipeline,
        outcomes={pipeline: results.outcomes[scored_as]} | outcomes,
        patterns=None,
        displacement=None,
        grey_matter=None,
    )


def test_the_text_cites_what_the_list_holds_and_nothing_else(small_study):
    text, works = methods_paragraph(small_study).split("## References")

    cited = set(re.findall(CITATION, text))
    listed = set(re.findall(r"^- ((?:Van )?\w+).*?\((\d{4})\)", works, re.MULTILINE))
    assert cited == listed
    assert {("Haufe", "2014"), ("Zhang", "2015"), ("Wang", "2021"), ("Platt", "1999")} <= cited
    for key, work in REFERENCES.items():
        assert work.startswith(key.split()[0])
        assert f"({key[-4:]})" in work


def test_a_default_study_states_its_own_facts_and_no_option(small_study):
    text = methods_paragraph(small_study)

    for fact in (
        "All data were simulated",
        "24 scans of 24 people",
        f"morphodx {small_study.versions['morphodx']}",
        "already aligned",
        "4-fold cross-validation, repeated 3 times (seed 0)",
        "the image alone",
        "log Jacobian",
    ):
        assert fact in text
    for claim in (
        "Dukart",
        "Ojala",
        "second cohort",
        "holding out",
        "defaults",
        "affine",
        "overruled",
    ):
        assert claim not in text
    assert "simulated" not in methods_paragraph(replace(small_study, simulated=False))


def test_options_are_stated(small_study):
    recipes = load_recipes(changes={"grey.fwhm_mm": 6, "pca.variance": 0.95})
    settings = Settings(
        recipes, repeats=1, holdout=0.25, seed=7, adjust=("age",), predictors=("sex",)
    )
    permutation = PermutationTest("auc", 0.9, np.zeros(99), 0.01, matched=True)
    results = replace(
        small_study,
        settings=settings,
        evidence=replace(small_study.evidence, permutation=permutation),
        qc=small_study.qc.assign(reason="set by the QC overrides; the checks said warn"),
        test=SimpleNamespace(cohort=small_study.cohort),
    )

    text = methods_paragraph(results)

    for fact in (
        "holding out 25% of the people (seed 7)",
        "Confounds (age)",
        "were given sex",
        "99 permutations",
        "alike in age",
        "second cohort",
        "grey.fwhm_mm = 6",
        "6 mm FWHM",
        "overruled",
    ):
        assert fact in text
    for claim in ("cross-validation", "image alone", "pca.variance"):
        assert claim not in text


def test_who_was_eligible_is_stated(small_study):
    classes, where = {"NC": ["0"], "AD": ["0.5", "1"]}, ("age >= 60", "sex == F")
    cohort = replace(small_study.cohort, label_column="CDR", class_values=classes, conditions=where)

    text = methods_paragraph(replace(small_study, cohort=cohort))

    assert "column CDR (NC: 0; AD: 0.5, 1). Inclusion required age ≥ 60 and sex = F." in text
    assert "Inclusion" not in methods_paragraph(small_study)


def test_an_interval_is_called_widened_only_if_it_was(small_study):
    outcome = small_study.outcomes["auto"]
    one_split = replace(outcome, fold=np.where(outcome.fold[:1] == 0, 0, -1))
    results = replace(small_study, outcomes=small_study.outcomes | {"auto": one_split})

    assert "widened" in methods_paragraph(small_study)
    assert "widened" not in methods_paragraph(results)


def test_steps_that_did_not_run_are_not_claimed(small_study):
    settings = Settings()
    notes = "Grey-matter map made by SPM; modulated; smoothed already"
    results = replace(
        only(small_study, "grey+pca+svm-rbf", settings),
        kind=Kind.MAP,
        qc=small_study.qc.assign(notes=notes),
    )

    text = methods_paragraph(results)

    assert "made by SPM" in text
    assert "1 pipeline " in text
    for claim in ("Zhang", "Vemuri", "Haufe", "auto ", "AdaBoost", "FWHM", "Leemput", "Talairach"):
        assert claim not in text


def test_a_limit_on_components_is_stated_only_if_the_cohort_can_reach_it(small_study):
    limited = Settings(recipes=load_recipes(["grey-matter"], {"most": 5}))

    usual, few = (
        methods_paragraph(only(small_study, "grey+pca+svm-rbf", each))
        for each in (Settings(), limited)
    )

    assert "components were kept" not in usual
    assert "At most 5 principal components were kept" in few


def test_an_own_estimator_is_not_called_tuned_or_calibrated(small_study):
    recipes = load_recipes({"pipelines": ["grey+mine"]}, estimators={"mine": LogisticRegression()})
    results = only(small_study, "grey+mine", Settings(recipes), scored_as="baseline:majority")

    text, items = methods_paragraph(results), reporting.items(results)

    assert "LogisticRegression" in text
    assert "inner folds" not in text
    assert "Platt" not in text
    assert "no calibrated probability" in items[10].found
    assert "not measured" in items[11].owed


def test_raw_heads_are_called_averaged_only_if_some_were(small_study):
    for note, expected in (("Averaged a.nii, b.nii", True), (None, False)):
        results = replace(small_study, kind=Kind.RAW, qc=small_study.qc.assign(notes=note))
        text = methods_paragraph(results)
        assert ("averaged" in text) == expected
        assert "intracranial volume" in text
        assert "a.nii" not in text


def test_a_class_name_stays_text(small_study):
    names = dict(zip(small_study.cohort.classes, ("<b>*x*</b>", "[a](b)\n# c"), strict=True))
    scans = small_study.cohort.scans.replace({"label": names})
    cohort = replace(small_study.cohort, scans=scans, classes=tuple(names.values()))

    text = methods_paragraph(replace(small_study, cohort=cohort))

    assert r"12 \<b\>\*x\*\</b\>, 12 \[a\](b) # c" in text


def test_reporting_items_are_filled_or_left_to_the_author(small_study):
    scans = small_study.cohort.scans.copy()
    scans.loc[:2, "age"] = np.nan
    cohort = replace(small_study.cohort, scans=scans)

    items = reporting.items(replace(small_study, cohort=cohort, simulated=False))

    assert len(items) == 15
    assert all(item.found for item in items)
    assert "scanners" in items[1].owed
    assert "age 3" in items[5].found
    assert f"AUC {small_study.outcomes['auto'].metrics['auc'].mean:.2f}" in items[11].found
    assert items[13].found.startswith("Internal validation only")
    assert not any(person in str(items) for person in scans["participant_id"])


def test_the_patterns_find_the_simulated_atrophy_and_are_drawn(small_study):
    patterns = small_study.patterns
    by_region = patterns.regions.groupby(["measure", "region"])["pattern_sd"].mean()

    labels = [text.get_text() for text in draw(small_study)["patterns"].texts]

    assert by_region["grey matter", "Hippocampus"] < -0.5
    assert by_region["log Jacobian", "Lateral Ventricle"] > 0.5
    assert labels.count("L") == labels.count("R") == 3
    assert any("(SD)" in label for label in labels)
    assert draw(replace(small_study, patterns=None)) == {}
