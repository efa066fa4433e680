"""What TRIPOD+AI and CLAIM ask a paper to state: what the run knows, and what it cannot."""

from collections.abc import Iterable
from typing import NamedTuple

from morphodx.report import facts, method
from morphodx.report.words import counted, listed, number
from morphodx.study.catalogue import AUTO
from morphodx.study.results import Results

_TABLE_COLUMNS = ("age", "sex", "site", "education", "ses", "mmse", "cdr", "etiv", "nwbv")
_METRICS = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}


class Item(NamedTuple):
    topic: str
    tripod: str
    claim: str
    found: str  # by the run
    owed: str  # what only the author can supply


def items(results: Results) -> list[Item]:
    rows = (
        ("Purpose", "3b, 4", "3", _purpose),
        ("Data", "5, 6a", "7, 13", _data),
        ("Flow of people", "6b, 20a", "8, 35", _flow),
        ("Label", "8a", "14–16", _label),
        ("Preparation and quality", "7", "9", _preparation),
        ("Missing values", "11", "12", _missing),
        ("People and sample size", "10, 20b, 21", "21, 36", _people),
        ("Splits", "12a", "19, 20", _splits),
        ("Model", "9, 12b, 12c", "22, 25, 26", _model),
        ("Class imbalance", "13", "", _imbalance),
        ("Output and threshold", "15", "", _output),
        ("Performance", "12e, 23a", "28, 29, 37, 38", _performance),
        ("Subgroups and errors", "14, 23", "39", _subgroups),
        ("Testing and limits", "16, 26, 27a", "32, 33, 40", _limits),
        ("Software and access", "18e, 18f, 22", "23, 43", _access),
    )
    return [Item(topic, tripod, claim, *fill(results)) for topic, tripod, claim, fill in rows]


def _purpose(results: Results) -> tuple[str, str]:
    return (
        f"To tell {listed(results.cohort.classes)} apart by structural MRI, for research.",
        "Why it matters, for which population, and who should use the result.",
    )


def _data(results: Results) -> tuple[str, str]:
    scans, kind = results.cohort.scans, f"Each scan is a {results.kind.value}."
    if results.simulated:
        return f"Simulated. {kind}", ""
    sites = (
        f" The table names {counted(scans['site'].nunique(), 'site')}." if "site" in scans else ""
    )
    return kind + sites, "The source, sites, dates, scanners and protocol."


def _flow(results: Results) -> tuple[str, str]:
    cohort = results.cohort
    found = counted(len(cohort.scans) + len(cohort.excluded), "scan or row", "scans or rows")
    return (
        f"Found: {found}. {facts.left_out(cohort, results.qc)} Analysed: {facts.people(cohort)}.",
        "Who was eligible, and who was left out before the table was made."
        + " The exclusions by class." * bool(cohort.excluded),
    )


def _label(results: Results) -> tuple[str, str]:
    return (
        f"The table's {results.cohort.label_column}, with {results.cohort.positive} as positive.",
        "How each class is defined, who assigned it, and how long before or after the scan.",
    )


def _preparation(results: Results) -> tuple[str, str]:
    counts = results.qc["qc"].value_counts()
    passed, warned, failed = (counts.get(name, 0) for name in ("pass", "warn", "fail"))
    return (
        "As in the methods above: the same for every class, and blind to the label. "
        f"Scans that passed: {passed:,}; kept with a warning: {warned:,}; failed: {failed:,}.",
        "Any earlier processing, whether all classes had the same, and any check by eye."
        + " Whether the QC overrides were made blind to the label."
        * bool(facts.overruled_scans(results.qc)),
    )


def _missing(results: Results) -> tuple[str, str]:
    scans, settings = results.cohort.scans, results.settings
    gaps = scans[[name for name in _TABLE_COLUMNS if name in scans]].isna().sum()
    gaps = gaps[gaps > 0]
    sentences = [
        f"Scans without a value: {'; '.join(f'{name} {count:,}' for name, count in gaps.items())}. "
        "Descriptions and subgroups leave them out."
        if len(gaps)
        else "No value is missing from the columns that were read.",
        "A baseline puts the training set's mean in their place."
        * bool({"age", "sex", "site"} & {*gaps.index}),
        "Confounds and predictors were complete, as they must be."
        * bool(settings.adjust or settings.predictors),
    ]
    return _joined(sentences), "Why they are missing." if len(gaps) else ""


def _people(results: Results) -> tuple[str, str]:
    scans = results.cohort.scans
    wanted = ("age", "sex", "MMSE", "CDR")
    known = [name for name in wanted if name.lower() in scans.columns[scans.notna().any()]]
    absent = [name for name in ("age", "sex") if name not in known]
    absent += [] if {"MMSE", "CDR"} & {*known} else ["clinical scores"]
    return (
        f"The cohort section gives {listed(known)} by class." if known else "",
        "The reason for the sample size."
        + (f" By class: {listed(absent)}, which the table lacks." if absent else "")
        + " The same description of the second cohort." * bool(results.test),
    )


def _splits(results: Results) -> tuple[str, str]:
    return (
        f"{method.design(results.settings)}, drawn at random with seed {results.settings.seed}. No "
        "participant ID is on both sides; predictions.tsv gives each scan's fold.",
        "That no person has two IDs.",
    )


def _model(results: Results) -> tuple[str, str]:
    count, tuned = len(results.outcomes) - len(results.gains), results.outcomes[results.headline]
    choices = [name for name in tuned.choices if name != "slice"]
    return (
        f"{counted(count, 'pipeline')} ran, with the steps in the Method section. The headline, "
        f"{results.headline}, was set by the recipe, and no score had a say."
        + (f" Its inner folds chose: {listed(choices)}." if choices else ""),
        "Any other recipes or settings that were tried on these people."
        + " Whether any are from OASIS-1, on which auto was developed and so may score too well."
        * (results.headline == AUTO and not results.simulated),
    )


def _imbalance(results: Results) -> tuple[str, str]:
    has_own = any(map(method.own_estimators, results.settings.recipes))
    return (
        f"The scans are {facts.proportions(results.cohort)}. None was dropped or repeated to even "
        "them; the built-in classifiers weigh the classes equally.",
        "How your own estimator treats unequal classes." * has_own,
    )


def _output(results: Results) -> tuple[str, str]:
    if not method.is_calibrated(results):
        return (
            "A score and a class, and no calibrated probability.",
            "How your own estimator sets its threshold.",
        )
    return (
        "A score, a class, and a probability that assumes the training set's class proportions. "
        "The class comes from a threshold that weighs the classes equally, set in each training "
        "set; so it need not be the most probable one.",
        "",
    )


def _performance(results: Results) -> tuple[str, str]:
    metrics = results.outcomes[results.headline].metrics
    figures = [
        "{} {} ({} to {})".format(title, *(number(v, 2) for v in (each.mean, *each.ci95)))
        for name, title in (_METRICS | {"brier": "Brier score"}).items()
        if (each := metrics.get(name))
    ]
    several = ", each class against the rest" * (len(results.cohort.classes) > 2)
    return (
        f"The headline, with 95% intervals{several}: {listed(figures)}.",
        "Calibration, which was not measured." * (not method.is_calibrated(results)),
    )


def _subgroups(results: Results) -> tuple[str, str]:
    wrong = facts.misclassified(results.cohort, results.outcomes[results.headline])
    missed = int((wrong["share"] > 0.5).sum())
    variables = list(results.evidence.subgroups["variable"].unique())
    groups = f"subgroups.tsv gives results by {listed(variables)}." if variables else ""
    return (
        _joined([groups, f"Scans classed wrongly in most of their tests: {missed:,}."]),
        _joined(
            [
                "What those scans have in common; predictions.tsv names them." * (missed > 0),
                "Any other subgroup that matters, such as ethnicity.",
            ]
        ),
    )


def _limits(results: Results) -> tuple[str, str]:
    predicting = [name for name, each in results.evidence.confounds.items() if each.predicts]
    sentences = [
        "Internal validation, and one test on a second cohort."
        if results.test
        else "Internal validation only.",
        "The data are simulated, and say nothing about people." * results.simulated,
        "The scans cover only part of the brain." * facts.is_slab(results),
        f"The label is predicted by {listed(predicting)} alone." if predicting else "",
        "A new scan that fails quality control gets no probability." * bool(results.model),
    ]
    return _joined(sentences), (
        "Whether the second cohort comes from other sites or years, and how it differs. "
        * bool(results.test)
        + "The study's other limits, and to whom the result may apply."
    )


def _access(results: Results) -> tuple[str, str]:
    return (
        f"morphodx {results.versions['morphodx']}; results.json has all versions and settings. "
        + (facts.no_model(results) or "The model is in model.morphodx."),
        "Where others can get the model, the code and the data.",
    )


def _joined(sentences: Iterable[str]) -> str:
    return " ".join(filter(None, sentences))
