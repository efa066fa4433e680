"""The answer of a study in plain words. A claim is made only where its interval supports it."""

import pandas as pd

from morphodx.evaluation import Estimate
from morphodx.report.words import baseline_title, counted, listed, percent
from morphodx.study.results import Results

METRIC = "balanced_accuracy"
_NAMED_REGIONS = 3


def answer(results: Results) -> str:
    """Return how well the classes were told apart, how sure that is, and where they differ."""
    return " ".join(sentences(results))


def sentences(results: Results) -> list[str]:
    parts = (_how_well(results), _against_baselines(results), _where(results), _caveat(results))
    return [part for part in parts if part]


def standing(estimate: Estimate, level: float = 0.0) -> str:
    """Return where the whole 95% interval lies against a level: above, below or unclear."""
    low, high = estimate.ci95
    return "above" if low > level else "below" if high < level else "unclear"


def chance(results: Results) -> float:
    return 1 / len(results.cohort.classes)


def failed_scans(results: Results) -> int:
    return int((results.qc["qc"] == "fail").sum())


def _how_well(results: Results) -> str:
    cohort = results.cohort
    estimate = results.outcomes[results.headline].metrics[METRIC]
    mean, low, high = (percent(value, 1) for value in (estimate.mean, *estimate.ci95))
    people = f"{cohort.summary()['people']:,}{' simulated' * results.simulated} people"
    classes = (
        f"{cohort.patient} from {cohort.control}"
        if len(cohort.classes) == 2
        else f"{listed(cohort.classes)} apart"
    )
    figure = f"{mean} (95% interval {low} to {high})"
    level = percent(chance(results))
    if standing(estimate, chance(results)) == "above":
        return (
            f"In {people}, brain shape told {classes} with a balanced accuracy of {figure}, "
            f"which is better than chance ({level})."
        )
    return (
        f"In {people}, brain shape was not shown to tell {classes}: balanced accuracy was "
        f"{figure}, and chance is {level}."
    )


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


def _where(results: Results) -> str:
    regions, cohort = results.regions, results.cohort
    if results.tested_regions.empty:
        return "There were too few people or regions to test where the brains differ."
    if regions.empty:
        return f"No region differed significantly between {cohort.patient} and {cohort.control}."
    strongest = listed(_region(row) for _, row in regions.head(_NAMED_REGIONS).iterrows())
    lead = ", most clearly" if len(regions) > _NAMED_REGIONS else ":"
    return (
        f"{cohort.patient} differed from {cohort.control} in "
        f"{counted(len(regions), 'region')}{lead} {strongest}."
    )


def _region(row: pd.Series) -> str:
    side = f"{row['side']} " if row["side"] in ("left", "right") else ""
    name = f"the {side}{row['region'].lower()}"
    if row["direction"] in ("larger", "smaller"):
        return f"{name} ({abs(row['volume_change_percent']):.0f}% {row['direction']})"
    return name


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
