"""Classifiers that sum the evidence of single columns: naive Bayes and voting feature intervals."""

from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.classifiers import Classifier, Settings, column_counts
from morphodx.learn.arrays import Bools, Floats
from morphodx.learn.voting import interval_votes
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class NaiveBayes(Classifier):
    """The log odds of two Gaussians with independent columns and equal priors.

    `smoothing` times the largest variance of a column is added to every variance.
    """

    smoothing: float = setting(0.01, Number(float, 1e-12, 100))

    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        columns = column_counts(train, settings)
        spread = train.var(axis=0)
        decisions = np.zeros((len(columns), len(rows)))
        for sign, group in ((-1, train[~positive]), (1, train[positive])):
            squares, within = (rows - group.mean(axis=0)) ** 2, group.var(axis=0)
            for decision, count in zip(decisions, columns, strict=True):
                variance = within[:count] + self.smoothing * max(spread[:count].max(), 1e-12)
                decision -= sign * (squares[:, :count] @ (1 / variance) + np.log(variance).sum())
        return decisions / 2


@dataclass(frozen=True)
class VotingIntervals(Classifier):
    def decide(self, train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
        votes = interval_votes(train, positive, rows)
        return np.array([votes[:, :count].sum(axis=1) for count in column_counts(train, settings)])


STEPS = {"bayes": NaiveBayes(), "vfi": VotingIntervals()}
