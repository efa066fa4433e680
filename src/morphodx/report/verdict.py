"""The answer of a study in plain words. A claim is made only where its interval supports it."""

import pandas as pd

from morphodx.cohort import Cohort
from morphodx.evaluation import Estimate
from morphodx.features.images import Kind
from morphodx.report.facts import chance, failed_scans, no_model, standing, untested_scans
from morphodx.report.lineup import METRIC, Group, groups, headlines
from morphodx.report.words import baseline_title, counted, listed, p_equals, percent
from morphodx.study.grey_findings import GreyMatterFindings
from morphodx.study.results import Results

# Talairach's names that few readers could place.
_IN_CEREBELLUM = {
    *("Culmen", "Declive", "Fastigium", "Nodule", "Pyramis", "Tuber", "Uvula"),
    "Inferior Semi-Lunar Lobule",
}
_NAMED_REGIONS = 3
_MEASURES = {
    "auto": "brain anatomy",
    "anatomy": "brain anatomy",
    "grey": "grey matter",
    "t1": "T1 intensity",
    "texture": "image texture",
}


def answer(results: Results) -> str:
    """Return how well the classes were told apart, how sure that is, and where they differ."""
    return "\n\n".join(paragraphs(results).values())


def paragraphs(results: Results) -> dict[str, str]:
    """Return those parts of the answer that have something to say, in order."""
    displacement, grey = results.displacement, results.grey_matter
    best = [_best_of_many(results, group) for group in groups(results) if group.ranked]
    sentences = {
        "lead": [_how_well(results)],
        "test": [_on_test_cohort(results)],
        "confounds": results.evidence.cautions,
        "rivals": [
            _against_baselines(results),
            _permuted(results),
            _other_recipes(results),
            *best,
            _untested(results),
            _skipped(results),
        ],
        "where": [
            _where_grey(grey) if grey else "",
            _where_displaced(displacement.regions, results.cohort) if displacement else "",
            "" if grey or displacement else _where_model(results),
            _caveat(results),
        ],
        "model": [no_model(results)],
        "cautions": results.cautions,
    }
    return {name: " ".join(filter(None, part)) for name, part in sentences.items() if any(part)}


def _how_well(results: Results) -> str:
    cohort = results.cohort
    estimate = results.outcomes[results.headline].metrics[METRIC]
    people = f"{cohort.summary()['people']:,}{' simulated' * results.simulated} people"
    classes = (
        f"{cohort.patient} from {cohort.control}"
        if len(cohort.classes) == 2
        else f"{listed(cohort.classes)} apart"
    )
    figure, evidence = _figure(estimate), _given(results)
    level = percent(chance(results))
    tested = "held-out" if results.settings.holdout else "cross-validated"
    if standing(estimate, chance(results)) == "above":
        return (
            f"In {people}, {evidence} told {classes} with a {tested} balanced accuracy of "
            f"{figure}, which is better than chance ({level})."
        )
    return (
        f"In {people}, {evidence} was not shown to tell {classes}: {tested} balanced accuracy "
        f"was {figure}, and chance is {level}."
    )


def _on_test_cohort(results: Results) -> str:
    if not (test := results.test):
        return ""
    estimate, failed = test.outcomes[results.headline].metrics[METRIC], failed_scans(test.qc)
    is_above = standing(estimate, chance(results)) == "above"
    return (
        f"In a separate test cohort of {test.cohort.summary()['people']:,} people, the final model "
        f"scored {_figure(estimate)}, which is {'' if is_above else 'not shown to be '}better "
        "than chance."
    ) + f" This leaves out {counted(failed, 'scan')} that failed quality control." * bool(failed)


def _permuted(results: Results) -> str:
    if not (test := results.evidence.permutation):
        return ""
    return f"A test of its AUC by {counted(len(test.null), 'permutation')} gave {p_equals(test.p)}."


def _other_recipes(results: Results) -> str:
    names = {recipe.headline: recipe.name for recipe in reversed(results.settings.recipes)}
    scores = [
        f"{percent(results.outcomes[headline].metrics[METRIC].mean, 1)} ({names[headline]})"
        for headline in headlines(results)[1:]
    ]
    return f"The other recipe{'s' * (len(scores) > 1)} scored {listed(scores)}." if scores else ""


def _best_of_many(results: Results, group: Group) -> str:
    best, count = group.pipelines[0], len(group.pipelines)
    if best in headlines(results) or count == 1:
        return ""
    return (
        f"Of {count} ranked pipelines, {best} came first "
        f"({percent(results.outcomes[best].metrics[METRIC].mean, 1)}), but the best of many is "
        "flattered."
    )


def _untested(results: Results) -> str:
    count = untested_scans(results)
    return f"The hold-out never tested {counted(count, 'scan')}." if count else ""


def _given(results: Results) -> str:
    """Return what the headline pipeline was given."""
    settings, feature = results.settings, results.headline.partition("+")[0]
    measure = "grey matter" if results.kind is Kind.MAP else _MEASURES.get(feature, "brain shape")
    given = f"{measure} plus {listed(settings.predictors)}" if settings.predictors else measure
    return f"{given}, adjusted for {listed(settings.adjust)}," if settings.adjust else given


def _figure(estimate: Estimate) -> str:
    mean, low, high = (percent(value, 1) for value in (estimate.mean, *estimate.ci95))
    return f"{mean} (95% interval {low} to {high})"


def _against_baselines(results: Results) -> str:
    phrases = {
        "above": ("beat", "and"),
        "unclear": ("was not shown to beat", "or"),
        "below": ("did worse than", "and"),
    }
    clauses = []
    for place, (verb, conjunction) in phrases.items():
        rivals = [
            _baseline(results, name, is_ahead=place == "below")
            for name, gain in results.gains.items()
            if standing(gain[METRIC]) == place
        ]
        if rivals:
            clauses.append(f"{verb} {listed(rivals, conjunction)}")
    where = "By balanced accuracy" + " in the first cohort" * bool(results.test)
    return f"{where}, the model {'; it '.join(clauses)}." if clauses else ""


def _baseline(results: Results, name: str, *, is_ahead: bool) -> str:
    """One that falls below chance counts as chance, so it can be ahead with a lower score."""
    score, own = (results.outcomes[each].metrics[METRIC].mean for each in (name, results.headline))
    raised = ", which counts as chance" * (is_ahead and score <= own)
    return f"{baseline_title(name)} ({percent(score, 1)}{raised})"


def _where_displaced(tested: pd.DataFrame, cohort: Cohort) -> str:
    if tested.empty:
        return "There were too few people or regions to test where the displacement fields differ."
    regions, patient, control = tested[tested["significant"]], cohort.patient, cohort.control
    if regions.empty:
        return f"No region differed significantly in displacement between {patient} and {control}."
    return f"By displacement, {patient} differed from {control} in {_regions(regions)}."


def _where_grey(found: GreyMatterFindings) -> str:
    main, tested = found.main, found.regions
    pair = f"between {main.patient} and {main.control}"
    caveat = ", at a threshold not corrected for the many voxels" * (
        found.step.correction == "none"
    )
    if not main.thresholded.any():
        return f"Grey matter did not differ significantly anywhere {pair}."
    regions = tested[tested["significant"] & (tested["contrast"] == main.name)]
    place = "places outside the atlas's regions" if regions.empty else _regions(regions)
    return f"In grey matter{caveat}, {main.patient} differed from {main.control} in {place}."


def _where_model(results: Results) -> str:
    """A model at chance has a pattern too, so it gets no sentence."""
    patterns, auc = results.patterns, results.outcomes[results.headline].metrics["auc"]
    if not patterns or standing(auc, 0.5) != "above":
        return ""
    first = patterns.maps[0]
    regions = patterns.regions_of(first)
    if regions.empty:
        return ""
    is_more = regions["pattern_sd"].iloc[0] > 0
    strongest = regions.head(_NAMED_REGIONS)
    alike = strongest[(strongest["pattern_sd"] > 0) == is_more]
    return (
        f"A score more like {first.patient} went most with {'more' if is_more else 'less'} "
        f"{first.measure} in {listed(_name(row) for _, row in alike.iterrows())}; this pattern is "
        "not tested for significance."
    )


def _regions(regions: pd.DataFrame) -> str:
    strongest = listed(_region(row) for _, row in regions.head(_NAMED_REGIONS).iterrows())
    lead = ", most clearly" if len(regions) > _NAMED_REGIONS else ":"
    return f"{counted(len(regions), 'region')}{lead} {strongest}"


def _name(row: pd.Series) -> str:
    side = f"{row['side']} " if row["side"] in ("left", "right") else ""
    place = " of the cerebellum" * (row["region"] in _IN_CEREBELLUM)
    return f"the {side}{row['region'].lower()}{place}"


def _region(row: pd.Series) -> str:
    name = _name(row)
    if row["direction"] in ("larger", "smaller"):
        size = round(abs(row["volume_change_percent"]))
        return f"{name} ({size or 'under 1'}% {row['direction']})"
    return name + " (partly smaller, partly larger)" * (row["direction"] == "mixed")


def _skipped(results: Results) -> str:
    if not results.skipped:
        return ""
    count = counted(len(results.skipped), "analysis", "analyses")
    return f"{count} that the recipes ask for could not run."


def _caveat(results: Results) -> str:
    failed = failed_scans(results.qc)
    unselected = len(results.cohort.excluded) - failed
    reasons = [
        f"{counted(count, noun)} {why}"
        for count, noun, why in (
            (failed, "scan", "that failed quality control"),
            (unselected, "record", "that could not be used or did not meet the selection"),
        )
        if count > 0
    ]
    caveat = "is a research result, not a diagnosis."
    return f"This leaves out {listed(reasons)}, and {caveat}" if reasons else f"This {caveat}"
