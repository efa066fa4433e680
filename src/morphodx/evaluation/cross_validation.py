"""Run pipelines over the same folds, and sum up what each predicted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from morphodx.evaluation.folds import Folds, Samples
from morphodx.evaluation.intervals import Resamples, Spread, measure, measure_pair, resample
from morphodx.evaluation.metrics import mean_roc
from morphodx.evaluation.outcome import Estimate, Outcome
from morphodx.evaluation.pipeline import Choices, Pipeline, Prediction
from morphodx.learn.arrays import Floats, Indices
from morphodx.learn.pairs import class_pairs
from morphodx.runtime.workers import Workers


def evaluate(
    samples: Samples, folds: Folds, pipelines: Sequence[Pipeline], workers: Workers
) -> dict[str, Outcome]:
    """Return each pipeline's outcome by its name. The number of workers changes no result."""
    names = [pipeline.name for pipeline in pipelines]
    if len(set(names)) < len(names):
        raise ValueError(f"Each pipeline needs its own name; got {', '.join(names)}.")
    tasks = list(product(range(len(folds.fold)), range(folds.count)))

    def run_fold(task: tuple[int, int]) -> list[Prediction]:
        split = folds.split(samples, *task)
        try:
            return [pipeline.predict(split) for pipeline in pipelines]
        finally:
            split.forget()

    by_fold = list(workers.map(run_fold, tasks, title="Cross-validating"))
    resamples = resample(samples, folds.fold, folds.seed)

    def sum_up(index: int) -> Outcome:
        predictions = [each[index] for each in by_fold]
        scores = np.zeros((*folds.fold.shape, len(samples.classes)))
        predicted = np.full(folds.fold.shape, -1)
        for (repeat, fold), each in zip(tasks, predictions, strict=True):
            place = repeat, folds.fold[repeat] == fold
            scores[place] = each.scores
            predicted[place] = each.scores.argmax(1) if each.predicted is None else each.predicted
        if not np.isfinite(scores).all():
            raise ValueError(f"Pipeline {names[index]} gave a score that is not finite.")
        return _outcome(samples, folds.fold, predicted, scores, predictions, resamples)

    outcomes = list(workers.map(sum_up, range(len(names)), title="Estimating intervals"))
    return dict(zip(names, outcomes, strict=True))


def _outcome(
    samples: Samples,
    fold: Indices,
    predicted: Indices,
    scores: Floats,
    predictions: Sequence[Prediction],
    resamples: Resamples,
) -> Outcome:
    labels, names = np.asarray(samples.labels), samples.classes
    metrics, by_class = measure(labels, fold, predicted, scores, resamples)
    several = len(names) > 2
    called = (predicted[..., None] == np.arange(len(names))).mean(axis=0)
    return Outcome(
        fold=fold,
        predicted=predicted,
        scores=scores,
        metrics=_estimates(metrics),
        by_class={names[c]: _estimates(spreads) for c, spreads in by_class.items() if several},
        by_pair={
            (names[a], names[b]): _estimates(measure_pair(labels, (a, b), fold, scores, resamples))
            for a, b in class_pairs(len(names))
            if several
        },
        confusion=np.eye(len(names))[labels].T @ called,
        roc={names[c]: mean_roc(fold, scores[..., c], labels == c) for c in by_class},
        choices=_shares([each.choices for each in predictions]),
        contribution=_mean_curve([each.contribution for each in predictions]),
    )


def _estimates(spreads: dict[str, Spread]) -> dict[str, Estimate]:
    return {
        name: spread.estimate(lowest=-1.0 if name == "kappa" else 0.0)
        for name, spread in spreads.items()
    }


def _mean_curve(by_fold: Sequence[Floats | None]) -> Floats | None:
    """Average cumulative shares; a fold with fewer components stays at 1 after its last."""
    curves = [curve for curve in by_fold if curve is not None]
    if not curves:
        return None
    padded = np.ones((len(curves), max(map(len, curves))))
    for row, curve in zip(padded, curves, strict=True):
        row[: len(curve)] = curve
    return padded.mean(axis=0)


def _shares(by_fold: Sequence[Choices]) -> dict[str, dict[float, float]]:
    counts: defaultdict[str, Counter[float]] = defaultdict(Counter)
    for choices in by_fold:
        for setting, values in choices.items():
            counts[setting].update(values)
    return {
        setting: {value: count / len(by_fold) for value, count in sorted(values.items())}
        for setting, values in counts.items()
    }
