"""The methods of a study, for a manuscript. Each sentence stands only if its step ran."""

import re

from morphodx.cohort import Cohort
from morphodx.evaluation.folds import INNER_FOLDS
from morphodx.evaluation.intervals import DRAWS, widening
from morphodx.features.images import Kind
from morphodx.report import method, paragraph_maps, paragraph_models
from morphodx.report.citations import references_in
from morphodx.report.facts import failed_scans, is_slab, overruled_scans, people, voxels
from morphodx.report.words import baseline_title, counted, listed, percent
from morphodx.study.catalogue import AUTO
from morphodx.study.results import Results

_TEMPLATE = "the symmetric ICBM 152 template (Fonov et al. 2011)"
_FROM_THE_WARP = {"grey", "jacobian-trace", "anisotropy"}
_MARKUP = re.compile(r"[\\`*\[\]<>|~$]|&(?=#?\w+;)|\b_|_\b")


def methods_paragraph(results: Results) -> str:
    """Return the content of methods.md. The user's names stay text in Markdown."""
    blocks = paragraphs(results)
    escaped = [_MARKUP.sub(r"\\\g<0>", block) for block in blocks]
    works = "\n".join(f"- {work}" for work in references(blocks))
    return "\n\n".join(["# Methods", *escaped, "## References", works]) + "\n"


def paragraphs(results: Results) -> list[str]:
    """Return the scans, the models, their evaluation and the maps."""
    chosen = _selection(results.cohort), _eligibility(results.cohort)
    topics = (
        [_scans(results), *chosen, _preparation(results), _quality(results)],
        paragraph_models.sentences(results),
        [_splits(results), _scores(results), _evidence(results), _second_cohort(results)],
        paragraph_maps.sentences(results),
    )
    return [" ".join(" ".join(topic).split()) for topic in topics if any(topic)]


def references(blocks: list[str]) -> list[str]:
    return references_in(" ".join(blocks))


def _scans(results: Results) -> str:
    versions = results.versions
    libraries = {"Python": "python", "NumPy": "numpy", "SciPy": "scipy", "Numba": "numba"}
    tools = ", ".join(f"{name} {versions[key]}" for name, key in libraries.items())
    return (
        "All data were simulated, and show no real person. " * results.simulated
        + f"We analysed {people(results.cohort)} with morphodx {versions['morphodx']} ({tools})."
    )


def _selection(cohort: Cohort) -> str:
    source = {"table": "a table", "folder of scans": "a folder, by the IDs in their paths"}.get(
        cohort.layout, f"a folder in the {cohort.layout} layout"
    )
    visits = "each person's earliest labelled visit" if cohort.visits == "first" else "every visit"
    window = (
        ""
        if cohort.window_days is None
        else f", and dated scans took the nearest clinical visit within {cohort.window_days:g} days"
    )
    return f"Scans were found in {source}; {visits} was used{window}."


def _eligibility(cohort: Cohort) -> str:
    groups = "; ".join(f"{name}: {', '.join(of)}" for name, of in cohort.class_values.items())
    classes = f"Classes were taken from the column {cohort.label_column}"
    classes += f" ({groups})." if groups else "."
    if not cohort.conditions:
        return classes
    conditions = listed(cohort.conditions)
    for typed, printed in {">=": "≥", "<=": "≤", "==": "=", "!=": "≠"}.items():
        conditions = conditions.replace(typed, printed)
    return f"{classes} Inclusion required {conditions}."


def _preparation(results: Results) -> str:
    frame, notes = results.frame, results.qc.query("qc != 'fail'")["notes"].dropna()
    grid = voxels(results)
    if results.kind is Kind.MAP:
        facts = notes.iloc[0].removeprefix("Grey-matter map ")
        return (
            f"They were grey-matter maps in {frame.space.name} space ({grid}; {facts}), and were "
            f"masked with {_TEMPLATE}."
        )
    segmented = (
        "corrected for its bias field (Van Leemput et al. 1999), matched to the template by a "
        "non-linear warp and divided into tissues"
    )
    if results.kind is Kind.RAW:
        averaged = notes.str.contains("Averaged ", regex=False).any()
        return (
            "Repeats within a visit were aligned and averaged. "
            * bool(averaged)
            + f"Each T1-weighted image was aligned to {_TEMPLATE} by an affine transform, "
            f"{segmented}, and analysed in {frame.space.name} space ({grid})."
            + " Grey matter was modulated by the Jacobian and divided by intracranial volume."
            * _uses(results, {"grey"})
        )
    return (
        f"They were T1-weighted images, already aligned to {frame.space.name} space ({grid}). "
        f"Each was masked with {_TEMPLATE} and put on one intensity scale."
        + f" It was also {segmented}." * _uses(results, _FROM_THE_WARP)
        + " Grey matter was modulated by the Jacobian." * _uses(results, {"grey"})
    )


def _uses(results: Results, features: set[str]) -> bool:
    """Return whether one of some features ran, or auto or the voxel test, which read them too."""
    measured = method.steps_by_stage(results.outcomes)[0]
    return bool(features & {*measured} or results.grey_matter or AUTO in results.outcomes)


def _quality(results: Results) -> str:
    failed, overruled = failed_scans(results.qc), overruled_scans(results.qc)
    return (
        "The scans covered only part of the brain. " * is_slab(results)
        + f"Quality control excluded {counted(failed, 'further scan') if failed else 'no scan'}"
        + f"; we overruled its automatic verdict for {counted(overruled, 'scan')}" * bool(overruled)
        + "."
    )


def _splits(results: Results) -> str:
    settings = results.settings
    scheme = (
        f"{settings.folds}-fold cross-validation"
        if settings.holdout is None
        else f"holding out {percent(settings.holdout)} of the people"
    )
    times = f", repeated {settings.repeats} times" * (settings.repeats > 1)
    return (
        f"Performance was estimated by {scheme}{times} (seed {settings.seed}). Splits were "
        "stratified by class and grouped by person, and all scaling, selection and fitting used "
        "the training set alone. "
        + _inner_choices(results)
        + f"The primary model ({results.headline}) was named before any was scored."
    )


def _inner_choices(results: Results) -> str:
    ways = []
    if AUTO in results.outcomes:
        ways.append("for auto by leaving out one person at a time")
    if method.has_inner_folds(results):
        others = "for the built-in pipelines " if not ways else "for the other built-in pipelines "
        ways.append(f"{others}in {INNER_FOLDS} inner folds, which also tuned any settings")
    if not ways:
        return ""
    return (
        "Decision thresholds and a logistic calibration of the scores (Platt 1999) were fitted to "
        f"held-out scores within each training set, obtained {', and '.join(ways)}. "
    )


def _scores(results: Results) -> str:
    factor = widening(results.outcomes[results.headline].fold)
    widened = f", widened {factor:.3g} times for the variation between training sets" * (factor > 1)
    return (
        f"The 95% intervals come from {DRAWS:,} resamples of people within their classes{widened}. "
        "The primary model was compared, on the same splits and resamples, with "
        f"{listed(map(baseline_title, results.gains))}."
    )


def _evidence(results: Results) -> str:
    evidence, sentences = results.evidence, []
    if evidence.confounds:
        sentences.append(
            f"We tested whether {listed(evidence.confounds, 'or')} alone predicted the class."
        )
    if len(evidence.subgroups):
        variables = listed(evidence.subgroups["variable"].unique())
        sentences.append(f"Performance was also scored in subgroups by {variables}.")
    if test := evidence.permutation:
        alike = f" alike in {listed(results.settings.adjust)}" if test.matched else ""
        sentences.append(
            f"The primary model's AUC in one round of validation was tested against "
            f"{counted(len(test.null), 'permutation')} of the labels between people{alike}, with "
            "all fitting and tuning done again for each (Ojala and Garriga 2010)."
        )
    return " ".join(sentences)


def _second_cohort(results: Results) -> str:
    if not results.test:
        return ""
    return (
        "The primary model was then fitted to the whole cohort, and scored once on a second "
        f"cohort: {people(results.test.cohort)}."
    )
