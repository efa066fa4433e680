"""Everything that a study found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.cohort import Cohort, demographics
from morphodx.evaluation import Estimate, Outcome
from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.image.files import to_nifti
from morphodx.image.volume import Floats32, Volume
from morphodx.runtime.errors import unknown_name
from morphodx.study.baselines import differences
from morphodx.study.evidence import Evidence
from morphodx.study.external import External
from morphodx.study.findings import DisplacementFindings
from morphodx.study.grey_findings import GreyMatterFindings
from morphodx.study.model import Model
from morphodx.study.patterns import Patterns
from morphodx.study.samples import samples_of
from morphodx.study.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1

_REGION_COLUMNS = (
    *("source", "region", "side", "gyrus", "brodmann", "region_voxels", "voxels"),
    *("volume_change_percent", "direction", "significant"),
)


@dataclass(frozen=True, eq=False)
class Results:
    cohort: Cohort  # the scans analysed, in the order of each outcome's columns
    simulated: bool
    settings: Settings
    kind: Kind
    frame: Frame
    headline: str  # fixed before any score is seen
    outcomes: dict[str, Outcome]
    gains: dict[str, dict[str, Estimate]]  # baseline: metric: the headline's score minus its own
    comparisons: dict[tuple[str, str], dict[str, Estimate]]  # the first pipeline minus the second
    evidence: Evidence
    test: External | None
    model: Model | None  # the headline, fitted on everyone
    no_model: str | None  # why the headline cannot be stored
    patterns: Patterns | None
    no_patterns: str | None  # why the headline has none
    notes: dict[str, str]  # baseline: what it was given, or why it is absent from `outcomes`
    skipped: dict[str, str]  # pipeline or finding: why these scans cannot give it
    cautions: list[str]  # sentences that belong beside the answer
    displacement: DisplacementFindings | None
    grey_matter: GreyMatterFindings | None
    mean_steps: dict[str, Floats32]  # the scans' mean at each step of their preparation
    qc: pd.DataFrame  # every scan read: participant_id, scan, qc, reason, template_fit
    volumes: pd.DataFrame | None  # of raw heads: the same rows, with no numbers for a failed scan
    # By scan, brain only: `qc_picture` of a raw head, else the middle candidate slice.
    pictures: Mapping[str, NDArray[np.uint8]]
    versions: dict[str, str]
    timings_s: dict[str, float]
    figures: dict[str, "Figure"] = field(default_factory=dict)

    def __repr__(self) -> str:
        people = "simulated people" if self.simulated else "people"
        classes = self.cohort.people_by_class()
        return f"Results for {people}: {classes}. Headline: {self.headline}\n{self.score_table()}"

    def score_table(self) -> str:
        """Return each pipeline's balanced accuracy and AUC, with 95% intervals, as text."""
        width = max(map(len, self.outcomes))
        lines = [f"{'':{width}}  {'balanced accuracy':21}  AUC"]
        for name, outcome in self.outcomes.items():
            scores = (outcome.metrics[metric] for metric in ("balanced_accuracy", "auc"))
            cells = [f"{s.mean:.3f} ({s.ci95[0]:.3f}-{s.ci95[1]:.3f})" for s in scores]
            lines.append(f"{name:{width}}  {cells[0]:21}  {cells[1]}")
        return "\n".join(lines)

    def compare(self, pipeline: str, minus: str) -> pd.DataFrame:
        """Return the paired difference of two pipelines, with a row for each metric."""
        for name in (pipeline, minus):
            if name not in self.outcomes:
                raise unknown_name("pipeline", name, self.outcomes)
        samples, seed = samples_of(self.cohort, self.settings), self.settings.seed
        found = differences(self.outcomes[pipeline], self.outcomes[minus], samples, seed)
        rows = {metric: (each.mean, each.sd, *each.ci95) for metric, each in found.items()}
        return pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "low", "high"])

    @property
    def splits(self) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Each fold's training and test rows of `cohort.scans`, as scikit-learn's `cv` takes."""
        return [
            (np.flatnonzero(repeat != fold), np.flatnonzero(repeat == fold))
            for repeat in self.outcomes[self.headline].fold
            for fold in range(repeat.max() + 1)
        ]

    @property
    def from_raw_heads(self) -> bool:
        return self.kind is Kind.RAW

    @cached_property
    def demographics(self) -> pd.DataFrame:
        return demographics(self.cohort)

    @property
    def cohort_tests(self) -> pd.DataFrame:
        return self.evidence.cohort_tests

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each pipeline and metric."""
        rows = [
            (pipeline, metric, estimate.mean, estimate.sd, *estimate.ci95)
            for pipeline, outcome in self.outcomes.items()
            for metric, estimate in outcome.metrics.items()
        ]
        return pd.DataFrame(rows, columns=["pipeline", "metric", "mean", "sd", "low", "high"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each pipeline, repeat and tested scan."""
        return _predictions(self.cohort, self.outcomes)

    @cached_property
    def test_predictions(self) -> pd.DataFrame | None:
        """A row for each pipeline and scan of the test cohort."""
        if not self.test:
            return None
        return _predictions(self.test.cohort, self.test.outcomes).drop(columns=["repeat", "fold"])

    @property
    def tested_regions(self) -> pd.DataFrame:
        """The regions of each method that ran. A column that only the other has is empty."""
        found = {"displacement": self.displacement, "grey_matter": self.grey_matter}
        tables = [each.regions.assign(source=name) for name, each in found.items() if each]
        columns = dict.fromkeys([*_REGION_COLUMNS, *(name for table in tables for name in table)])
        filled = [table for table in tables if len(table)]
        table = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()
        return table.reindex(columns=list(columns)).astype({"significant": bool})

    @property
    def regions(self) -> pd.DataFrame:
        """The regions in which the groups differ."""
        tested = self.tested_regions
        return tested[tested["significant"]].drop(columns="significant").reset_index(drop=True)

    @property
    def clusters(self) -> pd.DataFrame | None:
        return self.grey_matter.clusters if self.grey_matter else None

    @cached_property
    def maps(self) -> dict[str, nib.Nifti1Image]:
        """Group maps. Their names hold no class name, which is the user's text."""
        arrays = self.grey_matter.images() if self.grey_matter else {}
        if found := self.displacement:
            control, patient = self.cohort.control, self.cohort.patient
            arrays |= {
                "mean_t1_controls": found.mean_t1[control],
                "mean_t1_patients": found.mean_t1[patient],
                "share_past_threshold_controls": found.share_past[control],
                "share_past_threshold_patients": found.share_past[patient],
                "volume_change_percent": found.volume_change_percent,
            }
        volumes = {name: Volume(data, self.frame.grid) for name, data in arrays.items()}
        volumes |= self.patterns.images() if self.patterns else {}
        return {name: to_nifti(volume) for name, volume in volumes.items()}

    def summary(self) -> dict[str, Any]:
        """Return the content of results.json, which names no one."""
        return {
            "format": FORMAT_VERSION,
            "simulated": self.simulated,
            "headline": self.headline,
            **_scored(self),
            "comparisons": [
                {"pipeline": a, "minus": b, **_plain(difference)}
                for (a, b), difference in self.comparisons.items()
            ],
            "evidence": self.evidence.summary(),
            "test": self.test and _scored(self.test),
            "patterns": self.patterns and self.patterns.summary(),
            "no_model": self.no_model,
            "skipped": self.skipped,
            "cautions": self.cautions,
            "input": self.kind.value,
            "space": self.frame.space.name,
            "slices": _slices_of(self.displacement) if self.displacement else None,
            "seed": self.settings.seed,
            "settings": self.settings.summary(),
            "versions": self.versions,
            "timings": self.timings_s,
        }


def _predictions(cohort: Cohort, outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    tables = [_predictions_of(cohort, name, outcome) for name, outcome in outcomes.items()]
    return pd.concat(tables, ignore_index=True)


def _predictions_of(cohort: Cohort, pipeline: str, outcome: Outcome) -> pd.DataFrame:
    scans, classes = cohort.scans, np.array(cohort.classes, dtype=object)
    repeats = len(outcome.fold)
    columns = {
        "pipeline": pipeline,
        "repeat": np.repeat(np.arange(1, repeats + 1), len(scans)),
        "fold": outcome.fold.ravel() + 1,
        "participant_id": np.tile(scans["participant_id"].to_numpy(), repeats),
        "scan": np.tile(scans["scan"].to_numpy(), repeats),
        "true": np.tile(scans["label"].to_numpy(), repeats),
        "predicted": classes[outcome.predicted.ravel()],
        "score": outcome.scores[..., -1].ravel(),
    }
    if len(classes) > 2:
        columns |= {f"score_{c}": outcome.scores[..., i].ravel() for i, c in enumerate(classes)}
    if (probabilities := outcome.probabilities) is not None:
        columns |= {f"p_{c}": probabilities[..., i].ravel() for i, c in enumerate(classes)}
    return pd.DataFrame(columns)[outcome.fold.ravel() >= 0]


def _scored(found: Results | External) -> dict[str, Any]:
    return {
        "cohort": found.cohort.summary() | {"scans_left_out": len(found.cohort.excluded)},
        "pipelines": {name: _scores_of(outcome) for name, outcome in found.outcomes.items()},
        "headline_minus": {name: _plain(gain) for name, gain in found.gains.items()},
        "notes": found.notes,
    }


def _plain(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {metric: asdict(estimate) for metric, estimate in estimates.items()}


def _scores_of(outcome: Outcome) -> dict[str, Any]:
    by_class = {name: _plain(estimates) for name, estimates in outcome.by_class.items()}
    pairs = {" vs ".join(pair): _plain(estimates) for pair, estimates in outcome.by_pair.items()}
    return _plain(outcome.metrics) | ({"classes": by_class, "pairs": pairs} if by_class else {})


def _slices_of(found: DisplacementFindings) -> dict[str, Any]:
    return {
        "plane": found.slices.plane,
        "positions_mm": found.slices.positions_mm.round(2).tolist(),
        "share_of_folds": found.chosen_share.tolist(),
    }
