"""A user's own scikit-learn classifier, fitted as it is in each training fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from morphodx.evaluation.adjust import score_trends
from morphodx.evaluation.folds import Split, people_by_class
from morphodx.evaluation.pipeline import Prediction
from morphodx.evaluation.predictors import with_predictors
from morphodx.evaluation.tuning import Stage
from morphodx.learn.arrays import Floats, Indices
from morphodx.runtime.errors import MorphodxError


def fit_and_predict(name: str, stage: Stage, estimator: Any, split: Split) -> Prediction:
    """With confounds, the scores lose their trend, and so need new thresholds from inner folds."""
    prediction = _fit(name, stage, estimator, split)
    if (confounds := split.confounds) is None:
        return prediction
    count = len(split.train)
    held_out = np.empty((count, split.classes))
    for inner, places in split.inner:
        held_out[places] = _fit(name, stage, estimator, inner).scores
    explained = confounds @ score_trends(held_out, split)
    weights = 1 / np.bincount(split.labels)[split.labels]
    thresholds = np.average(held_out - explained[:count], axis=0, weights=weights)
    scores = prediction.scores - explained[count:] - thresholds
    return replace(prediction, scores=scores, predicted=None)


def _fit(name: str, stage: Stage, estimator: Any, split: Split) -> Prediction:
    features = split.once(stage)
    if features.table is None:
        used = (features.weights > 0) | (not features.weights.any())
        rows = features.columns(np.flatnonzero(used), np.float32)
    else:
        rows = features.table.copy()  # an estimator may write to its input
    rows = with_predictors(rows, split)
    train, test = rows[: len(split.train)], rows[len(split.train) :]
    seed = int(np.random.default_rng(split.seed).integers(2**31))
    try:
        model = _unfitted_copy(estimator, seed)
        _group_by_person(model, split)
        model.fit(train, split.labels.copy())
        predicted = np.asarray(model.predict(test.copy()))
        if predicted.shape != (len(test),) or not np.isin(predicted, split.labels).all():
            raise ValueError("predict must return a class for each scan, as a classifier does")
        predicted = predicted.astype(np.intp)
        scores = _scores(model, test, predicted, split.classes)
    except Exception as error:
        raise MorphodxError(
            f"The estimator of pipeline {name} failed on {len(train)} training scans and "
            f"{rows.shape[1]:,} columns. {type(error).__name__}: {error}"
        ) from error
    return Prediction(scores, features.choices, features.contribution, predicted)


def _unfitted_copy(estimator: Any, seed: int) -> Any:
    """Return a copy in which each `random_state` that was left at None is `seed`."""
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    model = clone(estimator)
    parameters = model.get_params()
    if any(isinstance(part, FrozenEstimator) for part in (model, *parameters.values())):
        raise ValueError(
            "a FrozenEstimator keeps an earlier fit, which may have seen the people who are "
            "tested. Give the estimator without it"
        )
    for key, value in parameters.items():
        name = key.split("__")[-1]
        if name == "random_state" and value is None:
            model.set_params(**{key: seed})
        elif name == "cv" and getattr(value, "random_state", seed) is None:
            value.random_state = seed  # a splitter lists no parameters; `clone` has copied it
    return model


def _group_by_person(model: Any, split: Split) -> None:
    """Give a search such as `GridSearchCV` as many folds as it asks for, which part no person."""
    from sklearn.model_selection import check_cv
    from sklearn.pipeline import Pipeline

    own = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    can_part = len(np.unique(split.people)) < len(split.people)
    wants_groups = hasattr(own.get("cv"), "set_split_request")  # as `GroupKFold` does
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            _group_by_person(step, split)
    elif (can_part or wants_groups) and "cv" in own and not isinstance(own["cv"], str):
        asked = check_cv(own["cv"]).get_n_splits(split.labels, split.labels, split.people)
        smallest = people_by_class(split.labels, split.people, split.classes)[1].sum(axis=0).min()
        held = split.deal(max(min(asked, smallest), 2))
        model.set_params(cv=[(np.flatnonzero(~each), np.flatnonzero(each)) for each in held])


def _scores(model: Any, test: Any, predicted: Indices, classes: int) -> Floats:
    by_pair = classes > 2 and any(
        key.endswith("decision_function_shape") and value == "ovo"
        for key, value in model.get_params().items()
    )
    if hasattr(model, "decision_function") and not by_pair:
        scores = np.asarray(model.decision_function(test), np.float64)
    elif hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(test), np.float64)
    else:
        scores = np.eye(classes)[predicted]
    if scores.size == len(test):
        scores = np.column_stack([-scores, scores])
    if scores.shape != (len(test), classes) or not np.isfinite(scores).all():
        raise ValueError("it must give a finite score for each scan and class")
    return scores
