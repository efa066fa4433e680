"""What can be said without the image."""

from functools import partial

import numpy as np

from morphodx.evaluation.folds import Split
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.learn.arrays import Floats

RIDGE = 1e-3  # on standardised columns: enough for one that is constant or repeats another


def majority_baseline() -> Pipeline:
    """Return `baseline:majority`, which gives everyone the training fold's commonest class."""
    return Pipeline("baseline:majority", _majority)


def table_baseline(name: str, columns: Floats) -> Pipeline:
    """Return a linear discriminant on (scans, k) columns that weighs all classes alike.

    `name` is used whole, as in `baseline:demographics`. NaN stands for a missing value, and
    becomes the training fold's mean.
    """
    table = np.asarray(columns, dtype=np.float64).reshape(len(columns), -1)
    return Pipeline(name, partial(_discriminant, table))


def _majority(split: Split) -> Prediction:
    counts = np.bincount(split.labels, minlength=split.classes)
    # Of equal classes, the one that a training fold has more of is the rarer in its test fold.
    # So a lead of one person is a tie, which the first class wins.
    one_person = np.unique(split.people, return_counts=True)[1].max()
    counts[counts >= counts.max() - one_person] = counts.max()
    return Prediction(np.tile(counts / counts.sum(), (len(split.test), 1)))


def _discriminant(columns: Floats, split: Split) -> Prediction:
    known = np.isfinite(columns)
    counts = np.maximum(known[split.train].sum(axis=0), 1)
    mean = np.where(known, columns, 0)[split.train].sum(axis=0) / counts
    rows = np.where(known, columns - mean, 0)
    spread = rows[split.train].std(axis=0)
    rows /= np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)

    train = rows[split.train]
    weights = 1 / np.bincount(split.labels)[split.labels]
    means = (np.eye(split.classes)[split.labels].T * weights) @ train
    within = train - means[split.labels]
    covariance = (within.T * weights) @ within / split.classes + RIDGE * np.eye(train.shape[1])
    directions = np.linalg.solve(covariance, means.T)
    scores = rows[split.test] @ directions - (means.T * directions).sum(axis=0) / 2
    # As log probabilities, so that one class's column ranks the scans by itself.
    return Prediction(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
