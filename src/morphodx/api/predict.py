"""A model's scores for new scans, with a page for each."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from morphodx.runtime.arguments import Location, make_cache, make_workers
from morphodx.runtime.checks import checked
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.output import check_output_folder, check_writable, output_folder
from morphodx.study.given_scans import Given, paths_of
from morphodx.study.predict_start import analyse_ahead

if TYPE_CHECKING:
    import pandas as pd

    from morphodx.study.model import Model
    from morphodx.study.predict import Scored

_TABLE, _PAGES = "predictions.tsv", "pages"


@checked
def predict(
    model: "Model | Location",
    scans: Given,
    out: Location,
    *,
    age: float | None = None,
    sex: str | None = None,
    participants: Location | None = None,
    qc_overrides: Location | None = None,
    jobs: int | None = None,
    scheduler: Location | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Write predictions.tsv and a page for each scan into `out`, and return that table.

    `scans` are image files, DICOM folders, folders of scans, or tables with a `scan` column. `age`
    and `sex` hold for all of them; `participants` is a table with a row for each person. A scan
    that fails raises nothing: its row says why.
    """
    paths, folder = paths_of(scans), Path(out)
    workers, store = make_workers(jobs, progress, scheduler), make_cache(cache)
    check_writable(folder)
    with ThreadPoolExecutor(1) as spare:
        has_spare_core = workers.jobs > 1 and len(paths) == 1 and scheduler is None
        if has_spare_core and isinstance(model, str):
            # While the libraries and the model load. A failure here shows again when it counts.
            spare.submit(analyse_ahead, Path(model), paths[0], store)
        from morphodx.report.scan_page import write_scan_page
        from morphodx.runtime.tables import write_tsv
        from morphodx.study.model import Model, load_model
        from morphodx.study.predict import score_scans, table_of
        from morphodx.study.predict_requests import find_requests

        loaded = model if isinstance(model, Model) else load_model(model)
        requests = find_requests(
            paths, loaded.columns, age, sex, participants, qc_overrides, raw=loaded.input.is_raw
        )
    pages = [f"{_PAGES}/{request.source.name}.html" for request in requests]
    inputs = [Path(path) for path in (*paths, participants, qc_overrides) if path is not None]
    check_output_folder(folder, [_TABLE, *pages], inputs)
    _refuse_losing_scores(folder, [request.source.path for request in requests])

    def with_pages(staging: Path) -> Iterator["Scored"]:
        (staging / _PAGES).mkdir()
        for scored, page in zip(score_scans(loaded, requests, workers, store), pages, strict=True):
            write_scan_page(staging / page, loaded, scored)
            yield scored

    with output_folder(folder, last=[_TABLE]) as staging:
        table = table_of(loaded, with_pages(staging)).assign(page=pages)
        write_tsv(table, staging / _TABLE)
    return table


def _refuse_losing_scores(folder: Path, scans: list[str]) -> None:
    """Scoring next week's scan into the same folder must not delete this week's."""
    if not (folder / _TABLE).exists():
        return
    import pandas as pd

    rows = pd.read_csv(
        folder / _TABLE, sep="\t", usecols=["scan", "qc"], dtype=str, na_filter=False
    )
    again = {Path(scan).resolve() for scan in scans}
    for scan in rows["scan"][rows["qc"] != "fail"]:
        # The apostrophe keeps a spreadsheet from taking the path for a formula.
        if again.isdisjoint(Path(each).resolve() for each in (scan, scan.removeprefix("'"))):
            raise MorphodxError(
                f"{folder} holds the score of {scan}, which would be lost. Choose another output "
                "folder, or give that scan too."
            )
