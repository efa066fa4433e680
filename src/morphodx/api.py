"""What the commands do, for Python: a study, then its report."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphodx.cohort import Cohort, load_cohort
from morphodx.runtime.cache import Cache
from morphodx.runtime.output import check_output_folder, output_folder
from morphodx.runtime.tables import write_tsv
from morphodx.runtime.workers import Workers, available_cores

if TYPE_CHECKING:
    from morphodx.study.findings import PairFindings
    from morphodx.study.results import Results

# Each function imports its own heavy layers, so that `inspect` starts without Numba or matplotlib.

Location = str | PathLike[str]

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
_STUDY_FILES = (
    *_FINISHED,
    "people.html",
    *(f"{name}.tsv" for name in (*_STUDY_TABLES, "excluded")),
    *(f"maps/{name}.nii.gz" for name in _STUDY_MAPS),
    *(f"figures/{name}.png" for name in _STUDY_FIGURES),
)
_PAIR_IMAGES = ("field", "transform", "warped", "points")
_PAIR_FILES = ("regions.tsv", "registration.png", *(f"{n}.nii.gz" for n in _PAIR_IMAGES))


def inspect(
    data: Location,
    *,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
) -> Cohort:
    """Return who would be analysed, and who is left out and why. No voxel is read."""
    return load_cohort(Path(data), label=label, classes=classes, positive=positive, where=where)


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
    jobs: int | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> "Results":
    """Run a study, and write its report into `out` if that is given.

    The arguments are the options of `morphodx run`; `settings` holds those of `--set`.
    """
    from morphodx.report import write_study
    from morphodx.study.run import run_study
    from morphodx.study.settings import make_settings

    chosen = make_settings(recipes, settings or {}, folds, repeats, seed)
    workers = _workers(jobs, progress)
    cohort = inspect(data, label=label, classes=classes, positive=positive, where=where)
    if out is not None:
        check_output_folder(Path(out), _STUDY_FILES, [Path(data), *map(Path, cohort.scans["scan"])])
    results = run_study(cohort, chosen, workers, Cache() if cache is None else Cache(Path(cache)))
    with (
        tempfile.TemporaryDirectory() as scratch,
        output_folder(Path(scratch if out is None else out), last=_FINISHED) as staging,
    ):
        return replace(results, figures=write_study(results, staging))


def demo(
    out: Location = "morphodx-demo",
    *,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> "Results":
    """Simulate a whole-brain cohort in `out`/simulated-cohort, and `run` it with `options`."""
    from morphodx.cohort.simulate import simulate_cohort

    folder = Path(out) / "simulated-cohort"
    check_output_folder(Path(out), _STUDY_FILES)
    with output_folder(folder, last=["participants.tsv"]) as staging:
        table = simulate_cohort(staging, workers=_workers(jobs, progress))
    return run(folder / table.name, out, jobs=jobs, progress=progress, **options)


def register(
    moving: Location,
    reference: Location,
    out: Location | None = None,
    *,
    threshold_mm: float = 5.0,
    iterations: int | None = None,
) -> "PairFindings":
    """Register two scans, rigidly and then by level-set motion; write into `out` if given."""
    from morphodx.report import pair_figure
    from morphodx.study.pair import pair_images, register_pair
    from morphodx.study.settings import DisplacementSettings

    chosen = DisplacementSettings(threshold_mm=threshold_mm, iterations=iterations)
    if out is not None:
        check_output_folder(Path(out), _PAIR_FILES, [Path(moving), Path(reference)])
    found = register_pair(Path(moving), Path(reference), chosen.threshold_mm, chosen.iterations)
    if out is not None:
        with output_folder(Path(out), last=["regions.tsv"]) as staging:
            for name, image in pair_images(found).items():
                image.to_filename(staging / f"{name}.nii.gz")
            pair_figure(found).savefig(staging / "registration.png")
            write_tsv(found.regions, staging / "regions.tsv")
    return found


def _workers(jobs: int | None, progress: bool) -> Workers:
    return Workers(available_cores() if jobs is None else jobs, progress)
