"""Run pipelines over the same folds, and sum up what each predicted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from morphodx.evaluation.folds import Folds, Samples
from morphodx.evaluation.intervals import Resamples, measure, resample
from morphodx.evaluation.metrics import mean_roc
from morphodx.evaluation.outcome import Outcome
from morphodx.evaluation.pipeline import Choices, Pipeline, Prediction
from morphodx.learn.arrays import Floats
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
        return [pipeline.predict(split) for pipeline in pipelines]

    by_fold = list(workers.map(run_fold, tasks, title="Cross-validating"))
    resamples = resample(samples, folds.seed)

    def sum_up(index: int) -> Outcome:
        predictions = [each[index] for each in by_fold]
        scores = np.empty((*folds.fold.shape, len(samples.classes)))
        for (repeat, fold), prediction in zip(tasks, predictions, strict=True):
            scores[repeat, folds.fold[repeat] == fold] = prediction.scores
        if not np.isfinite(scores).all():
            raise ValueError(f"Pipeline {names[index]} gave a score that is not finite.")
        choices = _shares([prediction.choices for prediction in predictions])
        return _outcome(samples, folds, scores, choices, resamples)

    outcomes = list(workers.map(sum_up, range(len(names)), title="Estimating intervals"))
    return dict(zip(names, outcomes, strict=True))


def _outcome(
    samples: Samples,
    folds: Folds,
    scores: Floats,
    choices: dict[str, dict[float, float]],
    resamples: Resamples,
) -> Outcome:
    predicted = scores.argmax(axis=-1)
    metrics, by_class = measure(samples, folds.fold, predicted, scores, resamples)
    labels, identity = np.asarray(samples.labels), np.eye(len(samples.classes))
    return Outcome(
        fold=folds.fold,
        predicted=predicted,
        scores=scores,
        metrics={
            name: spread.estimate(lowest=-1.0 if name == "kappa" else 0.0)
            for name, spread in metrics.items()
        },
        by_class={
            samples.classes[c]: {name: spread.estimate() for name, spread in spreads.items()}
            for c, spreads in by_class.items()
            if len(samples.classes) > 2
        },
        confusion=identity[labels].T @ identity[predicted].mean(axis=0),
        roc={
            samples.classes[c]: mean_roc(folds.fold, scores[..., c], labels == c) for c in by_class
        },
        choices=choices,
    )


def _shares(by_fold: Sequence[Choices]) -> dict[str, dict[float, float]]:
    counts: defaultdict[str, Counter[float]] = defaultdict(Counter)
    for choices in by_fold:
        for setting, values in choices.items():
            counts[setting].update(values)
    return {
        setting: {value: count / len(by_fold) for value, count in sorted(values.items())}
        for setting, values in counts.items()
    }
