"""Pipelines whose settings and threshold come from inner folds."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from morphodx.evaluation.classifiers import CLASSIFIERS, Classifier, Settings
from morphodx.evaluation.folds import Split
from morphodx.evaluation.pca import Components, Kernel, principal_components
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.learn.kernels import Floats
from morphodx.learn.pairs import class_pairs, class_scores
from morphodx.runtime.errors import MorphodxError, unknown_name

Reduction = Callable[[Split], Components]

SOFTNESS = 0.5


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
    best = int(np.argmax(np.tanh(margins / SOFTNESS) @ class_mean.sum(axis=0)))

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
    result = np.zeros((len(settings["components"]), len(split.test), len(pairs)))
    for pair, (negative, positive) in enumerate(pairs):
        involved = (split.labels == negative) | (split.labels == positive)
        train, is_positive = components.train[involved], split.labels[involved] == positive
        count = len(train)
        if 0 < np.count_nonzero(is_positive) < count:
            rows = np.concatenate([train, components.test])
            decisions = classifier.decide(train, is_positive, rows, settings)
            decisions -= decisions[:, :count].sum(axis=1, keepdims=True) / count
            spread = np.sqrt(np.square(decisions[:, :count]).sum(axis=1, keepdims=True) / count)
            np.divide(decisions[:, count:], spread, out=result[..., pair], where=spread > 0)
    return result
