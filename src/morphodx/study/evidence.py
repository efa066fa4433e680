"""Is the headline's score more than chance, age, sex or site, and does it hold for everyone?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from morphodx.cohort import Cohort
from morphodx.cohort.cohort_tests import ALL_CLASSES, cohort_tests
from morphodx.evaluation.baselines import table_baseline
from morphodx.evaluation.cross_validation import evaluate
from morphodx.evaluation.folds import Folds, Samples
from morphodx.evaluation.outcome import HANDFUL, Estimate, Outcome
from morphodx.evaluation.permutation import PermutationTest, permutation_test
from morphodx.evaluation.pipeline import Pipeline
from morphodx.evaluation.subgroups import score_subgroup
from morphodx.learn.arrays import Floats
from morphodx.runtime.workers import Workers
from morphodx.study.baselines import MAJORITY, lead
from morphodx.study.settings import Settings

SMALL_SITES = "small sites together"
_AGE_BANDS = 3
_SURE_P = 0.01


@dataclass(frozen=True)
class Confound:
    """One variable alone, on the study's folds. `gain` is the headline's `lead` over it."""

    auc: Estimate
    predicts: bool
    gain: Estimate


@dataclass(frozen=True, eq=False)
class Evidence:
    """`confounds` has those of age, sex and site that vary in the cohort.

    `subgroups` has a row a group: `variable`, `group`, `people`, `scans`, `people_<class>`, and
    for `balanced_accuracy`, `auc` and, with two classes, `sensitivity` and `specificity`: the
    value, `<metric>_low` and `<metric>_high`. What would describe too few people is missing.
    """

    permutation: PermutationTest | None
    confounds: dict[str, Confound]
    subgroups: pd.DataFrame
    cohort_tests: pd.DataFrame
    cautions: list[str]

    def summary(self) -> dict[str, Any]:
        """Return the `evidence` object of results.json, which names no one."""
        test, table = self.permutation, self.subgroups.astype(object)
        return {
            "permutation": test
            and asdict(test) | {"null": test.null.tolist(), "permutations": len(test.null)},
            "confounds": {name: asdict(each) for name, each in self.confounds.items()},
            "subgroups": table.where(table.notna(), None).to_dict("records"),
            "cautions": self.cautions,
        }


def gather_evidence(
    cohort: Cohort,
    samples: Samples,
    folds: Folds,
    headline: Pipeline,
    outcomes: Mapping[str, Outcome],
    settings: Settings,
    workers: Workers,
) -> Evidence:
    """`outcomes` has the headline's and the majority baseline's, on these folds."""
    outcome, seed = outcomes[headline.name], settings.seed
    groups, tests = _groups(cohort.scans), cohort_tests(cohort)
    # A cross-validated interval is too wide to show even a perfect predictor in a small cohort.
    differ = tests["characteristic"][(tests["classes"] == ALL_CLASSES) & (tests["p"] < _SURE_P)]
    rivals = [table_baseline(name, _columns(cohort.scans, groups, name)) for name in groups]
    confounds = {}
    for name, alone in (evaluate(samples, folds, rivals, workers) if rivals else {}).items():
        auc = alone.metrics["auc"]
        predicts = auc.ci95[0] > 0.5 or (auc.mean > 0.5 and name in set(differ))
        gain = lead(outcome, alone, outcomes[MAJORITY], samples, "auc", seed)
        confounds[name] = Confound(auc, predicts, gain)

    permutation = None
    if settings.permutations:
        permutation = permutation_test(
            samples,
            headline,
            settings.permutations,
            workers,
            folds=settings.folds,
            holdout=settings.holdout,
            seed=seed,
        )
    cautions = [_caution(name, each, settings) for name, each in confounds.items() if each.predicts]
    subgroups = _subgroups(groups, samples, outcome, seed)
    return Evidence(permutation, confounds, subgroups, tests, cautions)


def _groups(scans: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Return each scan's group, by those of age, sex and site that vary. No label has a say."""
    table = scans.reindex(columns=["participant_id", "age", "sex", "site"])
    groups = {}
    if table["age"].nunique() > 1:
        groups["age"] = _age_bands(table)
    site = table["site"].astype("string")
    people = table.groupby(site)["participant_id"].nunique()
    site = site.mask(site.isin(people.index[people < HANDFUL]), SMALL_SITES)
    for name, values in (("sex", table["sex"]), ("site", site)):
        if values.nunique() > 1:
            groups[name] = pd.Categorical(values)
    return groups


def _age_bands(table: pd.DataFrame) -> pd.Categorical:
    """Return thirds of the people, cut at whole years. The open ends give no one's age away."""
    ages = table.groupby("participant_id")["age"].mean().dropna()
    cuts = np.unique(np.ceil(ages.quantile(np.arange(1, _AGE_BANDS) / _AGE_BANDS))).astype(int)
    middle = [
        f"{low} to {high - 1}" if high - low > 1 else f"{low}" for low, high in pairwise(cuts)
    ]
    names = [f"under {cuts[0]}", *middle, f"{cuts[-1]} and over"]
    return pd.cut(table["age"].to_numpy(float), [-np.inf, *cuts, np.inf], right=False, labels=names)


def _columns(scans: pd.DataFrame, groups: dict[str, pd.Categorical], name: str) -> Floats:
    if name == "age":
        return scans["age"].to_numpy(float)
    codes = groups[name].codes[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(groups[name].categories)))


def _subgroups(
    groups: dict[str, pd.Categorical], samples: Samples, outcome: Outcome, seed: int
) -> pd.DataFrame:
    counts = [f"people_{name}" for name in samples.classes]
    metrics = ["balanced_accuracy", "auc"]
    metrics += ["sensitivity", "specificity"] if len(samples.classes) == 2 else []
    ends = ("", "_low", "_high")
    rows = []
    for variable, values in groups.items():
        for code, group in enumerate(values.categories):
            if found := score_subgroup(outcome, samples, values.codes == code, seed):
                row = {
                    "variable": variable,
                    "group": group,
                    "people": found.people,
                    "scans": found.scans,
                }
                row |= zip(counts, found.by_class or (), strict=False)
                for metric, each in found.metrics.items():
                    row |= zip([metric + end for end in ends], (each.mean, *each.ci95), strict=True)
                rows.append(row)
    figures = [metric + end for metric in metrics for end in ends]
    table = pd.DataFrame(rows, columns=["variable", "group", "people", "scans", *counts, *figures])
    return table.astype(dict.fromkeys(counts, "Int64") | dict.fromkeys(figures, "float64"))


def _caution(name: str, confound: Confound, settings: Settings) -> str:
    auc, gain = confound.auc, confound.gain
    found = (
        f"{name.capitalize()} alone predicts the label "
        f"(AUC {auc.mean:.2f}, 95% interval {auc.ci95[0]:.2f} to {auc.ci95[1]:.2f})."
    )
    if gain.ci95[0] > 0:
        versus = f"The model does better, by {gain.mean:.2f},"
    elif gain.ci95[1] < 0:
        versus = f"The model does worse, by {-gain.mean:.2f},"
    else:
        versus = "The model was not shown to do better,"
    if name in settings.predictors:
        return f"{found} {versus} and is itself given {name} as a predictor."
    if name in settings.adjust:
        return f"{found} {versus} adjusted for {name}, which may leave a trace."
    return (
        f"{found} {versus} and some of its score may be {name} showing in the scans. "
        f"To check, run again with --adjust {name}."
    )
