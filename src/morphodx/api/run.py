"""A study, then its report."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from morphodx.api.arguments import Location, make_cache, make_workers
from morphodx.api.inspect import inspect
from morphodx.runtime.output import check_output_folder, output_folder

if TYPE_CHECKING:
    from morphodx.study.results import Results

_FINISHED = ("report.html", "results.json")
_STUDY_TABLES = ("predictions", "regions", "regions_tested", "metrics", "demographics", "qc")
_STUDY_MAPS = (
    *("mean_t1_controls", "mean_t1_patients", "volume_change_percent"),
    *("share_past_threshold_controls", "share_past_threshold_patients"),
)
_STUDY_FIGURES = (
    *("scores", "roc", "confusion", "region_maps", "preparation", "mean_brains", "key_slices"),
    *("registration_steps", "key_slice_fields"),
)
STUDY_FILES = (
    *_FINISHED,
    "people.html",
    *(f"{name}.tsv" for name in (*_STUDY_TABLES, "excluded", "volumes")),
    *(f"maps/{name}.nii.gz" for name in _STUDY_MAPS),
    *(f"figures/{name}.png" for name in _STUDY_FIGURES),
)


def run(
    data: Location,
    out: Location | None = None,
    *,
    recipes: str | Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
    folds: int = 10,
    repeats: int = 50,
    seed: int = 0,
    qc_overrides: Location | None = None,
    jobs: int | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Run a study, and write its report into `out` if that is given.

    The arguments are the options of `morphodx run`; `settings` holds those of `--set`.
    """
    from morphodx.cohort.overrides import read_overrides
    from morphodx.report import write_study
    from morphodx.study.run import run_study
    from morphodx.study.settings import make_settings

    chosen = make_settings(recipes, settings or {}, folds, repeats, seed)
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
