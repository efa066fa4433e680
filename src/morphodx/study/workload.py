"""What the recipes need of each scan, with equal steps done once, and where it is gathered."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from morphodx.cohort import Cohort
from morphodx.evaluation import Chain, Outcome, Source
from morphodx.features.block import FeatureBlock
from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.features.plan import Feature, Plan
from morphodx.image.volume import Floats32
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.workers import Workers
from morphodx.study.catalogue import FINDINGS
from morphodx.study.kept import KeptScan
from morphodx.study.recipes import Recipe


class Measured(NamedTuple):
    rows: list[Floats32]  # for each feature
    descriptions: list[Any]  # for each finder


class _Finding(NamedTuple):
    step: Any
    feature: Feature
    finder: Any


class Workload(ExitStack):
    def __init__(self, recipes: Sequence[Recipe], frame: Frame, kind: Kind, folder: Path) -> None:
        super().__init__()
        self.skipped: dict[str, str] = {}  # pipeline or finding: why
        self._steps = {name: r.chain(name) for r in recipes for name in r.pipelines}
        self._plans: dict[Feature, Plan] = {}
        for name, (feature, *_) in self._steps.items():
            try:
                self._plans[feature] = self._plans.get(feature) or feature.plan(frame, kind)
            except Unavailable as reason:
                self.skipped[name] = str(reason)
        self._blocks = {
            feature: [
                self.enter_context(FeatureBlock(plan.group_sizes, folder))
                for _ in range(plan.blocks)
            ]
            for feature, plan in self._plans.items()
        }
        # A report has one map of each kind, so the first recipe that asks for it sets it.
        self._findings: dict[str, _Finding] = {}
        for name, finding in FINDINGS.items():
            if recipe := next((r for r in recipes if name in r.findings), None):
                step, feature = recipe.steps[name], recipe.steps[finding.feature]
                try:
                    finder = finding.finder(step, feature, frame, kind, folder)
                    self._findings[name] = _Finding(step, feature, self.enter_context(finder))
                except Unavailable as reason:
                    self.skipped[name] = str(reason)

    @property
    def has_pipelines(self) -> bool:
        return bool(self._plans)

    def measure(self, scan: KeptScan) -> Measured:
        """The per-scan work. It runs in any thread, and sees one scan and no label."""
        return Measured(
            [scan.of_images(plan.extract, feature) for feature, plan in self._plans.items()],
            [
                scan.of_images(finder.measure, step, feature)
                for step, feature, finder in self._findings.values()
            ],
        )

    def add_features(self, measured: Measured) -> None:
        for blocks, rows in zip(self._blocks.values(), measured.rows, strict=True):
            for block, row in zip(blocks, rows, strict=True):
                block.append(row)

    def describe(self, person: str, label: str, scan: str, measured: Measured) -> None:
        """Count a scan in the group maps."""
        for finding, each in zip(self._findings.values(), measured.descriptions, strict=True):
            finding.finder.add(person, label, scan, each)

    def chains(self) -> dict[str, Chain]:
        sources = {
            feature: Source(self._blocks[feature], p.group_sizes, p.positions_mm, p.key_fraction)
            for feature, p in self._plans.items()
        }
        return {
            name: Chain(sources[feature], tuple(transforms), classifier)
            for name, (feature, *transforms, classifier) in self._steps.items()
            if feature in sources
        }

    def feature_of(self, pipeline: str) -> tuple[Feature, Plan, list[FeatureBlock]]:
        feature = self._steps[pipeline][0]
        return feature, self._plans[feature], self._blocks[feature]

    def findings(
        self, cohort: Cohort, outcomes: Mapping[str, Outcome], seed: int, workers: Workers
    ) -> dict[str, Any]:
        found = {}
        for name, (_, feature, finder) in self._findings.items():
            own = {
                pipeline: outcomes[pipeline]
                for pipeline, steps in self._steps.items()
                if steps[0] == feature and pipeline in outcomes
            }
            try:
                found[name] = finder.findings(cohort, own, seed, workers)
            except Unavailable as reason:
                self.skipped[name] = str(reason)
        return found
