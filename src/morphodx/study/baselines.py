"""The simple answers that a model of anatomy has to beat."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from morphodx.cohort import Cohort
from morphodx.evaluation import (
    Estimate,
    Outcome,
    Pipeline,
    Samples,
    majority_baseline,
    paired_difference,
    table_baseline,
)
from morphodx.features.images import Kind

MAJORITY = majority_baseline().name
DEMOGRAPHICS = "baseline:demographics"
BRAIN_VOLUME = "baseline:brain-volume"

_COMPARED = ("balanced_accuracy", "auc")
_FRACTIONS = {
    Kind.MAP: "Uses the total grey matter of each map.",
    Kind.RAW: "Uses grey and white matter as a share of intracranial volume.",
    Kind.ALIGNED: "Uses the share of the brain's outline that is tissue in each scan.",
}


def baselines(
    cohorts: Sequence[Cohort], brain_fractions: list[float], kind: Kind
) -> tuple[list[Pipeline], dict[str, str]]:
    """Return the baselines that every cohort allows, and a note on what each was given."""
    pipelines, notes = [majority_baseline()], {}
    tables = [cohort.scans.reindex(columns=["age", "sex", "nwbv"]) for cohort in cohorts]
    table = pd.concat([each.astype({"sex": object}) for each in tables])
    table["sex"] = table["sex"].map({"F": 0.0, "M": 1.0})
    if known := [name for name in ("age", "sex") if all(t[name].notna().any() for t in tables)]:
        pipelines.append(table_baseline(DEMOGRAPHICS, table[known].to_numpy(float)))
        notes[DEMOGRAPHICS] = f"Uses {' and '.join(known)}."
    else:
        notes[DEMOGRAPHICS] = "Not run: the table has neither age nor sex."
    if table["nwbv"].notna().all():
        volumes = table["nwbv"].to_numpy(float)
        notes[BRAIN_VOLUME] = "Uses the table's normalised whole-brain volume."
    else:
        volumes = np.array(brain_fractions)
        notes[BRAIN_VOLUME] = _FRACTIONS[kind]
    return [*pipelines, table_baseline(BRAIN_VOLUME, volumes)], notes


def differences(a: Outcome, b: Outcome, samples: Samples, seed: int) -> dict[str, Estimate]:
    """Return a minus b, paired, for the metrics by which pipelines are compared."""
    return {name: paired_difference(a, b, samples, name, seed) for name in _COMPARED}


def lead(
    headline: Outcome, baseline: Outcome, chance: Outcome, samples: Samples, metric: str, seed: int
) -> Estimate:
    """Return the headline minus a baseline, or minus chance where the baseline is below that.

    In classes that were matched for age, a training fold's age gap mirrors its test fold's. Age
    then scores far below chance, and a useless model would beat it.
    """
    rival = max(baseline, chance, key=lambda each: each.metrics[metric].mean)
    return paired_difference(headline, rival, samples, metric, seed)


def leads(
    headline: str, outcomes: Mapping[str, Outcome], samples: Samples, seed: int
) -> dict[str, dict[str, Estimate]]:
    """Return the headline's `lead` by baseline and metric."""
    return {
        name: {
            metric: lead(outcomes[headline], baseline, outcomes[MAJORITY], samples, metric, seed)
            for metric in _COMPARED
        }
        for name in (MAJORITY, DEMOGRAPHICS, BRAIN_VOLUME)
        if (baseline := outcomes.get(name))
    }
