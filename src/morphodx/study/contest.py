"""A study's pipelines and baselines, scored on the same folds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphodx.evaluation.chains import make_pipelines
from morphodx.evaluation.cross_validation import evaluate, score_once
from morphodx.evaluation.folds import Folds, Samples, whole_split
from morphodx.evaluation.intervals import scans_of
from morphodx.evaluation.outcome import Estimate, Outcome
from morphodx.evaluation.pipeline import Pipeline
from morphodx.features.images import Kind
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers
from morphodx.study.baselines import baselines, differences, leads
from morphodx.study.catalogue import AUTO
from morphodx.study.evidence import Evidence, gather_evidence
from morphodx.study.external import External
from morphodx.study.measuring import Used
from morphodx.study.samples import folds_of, samples_of
from morphodx.study.settings import Settings
from morphodx.study.workload import Workload


class Scores(NamedTuple):
    """These fields of `Results`."""

    outcomes: dict[str, Outcome]
    gains: dict[str, dict[str, Estimate]]
    comparisons: dict[tuple[str, str], dict[str, Estimate]]
    evidence: Evidence
    test: External | None
    notes: dict[str, str]


@dataclass(frozen=True, eq=False)
class Contest:
    """All that is fixed before any score is seen."""

    used: Used
    settings: Settings
    samples: Samples
    folds: Folds
    pipelines: list[Pipeline]
    headline: Pipeline
    unfit: dict[str, str]  # pipeline: why these features cannot give it

    @classmethod
    def of(cls, used: Used, workload: Workload, settings: Settings, workers: Workers) -> "Contest":
        samples = samples_of(used.cohort, settings)
        folds = folds_of(samples, settings, used.ledger.failures)
        pipelines, unfit = make_pipelines(workload.chains(), workers)
        by_name = {pipeline.name: pipeline for pipeline in pipelines}
        headline = by_name[_headline(settings, by_name, workload.skipped | unfit)]
        return cls(used, settings, samples, folds, pipelines, headline, unfit)

    def score(self, tested: Used | None, kind: Kind, workers: Workers) -> Scores:
        cohort, ledger = self.used
        samples, folds, settings = self.samples, self.folds, self.settings
        name, seed = self.headline.name, settings.seed
        rivals, notes = baselines([cohort], ledger.brain_fractions, kind)
        outcomes = evaluate(samples, folds, [*self.pipelines, *rivals], workers, name)
        pairs = [pair for recipe in settings.recipes for pair in recipe.comparisons]
        return Scores(
            outcomes=outcomes,
            gains=leads(name, outcomes, samples, seed),
            comparisons={
                (a, b): differences(outcomes[a], outcomes[b], samples, seed)
                for a, b in pairs
                if {a, b} <= outcomes.keys()
            },
            evidence=gather_evidence(
                cohort, samples, folds, self.headline, outcomes, settings, workers
            ),
            test=self._on_second_cohort(tested, kind, workers) if tested else None,
            notes=notes,
        )

    def _on_second_cohort(self, tested: Used, kind: Kind, workers: Workers) -> External:
        """The pipelines have the rows of the first cohort, and then those of the second."""
        cohort, test, seed = self.used.cohort, tested.cohort, self.settings.seed
        samples = samples_of(cohort, self.settings, test)
        train_rows, test_rows = np.split(np.arange(len(samples.labels)), [len(cohort.scans)])
        split = whole_split(samples, seed, train_rows, test_rows)
        fractions = [*self.used.ledger.brain_fractions, *tested.ledger.brain_fractions]
        rivals, notes = baselines([cohort, test], fractions, kind)
        outcomes = score_once(samples, split, [*self.pipelines, *rivals], seed, workers)
        gains = leads(self.headline.name, outcomes, scans_of(samples, test_rows), seed)
        return External(test, outcomes, gains, notes, tested.ledger.qc())


def _headline(settings: Settings, runnable: Collection[str], skipped: dict[str, str]) -> str:
    """Return `auto`, or else the first recipe's headline that can run. No score has a say in it."""
    headlines = sorted((r.headline for r in settings.recipes), key=lambda name: name != AUTO)
    for name in [*headlines, *(name for r in settings.recipes for name in r.pipelines)]:
        if name in runnable:
            return name
    raise nothing_to_run(skipped)


def nothing_to_run(skipped: dict[str, str]) -> MorphodxError:
    name, reason = next(iter(skipped.items()))
    return MorphodxError(
        f"No pipeline can run on these scans. For {name}: {reason.rstrip('.')}. "
        "Choose another recipe or setting."
    )
