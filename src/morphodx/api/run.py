"""A study, then its report."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphodx.api.arguments import Location, make_cache, make_workers
from morphodx.api.inspect import inspect
from morphodx.runtime.output import check_output_folder, output_folder

if TYPE_CHECKING:
    from morphodx.study.recipe_files import RecipeSource
    from morphodx.study.results import Results

_FINISHED = ("report.html", "results.json")


def run(
    data: Location,
    out: Location | None = None,
    *,
    recipes: "RecipeSource | Sequence[RecipeSource]" = (),
    settings: Mapping[str, object] | None = None,
    estimators: Mapping[str, Any] | None = None,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
    folds: int = 10,
    repeats: int = 50,
    holdout: float | None = None,
    seed: int = 0,
    qc_overrides: Location | None = None,
    jobs: int | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Run a study, and write its report into `out` if that is given.

    The arguments are the options of `morphodx run`; `settings` holds those of `--set`.
    `estimators` names your own scikit-learn classifiers, which are scored on the same folds.
    """
    from morphodx.cohort.overrides import read_overrides
    from morphodx.report import STUDY_FILES, write_study
    from morphodx.study.recipes import load_recipes
    from morphodx.study.run import run_study
    from morphodx.study.settings import Settings

    chosen = Settings(load_recipes(recipes, settings, estimators), folds, repeats, holdout, seed)
    workers = make_workers(jobs, progress)
    cohort = inspect(data, label=label, classes=classes, positive=positive, where=where)
    overrides = {}
    if qc_overrides is not None:
        left_out = [row.scan for row in cohort.excluded if row.scan]
        overrides = read_overrides(Path(qc_overrides), [*cohort.scans["scan"], *left_out])
    if out is not None:
        inputs = [data, qc_overrides, *cohort.scans["scan"]]
        check_output_folder(Path(out), STUDY_FILES, [Path(path) for path in inputs if path])
    results = run_study(cohort, chosen, workers, make_cache(cache), overrides)
    with (
        tempfile.TemporaryDirectory() as scratch,
        output_folder(Path(scratch if out is None else out), last=_FINISHED) as staging,
    ):
        return replace(results, figures=write_study(results, staging))
