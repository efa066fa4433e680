"""The steps that a recipe can name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from morphodx.evaluation.auto import Auto
from morphodx.runtime.errors import MorphodxError, unknown_name
from morphodx.runtime.settings import discover
from morphodx.study.grey_findings import VoxelTest
from morphodx.study.grey_matter import GreyMatterFinder
from morphodx.study.points import Points, PointsFinder

AUTO = "auto"

_FEATURES = "morphodx.features.steps"
_TRANSFORMS = "morphodx.evaluation.transforms"
_CLASSIFIERS = "morphodx.evaluation.classifiers"


@dataclass(frozen=True)
class Finding:
    """A description of the groups: its step, the feature that it maps, and what computes it."""

    step: Any
    feature: str
    finder: Any


FINDINGS = {
    "points": Finding(Points(), "displacement", PointsFinder),
    "voxel-test": Finding(VoxelTest(), "grey", GreyMatterFinder),
}


def step_names(pipeline: str) -> list[str]:
    """Return a pipeline's feature, transforms and classifier."""
    return ["anatomy", AUTO] if pipeline == AUTO else pipeline.split("+")


def steps_of_pipeline(pipeline: str, estimators: Mapping[str, Any]) -> dict[str, Any]:
    """Return the steps of a name such as `grey+kpca+svm-rbf`, with their default settings."""
    feature, *rest = step_names(pipeline)
    if not rest:
        raise MorphodxError(
            f"A pipeline is a feature, any transforms and a classifier, as in grey+pca+svm; "
            f"got {pipeline!r}."
        )
    *transforms, classifier = rest
    classifiers = {**discover(_CLASSIFIERS), **estimators}
    places = [
        ("feature", feature, discover(_FEATURES)),
        *(("transform", name, discover(_TRANSFORMS)) for name in transforms),
        ("classifier", classifier, {AUTO: Auto()} if pipeline == AUTO else classifiers),
    ]
    for kind, name, known in places:
        if name not in known:
            raise unknown_name(kind, name, sorted(known))
    return {name: known[name] for _, name, known in places}


def steps_of_finding(name: str) -> dict[str, Any]:
    if name not in FINDINGS:
        raise unknown_name("finding", name, FINDINGS)
    feature = FINDINGS[name].feature
    return {name: FINDINGS[name].step, feature: discover(_FEATURES)[feature]}


def check_estimators(estimators: Mapping[str, Any]) -> None:
    taken = {AUTO, *FINDINGS, *discover(_FEATURES), *discover(_TRANSFORMS), *discover(_CLASSIFIERS)}
    for name, estimator in estimators.items():
        if not isinstance(name, str) or not name or "+" in name or name in taken:
            raise MorphodxError(f"Give the estimator {name!r} a new name, without a '+'.")
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise MorphodxError(
                f"The estimator {name!r} must be a scikit-learn classifier, such as SVC(); "
                f"got {estimator!r}."
            )
