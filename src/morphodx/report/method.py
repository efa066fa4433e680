"""What a study really ran: its steps, their names in words, and their settings."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from morphodx.evaluation.auto_candidates import CANDIDATES
from morphodx.features.frame import Frame
from morphodx.features.images import Kind
from morphodx.features.plan import Feature
from morphodx.features.steps.grey import TEMPORAL_MM, Grey
from morphodx.report.words import counted, is_baseline, millimetres, percent, setting
from morphodx.runtime.settings import Step
from morphodx.study.catalogue import AUTO, steps_of_finding, steps_of_pipeline
from morphodx.study.grey_findings import VoxelTest
from morphodx.study.patterns import Pattern, Patterns
from morphodx.study.recipes import Recipe
from morphodx.study.results import Results
from morphodx.study.settings import Settings

# A step that is not listed goes by its own name.
_TITLES = {
    "anatomy": "tissue, shape and regional volumes",
    "displacement": "the level-set displacement field from the template, slice by slice",
    "displacement-3d": "the level-set displacement field in 3D",
    "stress": "the elastic stress of the displacement field",
    "grey": "smoothed grey matter",
    "jacobian-trace": "the trace of the warp's Jacobian matrix",
    "anisotropy": "the warp's geodesic anisotropy",
    "t1": "T1 intensities",
    "texture": "grey-level co-occurrence texture",
    "pca": "PCA",
    "kpca": "RBF kernel PCA",
    "kpca-poly": "polynomial kernel PCA",
    "kpca-sigmoid": "sigmoid kernel PCA",
    "standardise": "standardisation",
    "eigenbrain": "eigenbrains",
    "svd": "SVD",
    "undersample": "undersampling",
    "welch": "Welch's t",
    "pearson": "Pearson correlation",
    "bhattacharyya": "Bhattacharyya distance",
    "info-gain": "information gain",
    "clusters": "clusters of adjacent voxels",
    "svm": "linear SVM",
    "svm-rbf": "RBF SVM",
    "svm-poly": "polynomial SVM",
    "svm-sigmoid": "sigmoid SVM",
    "svm-tree": "a tree of kernel SVMs",
    "ls-svm": "least-squares SVM",
    "adaboost": "AdaBoost",
    "gepsvm": "GEPSVM",
    "gepsvm-rbf": "RBF GEPSVM",
    "tsvm": "twin SVM",
    "tsvm-rbf": "RBF twin SVM",
    "ls-tsvm": "least-squares twin SVM",
    "ls-tsvm-rbf": "least-squares RBF twin SVM",
    "bayes": "naive Bayes",
    "vfi": "voting feature intervals",
}


def title(step: str) -> str:
    return _TITLES.get(step, step)


def ran(results: Results, recipe: Recipe) -> list[str]:
    return [name for name in recipe.pipelines if name in results.outcomes]


def steps_by_stage(pipelines: Iterable[str]) -> tuple[list[str], ...]:
    """Return the features, the transforms and the classifiers of all but auto and the baselines."""
    chains = [name.split("+") for name in pipelines if name != AUTO and not is_baseline(name)]
    return tuple(
        list(dict.fromkeys(step for chain in chains for step in chain[stage]))
        for stage in (slice(1), slice(1, -1), slice(-1, None))
    )


def titles_by_stage(results: Results) -> tuple[list[str], ...]:
    return tuple([*map(title, steps)] for steps in steps_by_stage(results.outcomes))


def own_estimators(recipe: Recipe) -> dict[str, Any]:
    """Return the user's scikit-learn classifiers."""
    return {name: step for name, step in recipe.steps.items() if not isinstance(step, Step)}


def changed_settings(results: Results, recipe: Recipe) -> list[str]:
    """Return the settings that differ from their step's defaults, of the steps that ran."""
    defaults: dict[str, Any] = {}
    for name in ran(results, recipe):
        defaults |= steps_of_pipeline(name, own_estimators(recipe))
    for name, found in (("points", results.displacement), ("voxel-test", results.grey_matter)):
        if found and steps_behind(results, name) is recipe.steps:
            defaults |= steps_of_finding(name)
    return [
        f"{name}.{key} = {setting(value)}"
        for name, default in defaults.items()
        if isinstance(default, Step)
        for key, value in recipe.steps[name].settings.items()
        if value != default.settings[key] and key != "covariates"  # those are named in words
    ]


def auto_measures(results: Results) -> tuple[str, ...]:
    """Return the candidates that these scans could give."""
    return _candidates(steps_behind(results, AUTO)["anatomy"], results.frame, results.kind)


@lru_cache(maxsize=1)
def _candidates(anatomy: Feature, frame: Frame, kind: Kind) -> tuple[str, ...]:
    sizes = anatomy.plan(frame, kind).group_sizes
    return tuple(name for name, size in zip(CANDIDATES, sizes, strict=True) if size)


def has_inner_folds(results: Results) -> bool:
    """Neither auto nor a user's estimator has them."""
    own = {name for recipe in results.settings.recipes for name in own_estimators(recipe)}
    return not own.issuperset(steps_by_stage(results.outcomes)[2])


def is_calibrated(results: Results) -> bool:
    return results.outcomes[results.headline].probabilities is not None


def shown_patterns(patterns: Patterns) -> list[Pattern]:
    """Return the patients' patterns of tissue and size, and the first of each other class."""
    first = patterns.maps[0]
    return [
        each
        for each in patterns.maps
        if each.measure == first.measure
        or (each.patient == first.patient and each.measure in ("fluid", "log Jacobian"))
    ]


def chooses_slices(results: Results) -> bool:
    return any("slice" in outcome.choices for outcome in results.outcomes.values())


def steps_behind(results: Results, name: str) -> dict[str, Any]:
    """Return the steps of the recipe that gave a pipeline or a finding."""
    recipes = results.settings.recipes
    return next(each.steps for each in recipes if name in (*each.pipelines, *each.findings))


def design(settings: Settings) -> str:
    if settings.holdout is None:
        return f"{settings.repeats} × {settings.folds}-fold"
    return f"{counted(settings.repeats, 'split')} with {percent(settings.holdout)} held out"


def smoothing(results: Results, fwhm_mm: float) -> str:
    if results.qc["notes"].astype(str).str.contains("smoothed already").any():
        return "as smoothed by its maker"
    return f"{millimetres(fwhm_mm)} FWHM"


def significance(step: VoxelTest) -> str:
    measure = {
        "fdr": "a false discovery rate",
        "fwe": "a family-wise p",
        "none": "an uncorrected p",
    }
    extent = f", in a cluster of at least {step.min_cluster_mm3:,g} mm³" * (
        step.min_cluster_mm3 > 0
    )
    return f"{measure[step.correction]} of at most {step.alpha:g}{extent}"


def chosen_heights_mm(grey: Grey, frame: Frame) -> tuple[float, float] | None:
    """Return the band of axial slices that the classifiers read, or None if they read all."""
    if grey.lattice(frame).mask.sum() == replace(grey, slices="all").lattice(frame).mask.sum():
        return None
    # The band is level in MNI space, and may tilt a little in the frame's.
    x, y, _ = frame.grid.to_mm((np.array(frame.grid.shape) - 1) / 2)
    row = frame.space.mm_to_mni_mm[2]
    low, high = (np.array(TEMPORAL_MM) - row @ [x, y, 0, 1]) / row[2]
    return low, high


def grey_extent(grey: Grey, frame: Frame) -> str:
    if chosen_heights_mm(grey, frame) is None:
        return "the whole field of view"
    low, high = map(millimetres, TEMPORAL_MM)
    return f"MNI z = {low} to {high}, the span of 20 axial slices of 1.5 mm"
