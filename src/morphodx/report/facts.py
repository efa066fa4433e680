"""Facts of a study that several parts of the report state, each worked out and worded once."""

import numpy as np
import pandas as pd

from morphodx.cohort import Cohort
from morphodx.evaluation import Estimate, Outcome
from morphodx.image.volume import Floats
from morphodx.report.lineup import METRIC
from morphodx.report.words import counted, listed, percent
from morphodx.study.results import Results

_LEAST_WHOLE_MM = 90


def standing(estimate: Estimate, level: float = 0.0) -> str:
    """Return where the whole 95% interval lies against a level: above, below or unclear."""
    low, high = estimate.ci95
    return "above" if low > level else "below" if high < level else "unclear"


def chance(results: Results) -> float:
    return 1 / len(results.cohort.classes)


def leading_metrics(cohort: Cohort) -> list[str]:
    middle = ["accuracy", "kappa"] if len(cohort.classes) > 2 else ["sensitivity", "specificity"]
    return [METRIC, *middle, "auc"]


def by_class(cohort: Cohort) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in cohort.people_by_class().items())


def people(cohort: Cohort) -> str:
    everyone = counted(cohort.summary()["people"], "person", "people")
    return f"{counted(len(cohort.scans), 'scan')} of {everyone} ({by_class(cohort)})"


def proportions(cohort: Cohort) -> str:
    return listed(f"{percent(share)} {name}" for name, share in _shares(cohort).items())


def blind_brier(cohort: Cohort) -> float:
    """Return the Brier score of giving everyone the class proportions."""
    total = 1 - np.square(_shares(cohort)).sum()
    return float(total / 2 if len(cohort.classes) == 2 else total)


def failed_scans(qc: pd.DataFrame) -> int:
    return int((qc["qc"] == "fail").sum())


def overruled_scans(qc: pd.DataFrame) -> int:
    return sum(str(reason).startswith("set by the QC overrides") for reason in qc["reason"])


def untested_scans(results: Results) -> int:
    return int((results.outcomes[results.headline].fold < 0).all(axis=0).sum())


def left_out(cohort: Cohort, qc: pd.DataFrame) -> str:
    if not cohort.excluded:
        return "No scan was left out."
    return (
        f"Left out: {counted(len(cohort.excluded), 'scan or row', 'scans or rows')}, "
        f"{failed_scans(qc) or 'none'} for failing quality control; people.html gives the reasons."
    )


def misclassified(cohort: Cohort, outcome: Outcome) -> pd.DataFrame:
    """Return the scans that a pipeline ever got wrong, the most often wrong first."""
    classes = np.array(cohort.classes, dtype=object)
    is_other = cohort.scans["label"].to_numpy()[:, None] != classes
    is_tested = outcome.fold[..., None] >= 0  # a hold-out tests a scan in only some repeats
    calls = is_tested & (outcome.predicted[..., None] == np.arange(len(classes)))
    wrong, tests = is_other * calls.sum(axis=0), np.maximum(is_tested.sum(axis=(0, 2)), 1)
    table = cohort.scans[["participant_id", "scan", "label"]].assign(
        share=wrong.sum(axis=1) / tests, taken_for=classes[wrong.argmax(axis=1)]
    )
    return table[table["share"] > 0].sort_values("share", ascending=False, kind="stable")


def no_model(results: Results) -> str:
    return f"No model was saved: {results.no_model.rstrip('.')}." if results.no_model else ""


def voxels(results: Results) -> str:
    grid = results.frame.grid
    spacing = " × ".join(f"{step:.3g}" for step in grid.spacing_mm)
    return f"{' × '.join(map(str, grid.shape))} voxels of {spacing} mm"


def thinnest_axis(results: Results) -> int:
    return int(_extent_mm(results).argmin())


def thickness_mm(results: Results) -> float:
    return float(_extent_mm(results).min())


def is_slab(results: Results) -> bool:
    return thickness_mm(results) < _LEAST_WHOLE_MM


def _extent_mm(results: Results) -> Floats:
    return results.frame.grid.spacing_mm * results.frame.grid.shape


def _shares(cohort: Cohort) -> pd.Series:
    return cohort.scans["label"].value_counts(normalize=True)[list(cohort.classes)]
