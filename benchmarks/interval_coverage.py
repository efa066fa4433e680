"""How often the 95% intervals hold the true value, on simulated cohorts.

    python benchmarks/interval_coverage.py [--cohorts 300] [--repeats 10] [SCENARIO ...]

The true value is what a model fitted on one training fold scores on new people. It is taken twice:
for this cohort's own models, and as the mean over all cohorts of its kind.
"""

import argparse
from dataclasses import dataclass
from itertools import cycle, islice, product

import numpy as np

from morphodx.evaluation import (
    METRICS,
    ArrayColumns,
    Chain,
    Samples,
    Source,
    Split,
    evaluate,
    make_folds,
    make_pipelines,
    table_baseline,
)
from morphodx.evaluation.classifiers import CLASSIFIERS
from morphodx.evaluation.intervals import WIDENING
from morphodx.evaluation.metrics import confusion_metrics
from morphodx.evaluation.transforms.pca import Pca
from morphodx.runtime.workers import Workers

FEATURES = 600
NEW_PEOPLE = 150  # of each class, afresh for each model
MODELS = 5


@dataclass(frozen=True)
class Scenario:
    people: tuple[int, int]
    effect: float  # the patients' shift in every feature, in standard deviations
    scans: int = 1
    table: bool = False
    holdout: float | None = None


SCENARIOS = {
    "null": Scenario((98, 28), 0.0),
    "weak": Scenario((98, 28), 0.11),
    "strong": Scenario((98, 28), 0.2),
    "small": Scenario((20, 20), 0.17),
    "rescans": Scenario((30, 20), 0.15, scans=2),
    "table": Scenario((98, 28), 0.6, table=True),
    "holdout": Scenario((98, 28), 0.11, holdout=0.2),
}


def simulate(rng, labels, scenario):
    spread = np.arange(1, FEATURES + 1) ** -0.3
    return (rng.normal(size=(len(labels), FEATURES)) + scenario.effect * labels[:, None]) * spread


def pipeline(rows, scenario):
    if scenario.table:
        return table_baseline("table", rows[:, :3])
    sizes = np.array([FEATURES])
    chain = Chain(Source([ArrayColumns(rows, sizes)], sizes), (Pca(),), CLASSIFIERS["tsvm"])
    return make_pipelines({"simulated": chain}, Workers(1))[0][0]


def true_metrics(rng, rows, samples, folds, scenario):
    """Score new people with some of the training folds' models, at the cohort's class shares."""
    labels = np.repeat([0, 1], NEW_PEOPLE)
    confusion, auc = np.zeros((2, 2)), 0.0
    tasks = list(product(range(len(folds.fold)), range(folds.count)))
    for task in islice(cycle(tasks), MODELS):
        old = folds.split(samples, *task)
        new = len(rows) + np.arange(len(labels))
        split = Split(old.train, new, old.labels, old.people, 2, old.seed)
        everyone = np.vstack([rows, simulate(rng, labels, scenario)])
        scores = pipeline(everyone, scenario).predict(split).scores
        np.add.at(confusion, (labels, scores.argmax(axis=1)), np.array(scenario.people)[labels])
        auc += np.mean(scores[labels == 1, 1, None] > scores[labels == 0, 1]) / MODELS
    overall, by_class = confusion_metrics(confusion)
    truth = {**overall, **{name: values[1] for name, values in by_class.items()}, "auc": auc}
    return [truth[name] for name in METRICS]


def one_cohort(seed, scenario, repeats):
    """Return (mean, low, high, truth) for each metric."""
    rng = np.random.default_rng(seed)
    diagnosis = np.repeat([0, 1], scenario.people)
    people = np.repeat(np.arange(len(diagnosis)), scenario.scans)
    rows = simulate(rng, diagnosis, scenario)[people]
    rows += 0.01 * rng.normal(size=rows.shape)
    samples = Samples(diagnosis[people], people, ("controls", "patients"))
    folds = make_folds(samples, repeats=repeats, seed=seed, holdout=scenario.holdout)
    (outcome,) = evaluate(samples, folds, [pipeline(rows, scenario)], Workers(1)).values()
    estimates = [(each.mean, *each.ci95) for each in outcome.metrics.values()]
    return np.column_stack([estimates, true_metrics(rng, rows, samples, folds, scenario)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS, help=", ".join(SCENARIOS))
    parser.add_argument("--cohorts", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000, help="of the first cohort")
    options = parser.parse_args()

    seeds = range(options.seed, options.seed + options.cohorts)
    print(f"{'coverage, %':<44}", *(f"{name[:11]:>11}" for name in METRICS))
    for name in options.scenarios:
        cohorts = [one_cohort(s, SCENARIOS[name], options.repeats) for s in seeds]
        mean, low, high, truth = np.moveaxis(cohorts, -1, 0)
        for title, target in (
            ("own models", truth),
            ("all cohorts", truth.mean(axis=0)),
            ("own models, not widened", mean + WIDENING * (truth - mean)),
        ):
            covered = 100 * np.mean((low <= target) & (target <= high), axis=0)
            row = f"{name} (AUC {truth[:, METRICS.index('auc')].mean():.2f}), {title}"
            print(f"{row:<44}", *(f"{value:11.1f}" for value in covered), flush=True)


if __name__ == "__main__":
    main()
