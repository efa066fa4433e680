"""Run pipelines over the same folds, and sum up what each predicted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from morphodx.evaluation.folds import Folds, Samples, Split
from morphodx.evaluation.intervals import (
    Resamples,
    Spread,
    estimate_brier,
    measure,
    measure_pair,
    resample,
    scans_of,
    widening,
)
from morphodx.evaluation.metrics import mean_roc, reliability_bins
from morphodx.evaluation.outcome import Estimate, Outcome
from morphodx.evaluation.pipeline import Choices, Pipeline, Prediction
from morphodx.evaluation.threads import quicker_workers
from morphodx.learn.arrays import Floats, Indices
from morphodx.learn.schemes import class_pairs
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers

KEPT_FOLDS = 100  # whose training scores `evaluate` can keep
_FOLD_SQUARES = 8  # matrices of scans × scans that a fold holds at its peak


def evaluate(
    samples: Samples,
    folds: Folds,
    pipelines: Sequence[Pipeline],
    workers: Workers,
    keep_train_scores: str | None = None,
) -> dict[str, Outcome]:
    """Return each pipeline's outcome by its name. The number of workers changes no result.

    `keep_train_scores` names the pipeline whose outcome gets `train_scores`.
    """
    names = _names(pipelines)
    tasks = fold_tasks(folds)
    run = partial(predict_fold, samples, folds, pipelines)
    by_name: dict[str, list[Prediction]] = {name: [] for name in names}
    kept: list[tuple[Indices, Floats]] = []
    workers = quicker_workers(run, tasks, len(samples.labels), workers)
    done = workers.map(run, tasks, title="Cross-validating", task_bytes=fold_bytes(samples))
    for (repeat, fold), predictions in zip(tasks, done, strict=True):
        for name, each in zip(names, predictions, strict=True):
            by_name[name].append(replace(each, train_scores=None))
            wanted = name == keep_train_scores and len(kept) < KEPT_FOLDS
            if wanted and each.train_scores is not None:
                kept.append((np.flatnonzero(folds.fold[repeat] != fold), each.train_scores))
    outcomes = _outcomes(scans_of(samples, slice(folds.fold.shape[1])), folds, by_name, workers)
    if kept and keep_train_scores:
        outcomes[keep_train_scores] = replace(outcomes[keep_train_scores], train_scores=kept)
    return outcomes


def score_once(
    samples: Samples, split: Split, pipelines: Sequence[Pipeline], seed: int, workers: Workers
) -> dict[str, Outcome]:
    """Return each pipeline's outcome over a split's test scans alone, in their order."""
    names, tested = _names(pipelines), scans_of(samples, split.test)
    if absent := [name for c, name in enumerate(samples.classes) if c not in tested.labels]:
        raise MorphodxError(
            f"The test cohort has no usable scan of class {absent[0]!r}, so it cannot be scored. "
            "Add people of that class, or use `morphodx predict` to score the scans one by one."
        )
    by_name = {name: [each.predict(split)] for name, each in zip(names, pipelines, strict=True)}
    return _outcomes(
        tested, Folds(np.zeros((1, len(split.test)), np.intp), 1, seed), by_name, workers
    )


def fold_bytes(samples: Samples) -> int:
    return _FOLD_SQUARES * 8 * len(samples.labels) ** 2


def fold_tasks(folds: Folds) -> list[tuple[int, int]]:
    """Return each (repeat, fold)."""
    return list(product(range(len(folds.fold)), range(folds.count)))


def predict_fold(
    samples: Samples, folds: Folds, pipelines: Sequence[Pipeline], task: tuple[int, int]
) -> list[Prediction]:
    split = folds.split(samples, *task)
    try:
        return [pipeline.predict(split) for pipeline in pipelines]
    finally:
        split.forget()


def by_scan(folds: Folds, by_fold: Sequence[np.ndarray], untested: int = 0) -> np.ndarray:
    """Return (repeats, scans, ...) from the values of each fold's test scans."""
    values = np.full((*folds.fold.shape, *by_fold[0].shape[1:]), untested, float)
    for (repeat, fold), each in zip(fold_tasks(folds), by_fold, strict=True):
        values[repeat, folds.fold[repeat] == fold] = each
    return values


def finite_scores(name: str, folds: Folds, predictions: Sequence[Prediction]) -> Floats:
    scores = by_scan(folds, [each.scores for each in predictions])
    if not np.isfinite(scores).all():
        raise ValueError(f"Pipeline {name} gave a score that is not finite.")
    return scores


def _names(pipelines: Sequence[Pipeline]) -> list[str]:
    names = [pipeline.name for pipeline in pipelines]
    if len(set(names)) < len(names):
        raise ValueError(f"Each pipeline needs its own name; got {', '.join(names)}.")
    return names


def _outcomes(
    samples: Samples, folds: Folds, by_name: dict[str, list[Prediction]], workers: Workers
) -> dict[str, Outcome]:
    sum_up = partial(_outcome, samples, folds, resample(samples, folds.fold, folds.seed))
    outcomes = workers.map(sum_up, list(by_name.items()), title="Estimating intervals")
    return dict(zip(by_name, outcomes, strict=True))


def _outcome(
    samples: Samples, folds: Folds, resamples: Resamples, named: tuple[str, list[Prediction]]
) -> Outcome:
    name, predictions = named
    labels, names, fold = samples.labels, samples.classes, folds.fold
    scores = finite_scores(name, folds, predictions)
    calls = [p.scores.argmax(1) if p.predicted is None else p.predicted for p in predictions]
    predicted = by_scan(folds, calls, untested=-1).astype(np.intp)
    spreads, by_class = measure(labels, fold, predicted, scores, resamples)
    estimates = partial(_estimates, widening(fold))
    metrics = estimates(spreads, len(names))

    probabilities, reliability = None, {}
    calibrated = [each.probabilities for each in predictions if each.probabilities is not None]
    if len(calibrated) == len(predictions):
        probabilities = by_scan(folds, calibrated)
        metrics["brier"] = estimate_brier(labels, fold, probabilities, resamples)
        repeat, scan = np.nonzero(fold >= 0)
        reliability = {
            names[c]: reliability_bins(
                probabilities[repeat, scan, c], labels[scan] == c, samples.people[scan]
            )
            for c in by_class
        }

    several = len(names) > 2
    called = (predicted[..., None] == np.arange(len(names))).mean(axis=0)
    return Outcome(
        fold=fold,
        predicted=predicted,
        scores=scores,
        metrics=metrics,
        by_class={names[c]: estimates(each) for c, each in by_class.items() if several},
        by_pair={
            (names[a], names[b]): estimates(measure_pair(labels, (a, b), fold, scores, resamples))
            for a, b in class_pairs(len(names))
            if several
        },
        confusion=np.eye(len(names))[labels].T @ called,
        roc={names[c]: mean_roc(fold, scores[..., c], labels == c) for c in by_class},
        choices=_shares([each.choices for each in predictions]),
        contribution=_mean_curve([each.contribution for each in predictions]),
        probabilities=probabilities,
        reliability=reliability,
    )


def _estimates(widen: float, spreads: dict[str, Spread], classes: int = 2) -> dict[str, Estimate]:
    """With no signal, a training fold's accidents are reversed in its test fold.

    The score can then fall far below chance, which is the truth, so the interval reaches up to it.
    """
    chance = {"balanced_accuracy": 1 / classes, "auc": 0.5, "kappa": 0.0} if widen > 1 else {}
    estimates = {}
    for name, spread in spreads.items():
        found = spread.estimate(widen, lowest=-1.0 if name == "kappa" else 0.0)
        low, high = found.ci95
        estimates[name] = replace(found, ci95=(low, max(high, chance.get(name, high))))
    return estimates


def _mean_curve(by_fold: Sequence[Floats | None]) -> Floats | None:
    """Average cumulative shares; a fold with fewer components stays at its last."""
    curves = [curve for curve in by_fold if curve is not None]
    if not curves:
        return None
    longest = max(map(len, curves))
    return np.mean([curve.take(np.arange(longest), mode="clip") for curve in curves], axis=0)


def _shares(by_fold: Sequence[Choices]) -> dict[str, dict[float, float]]:
    counts: dict[str, dict[float, float]] = defaultdict(lambda: defaultdict(int))
    for choices in by_fold:
        for setting, values in choices.items():
            for value, chosen in values.items():
                counts[setting][value] += chosen
    return {
        setting: {value: count / len(by_fold) for value, count in sorted(values.items())}
        for setting, values in counts.items()
    }
