"""Raw scans to tissue maps in template space."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import morphodx
from morphodx.preprocess.anatomy import VOLUMES
from morphodx.preprocess.dataset import Dataset
from morphodx.preprocess.priors import load_template
from morphodx.preprocess.process import overruled, process_scan
from morphodx.preprocess.quality import Grade
from morphodx.preprocess.sources import Source
from morphodx.runtime.arguments import Location, make_cache, make_workers
from morphodx.runtime.checks import checked
from morphodx.runtime.memory import RAW_HEAD_BYTES
from morphodx.runtime.output import check_output_folder, output_folder
from morphodx.study.given_scans import Given, given_scans, paths_of

if TYPE_CHECKING:
    import pandas as pd

_TOP_FILES = ("dataset_description.json", "qc.html", "qc.tsv", "volumes.tsv")
_QC_COLUMNS = ("scan", "qc", "reason", "template_fit", "folder", "notes")


@dataclass(frozen=True, eq=False)
class Derivatives:
    """The rows of qc.tsv and volumes.tsv for the scans of one call."""

    folder: Path
    qc: "pd.DataFrame"
    volumes: "pd.DataFrame"


@checked
def preprocess(
    scans: Given,
    out: Location,
    *,
    qc_overrides: Location | None = None,
    jobs: int | None = None,
    scheduler: Location | None = None,
    cache: Location | None = None,
    progress: bool = True,
) -> Derivatives:
    """Write each scan's tissue maps, transform, volumes and quality check into `out`.

    `scans` are image files, DICOM folders, folders in a known layout, or tables with a `scan`
    column. A scan that fails raises nothing: its row says why.
    """
    workers = make_workers(jobs, progress, scheduler)
    dataset, sources = Dataset(Path(out)), [scan.source for scan in given_scans(scans, raw=True)]
    overrides = {} if qc_overrides is None else _overrides(Path(qc_overrides), sources)
    inputs = [Path(path) for path in (*paths_of(scans), qc_overrides) if path is not None]
    with dataset.lock():
        check_output_folder(dataset.folder, _TOP_FILES, inputs)
    store, stems = make_cache(cache), dataset.claim(sources)
    threads = max(workers.jobs // len(sources), 1)

    def process(task: tuple[Source, str]) -> None:
        source, stem = task
        processed = overruled(process_scan(source, store), overrides.get(source.path))
        dataset.add(processed, stem, threads=threads)

    with ThreadPoolExecutor(1) as spare:
        if threads > 1:
            # While the first scan is read and analysed. A failure here shows again when it counts.
            spare.submit(load_template)
            spare.submit(import_module, "morphodx.report.gallery")
        tasks = list(zip(sources, stems, strict=True))
        list(workers.map(process, tasks, title="Preprocessing", task_bytes=RAW_HEAD_BYTES))
    with dataset.lock():
        return _write_tables(dataset, stems)


def _overrides(table: Path, sources: Sequence[Source]) -> dict[str, Grade]:
    from morphodx.cohort.overrides import read_overrides

    return dict(read_overrides(table, [source.path for source in sources]))


def _write_tables(dataset: Dataset, stems: Sequence[str]) -> Derivatives:
    import pandas as pd

    from morphodx.report.gallery import write_gallery
    from morphodx.runtime.tables import write_tsv

    rows = dataset.rows(latest=stems)
    table = pd.DataFrame(rows.values())
    qc, volumes = table.reindex(columns=_QC_COLUMNS), table.reindex(columns=["scan", *VOLUMES])
    description = {
        "Name": "Tissue maps from morphodx",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "morphodx", "Version": morphodx.__version__}],
    }
    with output_folder(dataset.folder, last=["qc.tsv"]) as staging:
        (staging / "dataset_description.json").write_text(json.dumps(description, indent=2) + "\n")
        write_gallery(qc, dataset.pictures(rows), staging / "qc.html")
        write_tsv(qc, staging / "qc.tsv")
        write_tsv(volumes, staging / "volumes.tsv")
    latest = (part.tail(len(stems)).reset_index(drop=True) for part in (qc, volumes))
    return Derivatives(dataset.folder, *latest)
