"""Score new scans with a model: each alone, by the code that served the training scans."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.image.volume import Floats
from morphodx.preprocess.quality import Verdict
from morphodx.runtime.cache import Cache
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.memory import RAW_HEAD_BYTES
from morphodx.runtime.workers import Workers
from morphodx.study.inputs import refuse_foreign
from morphodx.study.new_scans import NewScans
from morphodx.study.norms_comparison import Comparison
from morphodx.study.predict_requests import Request

if TYPE_CHECKING:
    from morphodx.study.model import Model


@dataclass(frozen=True, eq=False)
class Scored:
    """One scan's result. If its verdict is `fail`, it has nothing from `predicted` on but notes."""

    scan: str
    participant_id: str | None
    verdict: Verdict
    picture: NDArray[np.uint8] | None  # never with a face
    age: float | None
    sex: str | None
    predicted: str | None = None
    probabilities: dict[str, float] | None = None  # by class
    score: float | None = None  # higher is more like the positive class
    comparison: Comparison | None = None
    notes: str | None = None
    scores: dict[str, float] = field(default_factory=dict)  # by class
    is_foreign: bool = False  # another kind of input than the model's


def score_scans(
    model: "Model", requests: Sequence[Request], workers: Workers, cache: Cache
) -> Iterator[Scored]:
    """Yield a result for each request. If none is of the model's kind, end with an error."""
    # Before any scan is read.
    covariates = [_covariates(model, request) for request in requests]
    if all(isinstance(each, str) for each in covariates):
        raise MorphodxError(f"The model cannot score {requests[0].source.path}: {covariates[0]}.")
    score = partial(_score, model, model.input.new_scans(cache))
    refusals, any_is_alike = {}, False
    tasks = list(zip(requests, covariates, strict=True))
    for scored in workers.map(score, tasks, title="Scoring scans", task_bytes=RAW_HEAD_BYTES):
        if scored.is_foreign:
            refusals[scored.scan] = str(scored.verdict.reason)
        any_is_alike |= scored.picture is not None
        yield scored
    if not any_is_alike:
        refuse_foreign(refusals)


def table_of(model: "Model", results: Iterable[Scored]) -> pd.DataFrame:
    """Return predictions.tsv, but for its column of pages."""
    table = pd.DataFrame([_row(model.classes, scored) for scored in results])
    table.attrs = {"class_proportions": model.class_proportions, "simulated": model.simulated}
    return table.astype({"age": float, "score": float, "unlike_training": "boolean"})


def _row(classes: Sequence[str], scored: Scored) -> dict[str, Any]:
    probabilities, comparison = scored.probabilities or {}, scored.comparison
    by_class = {f"score_{name}": scored.scores.get(name, np.nan) for name in classes}
    return {
        "scan": scored.scan,
        "predicted": scored.predicted,
        **{f"p_{name}": probabilities.get(name, np.nan) for name in classes},
        "qc": scored.verdict.qc,
        "reason": scored.verdict.reason,
        "score": scored.score,
        **(by_class if len(classes) > 2 else {}),
        "unlike_training": comparison.unlike_training if comparison else None,
        "participant_id": scored.participant_id,
        "age": scored.age,
        "sex": scored.sex,
        "notes": scored.notes,
    }


def _covariates(model: "Model", request: Request) -> Floats | str:
    """Return the person's confounds and predictors, or why they cannot be had."""
    if missing := [name for name in model.columns if name not in request.facts]:
        return f"the model needs the person's {' and '.join(missing)}, and none is given"
    row = pd.DataFrame([request.facts]) if model.columns else pd.DataFrame(index=[0])
    try:
        return np.hstack([model.confounds.encode(row), model.predictors.encode(row)])
    except MorphodxError as error:
        reason = str(error).rstrip(".")
        return reason[0].lower() + reason[1:]


def _score(model: "Model", scans: NewScans, task: tuple[Request, Floats | str]) -> Scored:
    (request, covariates), classes = task, model.classes
    prepared, facts = scans.of_source(request.source), request.facts
    verdict = prepared.verdict.overruled(request.decision, has_result=prepared.images is not None)
    scored = Scored(
        request.source.path,
        facts.get("participant_id"),
        verdict,
        prepared.outline().picture,
        facts.get("age"),
        facts.get("sex"),
        notes=". ".join(filter(None, (prepared.notes, request.note))) or None,
        is_foreign=prepared.is_foreign,
    )
    if verdict.qc == "fail" or prepared.images is None:
        return scored
    try:
        if isinstance(covariates, str):
            raise ScanError(covariates)
        features = model.plan.extract(prepared.images).astype(np.float32).reshape(1, -1)
        with np.errstate(all="ignore"):
            prediction = model.weights.predict(features, covariates)
        scores, probabilities = prediction.scores[0], prediction.probabilities
        if probabilities is None or not np.isfinite([scores, probabilities[0]]).all():
            raise ScanError("its features give no finite score")
    except ScanError as error:
        return replace(scored, verdict=replace(verdict, qc="fail", reason=str(error)))
    comparison = model.norms.compare(prepared, scored.age, scored.sex)
    return replace(
        scored,
        verdict=_for_age(verdict, scored.age, comparison.training_ages),
        predicted=classes[int(scores.argmax())],
        probabilities=dict(zip(classes, probabilities[0].tolist(), strict=True)),
        score=float(scores[-1]),
        scores=dict(zip(classes, scores.tolist(), strict=True)),
        comparison=comparison,
    )


def _for_age(verdict: Verdict, age: float | None, trained: tuple[float, float] | None) -> Verdict:
    """A mistyped age must show in the table too, and not only on the page."""
    if age is None or trained is None or trained[0] <= age <= trained[1]:
        return verdict
    doubt = f"the age {age:g} is outside the training ages, {trained[0]:g} to {trained[1]:g}"
    return replace(verdict, qc="warn", reason="; ".join(filter(None, (verdict.reason, doubt))))
