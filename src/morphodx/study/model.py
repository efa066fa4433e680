"""A fitted pipeline that can be saved, handed on and applied. See docs/formats.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from morphodx.cohort import Coding, Cohort
from morphodx.evaluation.outcome import Estimate, Outcome
from morphodx.evaluation.weights import Weights
from morphodx.features.plan import Plan
from morphodx.runtime.arguments import Location, make_cache, make_workers
from morphodx.runtime.cache import Arrays
from morphodx.runtime.checks import checked
from morphodx.runtime.errors import MorphodxError, Unavailable
from morphodx.runtime.output import whole_file
from morphodx.runtime.settings import Step, discover
from morphodx.study.given_scans import Given
from morphodx.study.inputs import Input
from morphodx.study.model_facts import Training, metrics_from, metrics_summary
from morphodx.study.model_fields import field, one_of
from morphodx.study.model_file import NewerFormat, pack, read_bytes, unpack
from morphodx.study.model_layout import check_layout, layout_of
from morphodx.study.norms import Norms
from morphodx.study.predict import score_scans, table_of
from morphodx.study.predict_requests import find_requests

if TYPE_CHECKING:
    from morphodx.study.settings import Settings


class _OtherFeatures(ValueError):
    """The file is sound, but this release would not give it the columns that it was fitted on."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """It holds weights and group summaries: no ID, no path and no person's features."""

    pipeline: str
    feature_name: str
    feature_step: Any
    plan: Plan
    input: Input
    weights: Weights
    confounds: Coding
    predictors: Coding
    norms: Norms
    training: Training
    metrics: dict[str, Estimate]  # cross-validated, in the training cohort
    settings: dict[str, Any]
    versions: dict[str, str]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.training.people)

    @property
    def positive(self) -> str:
        return self.classes[-1]

    @property
    def control(self) -> str:
        return self.training.control

    @property
    def people(self) -> dict[str, int]:
        return self.training.people

    @property
    def class_proportions(self) -> dict[str, float]:
        """The probabilities assume that new scans come in these proportions."""
        return self.training.class_proportions

    @property
    def simulated(self) -> bool:
        return self.training.simulated

    @property
    def columns(self) -> tuple[str, ...]:
        """What the model needs of each person, beside the scan."""
        return tuple(dict.fromkeys(self.confounds.columns + self.predictors.columns))

    def __repr__(self) -> str:
        data = "simulated people" if self.simulated else "people"
        return f"<Model {self.pipeline} for {self.input}, fitted on {data}: {self.people}>"

    @checked
    def predict(
        self,
        scans: Given,
        *,
        age: float | None = None,
        sex: str | None = None,
        participants: Location | None = None,
        qc_overrides: Location | None = None,
        jobs: int | None = None,
        scheduler: Location | None = None,
        cache: Location | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Return a row for each scan; the arguments are those of `morphodx.predict`."""
        workers = make_workers(jobs, progress, scheduler)
        requests = find_requests(
            scans, self.columns, age, sex, participants, qc_overrides, raw=self.input.is_raw
        )
        return table_of(self, score_scans(self, requests, workers, make_cache(cache)))

    @checked
    def save(self, path: Location) -> None:
        with whole_file(Path(path)) as staged:
            staged.write_bytes(self._packed())

    def summary(self) -> dict[str, Any]:
        """Return the document that the file holds beside the arrays."""
        return {
            "pipeline": self.pipeline,
            "training": self.training.summary(),
            "cross_validation": metrics_summary(self.metrics),
            "input": self.input.summary(),
            "feature": {
                "name": self.feature_name,
                "settings": self.feature_step.settings,
                "layout": layout_of(self.plan),
            },
            "confounds": self.confounds.summary(),
            "predictors": self.predictors.summary(),
            "weights": self.weights.summary(),
            "norms": self.norms.summary(),
            "settings": self.settings,
            "versions": self.versions,
        }

    def _packed(self) -> bytes:
        folders = {"weights": self.weights.arrays(), "norms": self.norms.arrays()}
        arrays = {f"{top}/{name}": a for top, each in folders.items() for name, a in each.items()}
        return pack(self.summary(), arrays)


def make_model(
    *,
    pipeline: str,
    feature_name: str,
    feature_step: Any,
    input: Input,
    weights: Weights,
    confounds: Coding,
    predictors: Coding,
    cohort: Cohort,
    outcome: Outcome,
    norms: Norms,
    settings: "Settings",
    versions: Mapping[str, str],
    simulated: bool,
) -> Model:
    """Return the model as its file will give it back, or raise `Unavailable` with the reason."""
    counts = cohort.scans["label"].value_counts()
    scans = {name: int(counts[name]) for name in cohort.classes}
    people = cohort.people_by_class()
    # Not the recipes themselves, which are named for their files.
    steps = next((r.steps for r in settings.recipes if pipeline in r.pipelines), {})
    used = {name: steps.get(name) for name in pipeline.split("+")}
    step_settings = {name: s.settings for name, s in used.items() if isinstance(s, Step)}
    model = Model(
        pipeline,
        feature_name,
        feature_step,
        feature_step.plan(input.frame, input.kind),
        input,
        weights,
        confounds,
        predictors,
        norms,
        Training(cohort.label_column, people, scans, cohort.control, simulated),
        outcome.metrics,
        settings.settings | {"steps": step_settings},
        dict(versions),
    )
    try:
        return _restore(*unpack(model._packed()))
    except ValueError as error:
        raise Unavailable(f"it does not fit the format of a model: {error}") from error


@checked
def load_model(path: Location) -> Model:
    """Open a `model.morphodx`. Nothing in the file is run, so it can come from anyone."""
    try:
        return _restore(*unpack(read_bytes(Path(path))))
    except NewerFormat as error:
        raise MorphodxError(f"Cannot load {path}: {error}. Upgrade morphodx.") from error
    except _OtherFeatures as error:
        raise MorphodxError(
            f"Cannot load {path}: this release cannot reproduce the model's features: {error}. "
            "Use the release that made it, or run the study again."
        ) from error
    except ValueError as error:
        raise MorphodxError(
            f"Cannot load {path}: {error}. Give the model.morphodx that `morphodx run` wrote; "
            "copy it again if need be."
        ) from error


def _restore(document: dict[str, Any], arrays: Arrays) -> Model:
    """All is checked before the template is brought to the grid, which is the first real work."""

    def folder(top: str) -> Arrays:
        return {n.removeprefix(f"{top}/"): a for n, a in arrays.items() if n.startswith(f"{top}/")}

    training = Training.from_summary(field(document, "training", dict))
    input = Input.from_summary(field(document, "input", dict))
    weights = Weights.restore(field(document, "weights", dict), folder("weights"))
    norms = Norms.restore(field(document, "norms", dict), folder("norms"))
    confounds = Coding.from_summary(field(document, "confounds", list))
    predictors = Coding.from_summary(field(document, "predictors", list))
    if weights.classes != len(training.people):
        raise ValueError("its weights are for another number of classes")
    if weights.covariates != confounds.width + predictors.width:
        raise ValueError("its weights are for another number of covariates")
    metrics = metrics_from(field(document, "cross_validation", dict))
    pipeline, settings = field(document, "pipeline", str), field(document, "settings", dict)
    versions = field(document, "versions", dict)
    versions = {name: field(versions, name, str) for name in ("morphodx", *versions)}
    feature = field(document, "feature", dict)
    try:
        step = _step(feature)
        plan = step.plan(input.frame, input.kind)
        check_layout(field(feature, "layout", dict), plan, weights.features)
    except (ValueError, MorphodxError) as error:
        made_by = f"morphodx {versions['morphodx']} made it"
        raise _OtherFeatures(f"{str(error).rstrip('.')} ({made_by})") from error
    return Model(
        pipeline=pipeline,
        feature_name=feature["name"],
        feature_step=step,
        plan=plan,
        input=input,
        weights=weights,
        confounds=confounds,
        predictors=predictors,
        norms=norms,
        training=training,
        metrics=metrics,
        settings=settings,
        versions=versions,
    )


def _step(feature: dict[str, Any]) -> Any:
    """A setting that was added since keeps its default; each is checked by its own rule."""
    step = one_of(feature, "name", discover("morphodx.features.steps"))
    settings = field(feature, "settings", dict)
    for name in settings.keys() - step.settings.keys():
        raise ValueError(f"it has no setting {name!r}")
    return replace(step, **settings)
