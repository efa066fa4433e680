"""`auto`: one linear model on all the candidates, with its threshold and its probabilities."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from morphodx.evaluation.adjust import fit_adjustment
from morphodx.evaluation.auto_contests import class_codes, fit_contests
from morphodx.evaluation.auto_kernels import FoldKernels, Kernels
from morphodx.evaluation.auto_process import Process, fit_process, leave_people_out
from morphodx.evaluation.calibration import Calibration, fit_calibration
from morphodx.evaluation.folds import Split
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.evaluation.source import Source
from morphodx.evaluation.weights import Weights
from morphodx.learn.arrays import Floats
from morphodx.learn.schemes import contests, worst_contest
from morphodx.runtime.settings import Step
from morphodx.runtime.workers import Workers


@dataclass(frozen=True)
class Auto(Step):
    def pipeline(self, name: str, source: Source, workers: Workers) -> Pipeline:
        """`source` has a group of columns for each of `CANDIDATES`."""
        kernels = Kernels.of(source, workers)
        predict, weights = partial(_predict, kernels), partial(_weights, kernels)
        return Pipeline(name, predict, weights, rank=partial(_rank, kernels))


@dataclass(frozen=True, eq=False)
class _Fit:
    """Each pair of classes is a contest, with a column in each array but `sides`."""

    kernels: FoldKernels
    variances: Floats
    duals: Floats
    shifts: Floats  # an offset, and then a slope for each confound
    decisions: Floats  # of the training and then the test scans
    sides: Floats
    held_out: Floats  # the training scans' decisions, had their person been left out

    def calibration(self, split: Split) -> Calibration:
        return fit_calibration(
            worst_contest(self.held_out, self.sides), split.labels, split.classes
        )


def _regress(kernels: FoldKernels, split: Split, codes: Floats, design: Floats) -> Process:
    cases = np.asarray(split.people, np.intp) * split.classes + split.labels
    return fit_process(kernels, codes[split.labels], design[: len(cases)], cases)


def _fit(cohort: Kernels, split: Split) -> _Fit:
    kernels, labels, count = FoldKernels(cohort, split), split.labels, len(split.train)
    codes, sides = class_codes(labels, split.classes), contests("pairs", split.classes)
    design, to_design = _design(split)
    process = _regress(kernels, split, codes, design)
    held_out, fit = leave_people_out(process, split.people)

    # The confounds' slopes come from held-out controls. Slopes from the features that trained the
    # planes would share their errors, and the model would read the confounds back from those.
    trends = np.zeros((design.shape[1], codes.shape[1]))
    if len(trends) > 1:
        controls = labels == split.control
        trends[1:] = fit_adjustment(design[:count, 1:], controls).fit @ held_out
    held_out -= design[:count] @ trends
    to_contests, offsets = fit_contests(held_out, labels, codes)
    held_out = held_out @ to_contests + offsets

    duals = process.duals @ to_contests
    heights = kernels.heights(process.variances, duals)
    shifts = -(fit @ heights[:count] + trends @ to_contests)
    shifts[0] += offsets
    decisions = heights + design @ shifts
    return _Fit(kernels, process.variances, duals, to_design @ shifts, decisions, sides, held_out)


def _design(split: Split) -> tuple[Floats, Floats]:
    """Return ones and the standardised confounds, and the matrix that makes them of plain ones."""
    count, ones = len(split.train), np.ones((len(split.order), 1))
    if (confounds := split.confounds) is None:
        return ones, np.ones((1, 1))
    own = left = confounds[:count]
    if (predictors := split.predictors) is not None:
        left = fit_adjustment(predictors[:count], np.ones(count, bool)).rows(own)
    # A confound that is also a predictor stays in, as the user asked; a constant one has no slope.
    varies = left.std(axis=0) > 1e-8 * np.abs(own).max(axis=0)
    to_design = np.diag([1, *(1 / np.where(varies, own.std(axis=0), np.inf))])
    to_design[0, 1:] = -own.mean(axis=0) @ to_design[1:, 1:]
    return np.hstack([ones, confounds]) @ to_design, to_design


def _predict(cohort: Kernels, split: Split) -> Prediction:
    fit = _fit(cohort, split)
    train, test = np.split(worst_contest(fit.decisions, fit.sides), [len(split.train)])
    return Prediction(
        test,
        predicted=test.argmax(axis=1),
        probabilities=fit.calibration(split).probabilities(test),
        train_scores=train,
    )


def _rank(cohort: Kernels, split: Split) -> Floats:
    count = len(split.train)
    if split.classes > 2 or split.confounds is not None:
        fit = _fit(cohort, split)
        return worst_contest(fit.decisions[count:], fit.sides)
    # What follows the regression then only shifts and stretches its one output.
    kernels, codes = FoldKernels(cohort, split), class_codes(split.labels, split.classes)
    process = _regress(kernels, split, codes, np.ones((count, 1)))
    return kernels.heights(process.variances, process.duals)[count:] @ codes.T


def _weights(cohort: Kernels, split: Split) -> Weights:
    fit = _fit(cohort, split)
    planes, of_predictors = fit.kernels.planes(fit.variances, fit.duals)
    covariate_planes = np.hstack([fit.shifts[1:].T, of_predictors])
    return Weights(
        head="linear",
        planes=planes,
        covariate_planes=covariate_planes,
        offsets=fit.shifts[0],
        thresholds=np.zeros(len(planes)),
        gains=np.ones(len(planes)),
        trends=np.zeros_like(covariate_planes),
        sides=fit.sides,
        calibration=fit.calibration(split),
    )
