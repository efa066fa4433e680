"""Pipelines whose settings and threshold come from inner folds."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from morphodx.evaluation.classifiers import CLASSIFIERS, Classifier, Settings
from morphodx.evaluation.folds import Split
from morphodx.evaluation.pca import Components, Kernel, principal_components
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.learn.arrays import Floats, compiled
from morphodx.learn.pairs import class_pairs, class_scores
from morphodx.runtime.errors import MorphodxError, unknown_name

Reduction = Callable[[Split], Components]


def pca_pipelines(
    prefix: str,
    kernel: Kernel,
    classifiers: Sequence[str] = ("svm", "gepsvm", "tsvm"),
    variance: float = 0.95,
) -> list[Pipeline]:
    """Return `prefix+pca+classifier` for each classifier; they share each fold's PCA."""
    if not 0 < variance <= 1:
        raise MorphodxError(f"variance must be above 0 and at most 1; got {variance}.")
    for name in classifiers:
        if name not in CLASSIFIERS:
            raise unknown_name("classifier", name, CLASSIFIERS)
    reduction = partial(principal_components, kernel, variance)
    return [
        Pipeline(f"{prefix}+pca+{name}", partial(tune_and_predict, reduction, CLASSIFIERS[name]))
        for name in classifiers
    ]


def tune_and_predict(reduction: Reduction, classifier: Classifier, split: Split) -> Prediction:
    """Choose the best candidate in inner folds, fit it on all training scans, and score the rest.

    With far more features than scans, a new scan falls much nearer the overall mean than the
    training scans do, which is on the larger class's side of any boundary fitted to them. Class
    weights cannot mend that. So the boundary goes midway between the classes' held-out decisions.
    """
    pairs = np.array(class_pairs(split.classes))
    candidates = classifier.candidates
    held_out = np.empty((len(candidates["components"]), len(split.train), len(pairs)))
    for inner, places in split.inner:
        held_out[:, places] = _decisions(reduction, classifier, candidates, inner)

    members = split.labels == np.arange(split.classes)[:, None]
    class_mean = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    pair_mean = class_mean[pairs].mean(axis=1).T
    thresholds = (held_out * pair_mean).sum(axis=1, keepdims=True)
    held_out -= thresholds
    scales = np.sqrt((held_out**2 * pair_mean).sum(axis=1, keepdims=True))
    scales[scales < 1e-9] = np.inf
    scores = class_scores(held_out / scales, split.classes)
    # Balanced accuracy with a soft step: on a few dozen patients a count is too noisy a guide.
    margins = scores[:, np.arange(len(split.train)), split.labels]
    best = int(np.argmax(np.tanh(margins) @ class_mean.sum(axis=0)))

    winner = {name: values[best : best + 1] for name, values in candidates.items()}
    decisions = (_decisions(reduction, classifier, winner, split)[0] - thresholds[best]) / scales[
        best
    ]
    components = split.once(reduction)
    chosen = {name: float(values[0]) for name, values in winner.items()}
    chosen["components"] = int(min(chosen["components"], components.train.shape[1]))
    return Prediction(
        class_scores(decisions, split.classes),
        {**components.choices, **{name: {value: 1.0} for name, value in chosen.items()}},
    )


def _decisions(
    reduction: Reduction, classifier: Classifier, settings: Settings, split: Split
) -> Floats:
    """Return (candidates, test scans, pairs of classes), standardised by the training scans'.

    That common scale lets a threshold from inner folds serve the model fitted on all of them.
    """
    components = split.once(reduction)
    pairs = class_pairs(split.classes)
    result = np.zeros((len(pairs), len(settings["components"]), len(split.test)))
    for pair, (negative, positive) in enumerate(pairs):
        is_positive = split.labels == positive
        involved = is_positive | (split.labels == negative)
        if 0 < np.count_nonzero(is_positive) < np.count_nonzero(involved):
            rows = np.concatenate([components.train[involved], components.test])
            train = rows[: len(rows) - len(split.test)]
            decisions = classifier.decide(train, is_positive[involved], rows, settings)
            _standardise(decisions, result[pair])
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
