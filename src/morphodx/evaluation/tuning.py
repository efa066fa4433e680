"""Classifiers whose settings, thresholds and probabilities come from inner folds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.adjust import score_trends
from morphodx.evaluation.calibration import Calibration, fit_calibration
from morphodx.evaluation.classifiers import Classifier, Settings
from morphodx.evaluation.features import Features
from morphodx.evaluation.folds import Split
from morphodx.evaluation.pipeline import Prediction
from morphodx.learn.arrays import Floats, Indices, compiled
from morphodx.learn.schemes import contests, worst_contest

Stage = Callable[[Split], Features]


@dataclass(frozen=True, eq=False)
class Tuning:
    """One candidate. A contest's decision loses its trend and threshold, and is then scaled."""

    settings: Settings
    trends: Floats | None  # (confounds, contests)
    thresholds: Floats
    scales: Floats
    calibration: Calibration


def tune(stage: Stage, classifier: Classifier, split: Split) -> Tuning:
    """Choose the best candidate in inner folds.

    With far more features than scans, a new scan falls much nearer the overall mean than the
    training scans do, which is on the larger class's side of any boundary fitted to them. Class
    weights cannot mend that. So the boundary goes midway between the classes' held-out decisions.
    """
    sides = contests(classifier.scheme, split.classes)
    candidates = classifier.candidates
    held_out = np.empty((_count(candidates), len(split.train), len(sides)))
    for inner, places in split.inner:
        held_out[:, places] = _decisions(inner.once(stage), classifier, candidates, sides)
    trends = None
    if (confounds := split.confounds) is not None:
        trends = score_trends(held_out, split)
        held_out -= confounds[: len(split.train)] @ trends

    thresholds, scales = np.empty((2, len(held_out), len(sides)))
    best = _choose(held_out, np.asarray(split.labels, np.intp), sides, thresholds, scales)
    scores = worst_contest(held_out[best], sides)
    return Tuning(
        {name: values[best : best + 1] for name, values in candidates.items()},
        None if trends is None else trends[best],
        thresholds[best],
        scales[best],
        fit_calibration(scores, split.labels, split.classes),
    )


def tune_and_predict(stage: Stage, classifier: Classifier, split: Split) -> Prediction:
    """Fit the best candidate on all training scans, and score them and the rest."""
    tuning, features = tune(stage, classifier, split), split.once(stage)
    sides = contests(classifier.scheme, split.classes)
    decisions = _decisions(features, classifier, tuning.settings, sides, with_train=True)[0]
    if tuning.trends is not None:
        decisions = decisions - np.asarray(split.confounds) @ tuning.trends
    decisions = (decisions - tuning.thresholds) / tuning.scales
    scores = worst_contest(decisions, sides)
    chosen = {name: float(values[0]) for name, values in tuning.settings.items()}
    if "components" in chosen:
        chosen["components"] = int(min(chosen["components"], features.rows.shape[1]))
    count = len(split.train)
    return Prediction(
        scores[count:].copy(),  # a view would keep the training scans' scores alive
        {**features.choices, **{name: {value: 1.0} for name, value in chosen.items()}},
        features.contribution,
        probabilities=tuning.calibration.probabilities(scores[count:]),
        train_scores=scores[:count],
    )


def past_predictors(settings: Settings, features: Features) -> Settings:
    """Return the settings for `features.joined`, in which `components` counts the image's alone."""
    extra = features.joined.shape[1] - features.rows.shape[1]
    if extra and "components" in settings:
        return {**settings, "components": settings["components"] + extra}
    return settings


def _count(settings: Settings) -> int:
    return max(map(len, settings.values()), default=1)


def _decisions(
    features: Features,
    classifier: Classifier,
    settings: Settings,
    sides: Floats,
    with_train: bool = False,
) -> Floats:
    """Return (candidates, scans, contests), standardised by each contest's training scans.

    That common scale lets a threshold from inner folds serve the model fitted on all of them.
    The scans are the test scans, or `with_train` all of the split's.
    """
    split, settings = features.split, past_predictors(settings, features)
    count, scans = len(split.train), len(features.order)
    first = 0 if with_train else count
    result = np.zeros((len(sides), _count(settings), scans - first))
    for side, wanted in zip(sides[:, split.labels], result, strict=True):
        rows, order = features.joined, None
        if np.count_nonzero(side) < count:
            idle = np.flatnonzero(side == 0)[first:]
            order = np.concatenate([np.flatnonzero(side), idle, np.arange(count, scans)])
            rows, side = rows[order], side[side != 0]
        positive = side > 0
        if 0 < np.count_nonzero(positive) < len(side):
            decisions = classifier.decide(rows[: len(side)], positive, rows, settings)
            _standardise(decisions, len(side), wanted)
        if with_train and order is not None:
            wanted[:, order] = wanted.copy()
    return result.transpose(1, 2, 0)


@compiled
def _choose(
    held_out: Floats, labels: Indices, sides: Floats, thresholds: Floats, scales: Floats
) -> int:
    """Centre and scale `held_out` (candidates, scans, contests), and return the best candidate."""
    count, classes = sides.shape
    sizes, shares = np.zeros(classes), np.zeros((count, classes))
    for i in range(len(labels)):
        sizes[labels[i]] += 1
    # Each side of a contest counts for half, shared equally among its classes.
    for k in range(count):
        for c in range(classes):
            alike = 0
            for other in range(classes):
                alike += sides[k, other] == sides[k, c]
            shares[k, c] = abs(sides[k, c]) / (2 * alike * sizes[c])

    best, most = 0, -np.inf
    for s in range(len(held_out)):
        for k in range(count):
            mean, variance = 0.0, 0.0
            for i in range(len(labels)):
                mean += shares[k, labels[i]] * held_out[s, i, k]
            for i in range(len(labels)):
                held_out[s, i, k] -= mean
                variance += shares[k, labels[i]] * held_out[s, i, k] * held_out[s, i, k]
            thresholds[s, k], scales[s, k] = mean, np.inf if variance < 1e-18 else np.sqrt(variance)
        merit = 0.0
        for i in range(len(labels)):
            margin = np.inf
            for k in range(count):
                held_out[s, i, k] /= scales[s, k]
                if sides[k, labels[i]]:
                    margin = min(margin, sides[k, labels[i]] * held_out[s, i, k])
            # Balanced accuracy with a soft step: on a few dozen patients a count is too noisy.
            merit += np.tanh(margin) / sizes[labels[i]]
        if merit > most:
            best, most = s, merit
    return best


@compiled
def _standardise(decisions: Floats, count: int, last: Floats) -> None:
    """Fill `last` with the last columns of `decisions`, as z-scores of the first `count`."""
    skipped = decisions.shape[1] - last.shape[1]
    for row in range(len(decisions)):
        mean, variance = 0.0, 0.0
        for i in range(count):
            mean += decisions[row, i] / count
        for i in range(count):
            variance += (decisions[row, i] - mean) * (decisions[row, i] - mean) / count
        if np.sqrt(variance) > 1e-12 * abs(mean):
            for i in range(last.shape[1]):
                last[row, i] = (decisions[row, skipped + i] - mean) / np.sqrt(variance)
