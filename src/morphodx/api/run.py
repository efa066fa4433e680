"""A study, then its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphodx.runtime.arguments import Location, make_cache, make_workers
from morphodx.runtime.checks import checked
from morphodx.runtime.defaults import FOLDS, REPEATS, WINDOW_DAYS
from morphodx.runtime.output import check_output_folder, output_folder
from morphodx.runtime.settings import words_of

if TYPE_CHECKING:
    from morphodx.study.recipe_files import RecipeSource
    from morphodx.study.results import Results

_FINISHED = ("report.html", "results.json")


@checked
def run(
    data: Location,
    out: Location | None = None,
    *,
    recipes: "RecipeSource | Sequence[RecipeSource]" = (),
    settings: Mapping[str, object] | None = None,
    estimators: Mapping[str, Any] | None = None,
    participants: Location | None = None,
    visits: str | None = None,
    window_days: float = WINDOW_DAYS,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
    folds: int = FOLDS,
    repeats: int = REPEATS,
    holdout: float | None = None,
    seed: int = 0,
    adjust: str | Sequence[str] = (),
    predictors: str | Sequence[str] = (),
    permutations: int = 0,
    test: Location | None = None,
    qc_overrides: Location | None = None,
    atlas: Location | None = None,
    jobs: int | None = None,
    scheduler: Location | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Run a study, and write its report into `out` if that is given.

    The arguments are the options of `morphodx run`; `settings` holds those of `--set`.
    `estimators` names your own scikit-learn classifiers, which are scored on the same folds.
    """
    from morphodx.atlas.daemon import read_daemon
    from morphodx.cohort import load_cohort
    from morphodx.cohort.overrides import read_overrides
    from morphodx.report import STUDY_FILES, draw_figures, write_study
    from morphodx.study.daemon_labels import label_study
    from morphodx.study.recipes import load_recipes
    from morphodx.study.run import run_study
    from morphodx.study.settings import Settings
    from morphodx.study.survey import are_raw

    chosen = Settings(
        load_recipes(recipes, settings, estimators),
        folds=folds,
        repeats=repeats,
        holdout=holdout,
        seed=seed,
        adjust=tuple(words_of(adjust)),
        predictors=tuple(words_of(predictors)),
        permutations=permutations,
    )
    daemon = None if atlas is None else read_daemon(Path(atlas))
    workers = make_workers(jobs, progress, scheduler)
    load = partial(
        load_cohort,
        visits=visits,
        window_days=window_days,
        label=label,
        classes=classes,
        where=where,
    )
    cohort = load(data, participants=participants, positive=positive, columns=chosen.columns)
    second = None
    if test is not None:
        # A download can hold both raw and aligned images, and the test needs the cohort's kind.
        first = cohort.scans["scan"].tolist()
        raw = Path(test).is_dir() and are_raw(first, workers, make_cache(cache))
        second = load(test, columns=chosen.adjust + chosen.predictors, raw=raw)
    cohorts = [cohort, second] if second else [cohort]
    scans = [scan for each in cohorts for scan in each.scans["scan"]]
    overrides = {}
    if qc_overrides is not None:
        left_out = [row.scan for each in cohorts for row in each.excluded if row.scan]
        overrides = read_overrides(Path(qc_overrides), [*scans, *left_out])
    if out is not None:
        inputs = [data, participants, test, qc_overrides, *scans]
        check_output_folder(Path(out), STUDY_FILES, [Path(path) for path in inputs if path])
    results = run_study(cohort, chosen, workers, make_cache(cache), overrides, second)
    if daemon:
        results = label_study(results, daemon)
    if out is None:
        return replace(results, figures=dict(draw_figures(results)))
    with output_folder(Path(out), last=_FINISHED) as staging:
        return replace(results, figures=write_study(results, staging, workers.jobs))
