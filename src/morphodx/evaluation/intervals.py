"""Metrics with 95% intervals, from resampling people with all their scans and repeats."""

from dataclasses import dataclass, replace

import numpy as np

from morphodx.evaluation.folds import Samples, people_by_class
from morphodx.evaluation.metrics import (
    confusion_metrics,
    pairwise_wins,
    repeat_aucs,
    scored_classes,
    squared_errors,
)
from morphodx.evaluation.outcome import METRICS, Estimate, Outcome
from morphodx.learn.arrays import Bools, Floats, Indices
from morphodx.runtime.errors import unknown_name

DRAWS = 1000
# Resampling test results misses the variation between training sets. This factor makes up for it,
# as measured by benchmarks/interval_coverage.py.
WIDENING = 1.5


@dataclass(frozen=True)
class Resamples:
    """Cohorts that might have been drawn instead.

    `weights` (draws, scans) counts how often each scan's person was drawn. `unseen` (3, classes,
    draws) divides each class into those people, people who are always classed rightly, and people
    who never are: half a person of each on average, as in Jeffreys' interval. Without them a small
    class with no error would be certain to have none.
    """

    weights: Floats
    unseen: Floats


@dataclass(frozen=True)
class Spread:
    """A metric in each repeat, and its mean over repeats in each resampled cohort."""

    repeats: Floats
    draws: Floats

    @staticmethod
    def mean_of(spreads: "list[Spread]") -> "Spread":
        return Spread(
            np.mean([each.repeats for each in spreads], axis=0),
            np.mean([each.draws for each in spreads], axis=0),
        )

    def estimate(self, widen: float, lowest: float = 0.0, highest: float = 1.0) -> Estimate:
        mean = float(self.repeats.mean())
        low, high = mean + widen * (np.quantile(self.draws, [0.025, 0.975]) - mean)
        return Estimate(
            mean=mean,
            sd=float(self.repeats.std(ddof=1)) if np.ptp(self.repeats) else 0.0,
            ci95=(min(mean, max(float(low), lowest)), max(mean, min(float(high), highest))),
        )


def widening(fold: Indices) -> float:
    """Return the factor that widens an interval. A single fitted model needs none."""
    return 1.0 if len(fold) == 1 and fold.max() == 0 else WIDENING


def scans_of(samples: Samples, rows: Indices | slice) -> Samples:
    """Return the labels and people of some scans."""
    labels, people = np.asarray(samples.labels), np.asarray(samples.people)
    return Samples(labels[rows], people[rows], samples.classes)


def resample(samples: Samples, fold: Indices, seed: int) -> Resamples:
    """Draw the people who were ever tested, each from among those who have the same labels."""
    rng = np.random.default_rng((seed, 2))
    tested = (fold >= 0).any(axis=0)
    drawn = scans_of(samples, np.flatnonzero(tested))
    person, has_class = people_by_class(drawn.labels, drawn.people, len(samples.classes))
    kinds, kind = np.unique(has_class, axis=0, return_inverse=True)
    counts = np.empty((DRAWS, len(has_class)))
    for alike in kind.ravel() == np.arange(len(kinds))[:, None]:
        size = np.count_nonzero(alike)
        counts[:, alike] = rng.multinomial(size, np.full(size, 1 / size), DRAWS)
    unseen = [rng.dirichlet([size, 0.5, 0.5], DRAWS) for size in has_class.sum(axis=0).clip(1)]
    weights = np.zeros((DRAWS, fold.shape[1]))
    weights[:, tested] = counts[:, person]
    return Resamples(weights, np.transpose(unseen, (2, 0, 1)))


def measure(
    labels: Indices, fold: Indices, predicted: Indices, scores: Floats, resamples: Resamples
) -> tuple[dict[str, Spread], dict[int, dict[str, Spread]]]:
    """Return every metric, and the one-against-rest metrics of each scored class."""
    metrics, by_class = _measure_calls(labels, fold, predicted, scores, resamples)
    for c, auc in _measure_ranks(labels, fold, scores, resamples).items():
        by_class[c]["auc"] = auc
    metrics["auc"] = Spread.mean_of([each["auc"] for each in by_class.values()])
    return {name: metrics[name] for name in METRICS}, by_class


def _measure_calls(
    labels: Indices, fold: Indices, predicted: Indices, scores: Floats, resamples: Resamples
) -> tuple[dict[str, Spread], dict[int, dict[str, Spread]]]:
    """Return what `measure` does, but for the AUC."""
    identity, tested = np.eye(scores.shape[-1]), fold >= 0
    true, called = identity[labels], identity[predicted] * tested[..., None]
    observed, observed_by_class = confusion_metrics(np.moveaxis(true.T @ called, 0, -1))

    # Repeats are pooled before the draw, since one hold-out alone may draw no one of a class.
    cells = np.einsum("st,sp->tps", true, called.sum(axis=0))
    pooled, pooled_by_class = confusion_metrics(cells.sum(axis=-1))
    drawn, drawn_by_class = confusion_metrics(_drawn_confusion(cells, resamples))
    blind = _is_blind(fold, scores)
    fixed = blind and np.ptp(predicted[tested]) == 0

    def spread(repeats: Floats, draws: Floats, middle: Floats) -> Spread:
        return Spread(repeats, repeats.mean() + (draws - middle) * (not fixed))

    metrics = {name: spread(observed[name], drawn[name], pooled[name]) for name in observed}
    if blind:
        # Classes of near equal size can tip its calls from fold to fold, but the truth is chance.
        for name, chance in (("balanced_accuracy", 1 / len(identity)), ("kappa", 0.0)):
            mean = observed[name].mean()
            metrics[name] = Spread(
                observed[name], np.full(DRAWS, mean + (chance - mean) / widening(fold))
            )
    by_class = {
        c: {
            name: spread(values[c], drawn_by_class[name][c], pooled_by_class[name][c])
            for name, values in observed_by_class.items()
        }
        for c in scored_classes(len(identity))
    }
    for name in observed_by_class:
        metrics[name] = Spread.mean_of([each[name] for each in by_class.values()])
    return metrics, by_class


def _measure_ranks(
    labels: Indices, fold: Indices, scores: Floats, resamples: Resamples
) -> dict[int, Spread]:
    """Return the AUC of each scored class against the rest."""
    classes = scored_classes(scores.shape[-1])
    if _is_blind(fold, scores):
        return dict.fromkeys(classes, Spread(np.full(len(fold), 0.5), np.full(DRAWS, 0.5)))
    return {c: measure_auc(labels, c, fold, scores[..., c], resamples) for c in classes}


def paired_difference(
    outcome_a: Outcome, outcome_b: Outcome, samples: Samples, metric: str, seed: int = 0
) -> Estimate:
    """Return a metric of `outcome_a` minus that of `outcome_b`, on the same resampled people."""
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    if not np.array_equal(outcome_a.fold, outcome_b.fold):
        raise ValueError("A paired difference needs two outcomes from the same folds.")
    samples = scans_of(samples, slice(outcome_a.fold.shape[1]))
    labels, resamples = samples.labels, resample(samples, outcome_a.fold, seed)

    def spread(of: Outcome) -> Spread:
        if metric == "auc":
            return Spread.mean_of([*_measure_ranks(labels, of.fold, of.scores, resamples).values()])
        return _measure_calls(labels, of.fold, of.predicted, of.scores, resamples)[0][metric]

    a, b = spread(outcome_a), spread(outcome_b)
    limit = 2.0 if metric == "kappa" else 1.0
    return Spread(a.repeats - b.repeats, a.draws - b.draws).estimate(
        widening(outcome_a.fold), -limit, limit
    )


def measure_pair(
    labels: Indices, pair: tuple[int, int], fold: Indices, scores: Floats, resamples: Resamples
) -> dict[str, Spread]:
    """Return every metric on the scans of two classes, called by these two classes' scores."""
    scans = np.isin(labels, pair)
    lead = scores[:, scans, pair[1]] - scores[:, scans, pair[0]]
    return measure(
        (labels[scans] == pair[1]) * 1,
        fold[:, scans],
        (lead > 0) * 1,
        np.stack([-lead, lead], axis=-1),
        Resamples(resamples.weights[:, scans], resamples.unseen[:, list(pair)]),
    )[0]


def estimate_brier(
    labels: Indices, fold: Indices, probabilities: Floats, resamples: Resamples
) -> Estimate:
    classes, tested = probabilities.shape[-1], fold >= 0
    errors = squared_errors(labels, probabilities) * tested
    draws, worst = np.zeros(DRAWS), min(classes - 1, 2)
    for c in range(classes):
        member = tested & (labels == c)
        loss = class_loss(errors, member, c, resamples, worst)
        draws += loss.draws * member.sum() / tested.sum()
    spread = Spread(errors.sum(axis=1) / tested.sum(axis=1), draws)
    estimate = spread.estimate(widening(fold), highest=worst)
    low, high = estimate.ci95
    if widening(fold) > 1:
        # The draws lean upward, but the variation between training sets goes both ways.
        low = max(0.0, min(low, estimate.mean - (high - low) / 2))
    return replace(estimate, ci95=(low, high))


def class_loss(
    losses: Floats, member: Bools, c: int, resamples: Resamples, worst: float = 1.0
) -> Spread:
    """Return the mean of `losses` (repeats, scans) over class `c`'s tests, all repeats as one."""
    sums, counts = (losses * member).sum(axis=0), member.sum(axis=0)
    seen, _, wrong = resamples.unseen[:, c]
    draws = resamples.weights @ sums / (resamples.weights @ counts)
    return Spread(np.array([sums.sum() / counts.sum()]), seen * draws + wrong * worst)


def _drawn_confusion(cells: Floats, resamples: Resamples) -> Floats:
    """Return (true, predicted, draws) from (true, predicted, scans)."""
    seen, right, wrong = resamples.unseen[:, :, None]
    confusion, correct = cells @ resamples.weights.T, np.eye(len(cells))[..., None]
    extra = right * correct + wrong * (1 - correct) / (len(cells) - 1)
    return seen * confusion + extra * confusion.sum(axis=1, keepdims=True)


def _is_blind(fold: Indices, scores: Floats) -> bool:
    """Say whether every model gave all its test scans the same scores, as it would anyone."""
    repeat, scan = np.nonzero(fold >= 0)
    model, given = repeat * (fold.max() + 1) + fold[repeat, scan], scores[repeat, scan]
    one_of_each = np.empty((model.max() + 1, scores.shape[-1]))
    one_of_each[model] = given
    return bool((one_of_each[model] == given).all())


def measure_auc(
    labels: Indices, c: int, fold: Indices, scores: Floats, resamples: Resamples
) -> Spread:
    """Return the AUC of class `c` against the rest; `scores` is (repeats, scans)."""
    member = labels == c
    wins, pairs = np.sum([*pairwise_wins(fold, scores, member, resamples.weights)], axis=0)
    draws = np.divide(wins, pairs, out=np.full(DRAWS, 0.5), where=pairs > 0)
    rest = np.delete(resamples.unseen, c, axis=1).mean(axis=1)
    for seen, right, _ in (resamples.unseen[:, c], rest):
        draws = seen * draws + right
    return Spread(repeat_aucs(fold, scores, member), draws)
