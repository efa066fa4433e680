"""Classifiers whose settings and thresholds come from inner folds."""

from collections.abc import Callable

import numpy as np

from morphodx.evaluation.classifiers import Classifier, Settings
from morphodx.evaluation.features import Features
from morphodx.evaluation.folds import Split
from morphodx.evaluation.pipeline import Prediction
from morphodx.evaluation.schemes import contests, worst_contest
from morphodx.learn.arrays import Floats, compiled

Stage = Callable[[Split], Features]


def tune_and_predict(stage: Stage, classifier: Classifier, split: Split) -> Prediction:
    """Choose the best candidate in inner folds, fit it on all training scans, and score the rest.

    With far more features than scans, a new scan falls much nearer the overall mean than the
    training scans do, which is on the larger class's side of any boundary fitted to them. Class
    weights cannot mend that. So the boundary goes midway between the classes' held-out decisions.
    """
    sides = contests(classifier.scheme, split.classes)
    candidates = classifier.candidates
    held_out = np.empty((_count(candidates), len(split.train), len(sides)))
    for inner, places in split.inner:
        held_out[:, places] = _decisions(inner.once(stage), classifier, candidates, sides)

    weights = 1 / np.bincount(split.labels)[split.labels]
    # Each side of a contest counts for half, shared equally among its classes.
    shares = np.abs(sides) / (2 * (sides[:, None] == sides[..., None]).sum(axis=-1))
    contest_mean = shares.T[split.labels] * weights[:, None]
    thresholds = (held_out * contest_mean).sum(axis=1, keepdims=True)
    held_out -= thresholds
    scales = np.sqrt((held_out**2 * contest_mean).sum(axis=1, keepdims=True))
    scales[scales < 1e-9] = np.inf
    margins = worst_contest(held_out / scales, sides.T[split.labels])
    # Balanced accuracy with a soft step: on a few dozen patients a count is too noisy a guide.
    best = int(np.argmax(np.tanh(margins) @ weights))

    features = split.once(stage)
    winner = {name: values[best : best + 1] for name, values in candidates.items()}
    decisions = (_decisions(features, classifier, winner, sides)[0] - thresholds[best]) / scales[
        best
    ]
    chosen = {name: float(values[0]) for name, values in winner.items()}
    if "components" in chosen:
        chosen["components"] = int(min(chosen["components"], features.rows.shape[1]))
    return Prediction(
        worst_contest(decisions[:, None], sides.T),
        {**features.choices, **{name: {value: 1.0} for name, value in chosen.items()}},
        features.contribution,
    )


def _count(settings: Settings) -> int:
    return max(map(len, settings.values()), default=1)


def _decisions(
    features: Features, classifier: Classifier, settings: Settings, sides: Floats
) -> Floats:
    """Return (candidates, test scans, contests), standardised by the training scans'.

    That common scale lets a threshold from inner folds serve the model fitted on all of them.
    """
    split = features.split
    result = np.zeros((len(sides), _count(settings), len(split.test)))
    for side, test in zip(sides[:, split.labels], result, strict=True):
        rows = features.rows
        if np.count_nonzero(side) < len(side):
            rows = np.concatenate([rows[: len(side)][side != 0], rows[len(side) :]])
            side = side[side != 0]
        positive = side > 0
        if 0 < np.count_nonzero(positive) < len(side):
            _standardise(classifier.decide(rows[: len(side)], positive, rows, settings), test)
    return result.transpose(1, 2, 0)


@compiled
def _standardise(decisions: Floats, test: Floats) -> None:
    """Fill `test` with the last columns of `decisions`, as z-scores of the columns before them."""
    count = decisions.shape[1] - test.shape[1]
    for row in range(len(decisions)):
        mean, variance = 0.0, 0.0
        for i in range(count):
            mean += decisions[row, i] / count
        for i in range(count):
            variance += (decisions[row, i] - mean) ** 2 / count
        if np.sqrt(variance) > 1e-12 * abs(mean):
            for i in range(test.shape[1]):
                test[row, i] = (decisions[row, count + i] - mean) / np.sqrt(variance)
