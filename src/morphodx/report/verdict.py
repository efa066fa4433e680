"""The answer of a study in plain words. A claim is made only where its interval supports it."""

import pandas as pd

from morphodx.cohort import Cohort
from morphodx.evaluation import Estimate
from morphodx.report.lineup import METRIC, Group, groups, headlines
from morphodx.report.words import baseline_title, counted, listed, percent
from morphodx.study.grey_findings import GreyMatterFindings
from morphodx.study.results import Results

_NAMED_REGIONS = 3
_EVIDENCE = {"grey": "grey matter", "t1": "T1 intensity", "texture": "image texture"}


def answer(results: Results) -> str:
    """Return how well the classes were told apart, how sure that is, and where they differ."""
    return " ".join(paragraphs(results))


def paragraphs(results: Results) -> list[str]:
    displacement, grey = results.displacement, results.grey_matter
    others = [_other_recipe(results, name) for name in headlines(results)[1:]]
    best = [_best_of_many(results, group) for group in groups(results) if group.ranked]
    sentences = (
        [_how_well(results)],
        [_against_baselines(results), *others, *best, _untested(results), _skipped(results)],
        [
            _where_grey(grey) if grey else "",
            _where_displaced(displacement.regions, results.cohort) if displacement else "",
            _caveat(results),
        ],
        results.cautions,
    )
    return [" ".join(filter(None, part)) for part in sentences if any(part)]


def standing(estimate: Estimate, level: float = 0.0) -> str:
    """Return where the whole 95% interval lies against a level: above, below or unclear."""
    low, high = estimate.ci95
    return "above" if low > level else "below" if high < level else "unclear"


def chance(results: Results) -> float:
    return 1 / len(results.cohort.classes)


def failed_scans(results: Results) -> int:
    return int((results.qc["qc"] == "fail").sum())


def untested_scans(results: Results) -> int:
    return int((results.outcomes[results.headline].fold < 0).all(axis=0).sum())


def _how_well(results: Results) -> str:
    cohort = results.cohort
    estimate = results.outcomes[results.headline].metrics[METRIC]
    people = f"{cohort.summary()['people']:,}{' simulated' * results.simulated} people"
    classes = (
        f"{cohort.patient} from {cohort.control}"
        if len(cohort.classes) == 2
        else f"{listed(cohort.classes)} apart"
    )
    figure, evidence = _figure(estimate), _evidence(results.headline)
    level = percent(chance(results))
    if standing(estimate, chance(results)) == "above":
        return (
            f"In {people}, {evidence} told {classes} with a balanced accuracy of {figure}, "
            f"which is better than chance ({level})."
        )
    return (
        f"In {people}, {evidence} was not shown to tell {classes}: balanced accuracy was "
        f"{figure}, and chance is {level}."
    )


def _other_recipe(results: Results, headline: str) -> str:
    estimate = results.outcomes[headline].metrics[METRIC]
    recipe = next(each for each in results.settings.recipes if each.headline == headline)
    is_above = standing(estimate, chance(results)) == "above"
    return (
        f"The headline of the {recipe.name} recipe scored {_figure(estimate)}, which is "
        f"{'' if is_above else 'not shown to be '}better than chance."
    )


def _best_of_many(results: Results, group: Group) -> str:
    best, count = group.pipelines[0], len(group.pipelines)
    if best in headlines(results):
        return ""
    return (
        f"Of {count} ranked pipelines, {best} came first "
        f"({percent(results.outcomes[best].metrics[METRIC].mean, 1)}), but the best of many is "
        "flattered."
    )


def _untested(results: Results) -> str:
    count = untested_scans(results)
    return f"The hold-out never tested {counted(count, 'scan')}." if count else ""


def _evidence(pipeline: str) -> str:
    return _EVIDENCE.get(pipeline.partition("+")[0], "brain shape")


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
            f"{baseline_title(name)} ({percent(results.outcomes[name].metrics[METRIC].mean, 1)})"
            for name, gain in results.gains.items()
            if standing(gain[METRIC]) == place
        ]
        if rivals:
            clauses.append(f"{verb} {listed(rivals, conjunction)}")
    return f"On that score it {'; it '.join(clauses)}." if clauses else ""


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


def _regions(regions: pd.DataFrame) -> str:
    strongest = listed(_region(row) for _, row in regions.head(_NAMED_REGIONS).iterrows())
    lead = ", most clearly" if len(regions) > _NAMED_REGIONS else ":"
    return f"{counted(len(regions), 'region')}{lead} {strongest}"


def _region(row: pd.Series) -> str:
    side = f"{row['side']} " if row["side"] in ("left", "right") else ""
    name = f"the {side}{row['region'].lower()}"
    if row["direction"] in ("larger", "smaller"):
        size = round(abs(row["volume_change_percent"]))
        return f"{name} ({size or 'under 1'}% {row['direction']})"
    return name + " (partly smaller, partly larger)" * (row["direction"] == "mixed")


def _skipped(results: Results) -> str:
    if not results.skipped:
        return ""
    count = counted(len(results.skipped), "analysis", "analyses")
    return f"These scans could not feed {count} that the recipes ask for."


def _caveat(results: Results) -> str:
    failed = failed_scans(results)
    unselected = len(results.cohort.excluded) - failed
    reasons = [
        f"{counted(count, noun)} {why}"
        for count, noun, why in (
            (failed, "scan", "that failed quality control"),
            (unselected, "row", "of the table that had no class or did not meet the selection"),
        )
        if count > 0
    ]
    caveat = "is a research result, not a diagnosis."
    return f"This leaves out {listed(reasons)}, and {caveat}" if reasons else f"This {caveat}"
