"""A tuned chain's planes, carried back through its steps to the feature's own columns."""

from typing import Any

import numpy as np

from morphodx.evaluation.adjust import adjustment
from morphodx.evaluation.classifiers import Classifier
from morphodx.evaluation.features import Features
from morphodx.evaluation.folds import Split
from morphodx.evaluation.matrix import Matrix
from morphodx.evaluation.predictors import IMAGE_SCALE, predictor_scales
from morphodx.evaluation.source import Source
from morphodx.evaluation.transforms import Transform
from morphodx.evaluation.tuning import Stage, Tuning, past_predictors, tune
from morphodx.evaluation.weights import PLANES_PER_CONTEST, Weights, contest_values
from morphodx.learn.arrays import Floats
from morphodx.learn.schemes import contests


def why_no_weights(transforms: tuple[Transform, ...], classifier: Any) -> str | None:
    """Return why such a chain cannot be stored as planes, or None if it can."""
    if not isinstance(classifier, Classifier):
        return "a scikit-learn estimator could be stored only as a pickle, which is unsafe to load"
    if not all(step.linear for step in transforms):
        return "a step such as kernel PCA needs the training scans' features to place a new scan"
    if classifier.head is None:
        return (
            "its classifier is not made of planes, and so would need the training scans' "
            "features, or principal axes that give them away"
        )
    return None


def chain_weights(source: Source, stage: Stage, classifier: Classifier, split: Split) -> Weights:
    """Return the fit that `tune_and_predict` makes on this split."""
    tuning, features = tune(stage, classifier, split), split.once(stage)
    head, count = str(classifier.head), len(split.train)
    sides = contests(classifier.scheme, split.classes)
    planes = _fit_planes(features, classifier, tuning, sides)
    heights = features.joined[:count] @ planes[:, 1:].T + planes[:, 0]

    confounds, predictors = (
        np.zeros((len(split.order), 0)) if table is None else table
        for table in (split.confounds, split.predictors)
    )
    on_predictors, normals = np.split(planes[:, 1:], [predictors.shape[1]], axis=1)
    if predictors.size:
        on_predictors = on_predictors * predictor_scales(predictors, split)
        normals = normals * IMAGE_SCALE
    normals = features.source_normals(normals)
    of_image = np.zeros((len(split.order), len(planes)))
    for span, strip in Matrix.of_blocks(source.feature_blocks, keep=False).strips():
        of_image += strip[split.order] @ normals[:, span].T
    adjusted = adjustment(split)
    on_confounds = np.zeros((len(planes), 0)) if adjusted is None else -(adjusted.fit @ of_image).T
    covariate_planes = np.hstack([on_confounds, on_predictors])
    linear = of_image + np.hstack([confounds, predictors]) @ covariate_planes.T

    means, spreads = _moments(contest_values(head, heights), sides[:, split.labels].T != 0)
    trends = np.zeros((len(sides), covariate_planes.shape[1]))
    if tuning.trends is not None:
        trends[:, : confounds.shape[1]] = (tuning.trends / tuning.scales).T
    return Weights(
        head=head,
        planes=source.on_plan(normals),
        covariate_planes=covariate_planes,
        # Every step centres its columns, and all those shifts add up to this one.
        offsets=(heights - linear[:count]).mean(axis=0),
        thresholds=means + tuning.thresholds * spreads,
        gains=1 / (spreads * tuning.scales),
        trends=trends,
        sides=sides,
        calibration=tuning.calibration,
    )


def _fit_planes(
    features: Features, classifier: Classifier, tuning: Tuning, sides: Floats
) -> Floats:
    """Return each contest's planes as rows (b, w); a contest that learns nothing has zeros."""
    split, head = features.split, str(classifier.head)
    train, settings = (
        features.joined[: len(split.train)],
        past_predictors(tuning.settings, features),
    )
    planes = np.zeros((len(sides), PLANES_PER_CONTEST[head], 1 + train.shape[1]))
    for side, own in zip(sides[:, split.labels], planes, strict=True):
        if side.min() < 0 < side.max():
            rows = train[side != 0]
            fitted = classifier.planes(rows, side[side != 0] > 0, settings)
            values = contest_values(head, rows @ fitted[:, 1:].T + fitted[:, 0])
            if values.std() > 1e-12 * abs(values.mean()):
                own[:] = fitted
    return planes.reshape(-1, planes.shape[-1])


def _moments(values: Floats, takes_part: Floats) -> tuple[Floats, Floats]:
    """Return each contest's mean and SD over its own training scans; 1 stands for no spread."""
    shares = takes_part / np.maximum(takes_part.sum(axis=0), 1)
    means = (shares * values).sum(axis=0)
    spreads = np.sqrt((shares * (values - means) ** 2).sum(axis=0))
    return means, np.where(spreads > 0, spreads, 1.0)
