"""Could chance give this score? The whole pipeline is run again on exchanged labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from morphodx.evaluation.cross_validation import finite_scores, fold_bytes, fold_tasks, predict_fold
from morphodx.evaluation.folds import Samples, Split, make_folds
from morphodx.evaluation.metrics import repeat_aucs, scored_classes
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.evaluation.threads import quicker_workers
from morphodx.learn.arrays import Floats, Indices
from morphodx.runtime.workers import Workers

STRATUM = 4  # the fewest people among whom labels are exchanged, where there are confounds


@dataclass(frozen=True)
class PermutationTest:
    """`observed` and each of `null` come from one round of cross-validation, not from all repeats.

    `matched` says that labels were exchanged only between people alike in the confounds.
    """

    metric: str
    observed: float
    null: Floats
    p: float
    matched: bool = False


@dataclass(frozen=True)
class Exchange:
    """Who may take whose labels. `visits` holds each person's rows, and `strata` hold people."""

    labels: Indices
    visits: list[Indices]
    strata: list[Indices]

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return each scan's label after an exchange.

        A person whose label changes hands the whole course to someone with as many scans. The
        other labels then go to all who are left, whatever their number of scans.
        """
        scans = np.array([len(rows) for rows in self.visits])
        rows, starts = np.concatenate(self.visits), np.cumsum(scans) - scans
        by_person = self.labels[rows]
        changes = np.logical_or.reduceat(by_person != by_person[starts].repeat(scans), starts)
        givers = np.arange(len(scans))
        for people in self.strata:
            waiting = rng.permutation(people)
            for giver in people[changes[people]]:
                place = np.argmax(scans[waiting] == scans[giver])
                givers[waiting[place]] = giver
                waiting = np.delete(waiting, place)
            givers[rng.permutation(waiting)] = people[~changes[people]]
        givers, visit = givers.repeat(scans), np.arange(len(rows)) - starts.repeat(scans)
        labels = np.empty_like(self.labels)
        labels[rows] = by_person[starts[givers] + visit * changes[givers]]
        return labels


def plan_exchange(samples: Samples) -> Exchange:
    """Return the exchanges of labels that keep what the confounds say."""
    _, person, counts = np.unique(samples.people, return_inverse=True, return_counts=True)
    visits = np.split(np.argsort(person, kind="stable"), np.cumsum(counts)[:-1])
    strata = [np.arange(len(visits))]
    if samples.confounds is not None and samples.confounds.size:
        confounds, classes = (
            np.array([values[rows].mean(axis=0) for rows in visits])
            for values in (samples.confounds, np.eye(len(samples.classes))[samples.labels])
        )
        confounds = (confounds - confounds.mean(axis=0)) / np.ptp(confounds, axis=0).clip(1e-12)
        expected = confounds @ np.linalg.lstsq(confounds, classes, rcond=1e-9)[0]
        strata = _halve(strata[0], expected.round(9))
    return Exchange(samples.labels, visits, strata)


def permutation_test(
    samples: Samples,
    pipeline: Pipeline,
    permutations: int,
    workers: Workers,
    *,
    folds: int = 10,
    holdout: float | None = None,
    seed: int = 0,
) -> PermutationTest:
    """Test the AUC of a pipeline. The number of workers changes nothing.

    True and exchanged labels are treated alike: each gets its own stratified folds, and all that
    the pipeline fits or chooses is done again.
    """
    exchange = plan_exchange(samples)
    if pipeline.rank:
        pipeline = replace(pipeline, predict=partial(_ranked, pipeline.rank))
    run = partial(_round, samples, pipeline, exchange, folds, holdout, seed)
    rounds = range(permutations + 1)
    workers = quicker_workers(run, rounds, len(samples.labels), workers)
    done = workers.map(run, rounds, title="Permuting labels", task_bytes=fold_bytes(samples))
    aucs = np.array(list(done))
    p = np.mean(aucs >= aucs[0] - 1e-12)
    return PermutationTest("auc", float(aucs[0]), aucs[1:], float(p), len(exchange.strata) > 1)


def _ranked(rank: Callable[[Split], Floats], split: Split) -> Prediction:
    return Prediction(rank(split))


def _round(
    samples: Samples,
    pipeline: Pipeline,
    exchange: Exchange,
    count: int,
    holdout: float | None,
    seed: int,
    number: int,
) -> float:
    """Return the AUC of one permutation. Number 0 is the study's own first repeat."""
    labels = exchange.labels
    if number:
        rng = np.random.default_rng((seed, 3, number))
        labels, seed = exchange.draw(rng), int(rng.integers(2**32))
    samples = replace(samples, labels=labels, people=samples.people[: len(labels)])
    # As many hold-outs as test about everyone once, as one repeat of the folds does.
    folds = make_folds(samples, count, round(1 / holdout) if holdout else 1, seed, holdout)
    predictions = [predict_fold(samples, folds, [pipeline], task)[0] for task in fold_tasks(folds)]
    scores = finite_scores(pipeline.name, folds, predictions)
    classes = scored_classes(len(samples.classes))
    return float(np.mean([repeat_aucs(folds.fold, scores[..., c], labels == c) for c in classes]))


def _halve(people: Indices, expected: Floats) -> list[Indices]:
    """Part people by the class that the confounds lead one to expect, and never between equals."""
    values = expected[people, np.argmax(expected[people].var(axis=0))]
    order = np.argsort(values, kind="stable")
    cuts = np.flatnonzero(np.diff(values[order])) + 1
    cuts = cuts[(cuts >= STRATUM) & (cuts <= len(people) - STRATUM)]
    if not len(cuts):
        return [people]
    halves = np.split(people[order], [cuts[np.argmin(np.abs(cuts - len(people) / 2))]])
    return [stratum for half in halves for stratum in _halve(half, expected)]
