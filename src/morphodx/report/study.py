"""Write the files of a study."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from morphodx.cohort import Cohort, demographics
from morphodx.evaluation import kappa_band
from morphodx.evaluation.outcome import HANDFUL
from morphodx.image.files import write_nifti
from morphodx.report import facts, lineup, method, paper, paragraph, people, reporting, verdict
from morphodx.report.figures import (
    anatomy,
    contribution,
    displacement,
    evidence,
    grey,
    patterns,
    regions,
    scores,
)
from morphodx.report.figures.sheet import WIDTH, class_labels, is_chart, mark_simulated, rasterise
from morphodx.report.images import address, jpeg_address, png_of
from morphodx.report.pages import write_page
from morphodx.report.viewer import viewer_content
from morphodx.runtime.stopwatch import Stopwatch
from morphodx.runtime.tables import write_tsv
from morphodx.study.results import Results

# Each returns the figures that these results can give. Those slowest to encode come first.
_FIGURES = (
    displacement.draw,
    grey.draw,
    regions.draw,
    anatomy.draw,
    patterns.draw,
    scores.draw,
    evidence.draw,
    contribution.draw,
)


def write_study(results: Results, folder: Path, jobs: int = 1) -> dict[str, Figure]:
    """Write every table, map, figure and page into an empty folder; return the group figures.

    The time until the pages, which show it, joins the results' timings.
    """
    watch, figures, saving = Stopwatch(), {}, {}
    (folder / "figures").mkdir()
    # Matplotlib must stay in one thread. Compression frees the interpreter, so it runs beside it.
    with ThreadPoolExecutor(max(jobs - 1, 1)) as spare:

        def start(task: Callable[..., Any], *arguments: Any) -> Future[Any]:
            future = spare.submit(task, *arguments)
            if jobs == 1:
                future.result()
            return future

        written = start(_write_data, results, folder)
        packing = start(viewer_content, results)
        for name, figure in draw_figures(results):
            figures[name], path = figure, folder / "figures" / f"{name}.png"
            saving[name] = start(_save_figure, rasterise(figure), path, is_chart(figure))
        write_page(folder / "people.html", results=results, **people.page_content(results))
        written.result()
        pictures = {name: future.result() for name, future in saving.items()}
    watch.lap("report")
    results.timings_s.update(watch.laps_s)
    summary = json.dumps(results.summary(), indent=2, allow_nan=False)
    (folder / "results.json").write_text(summary + "\n", encoding="utf-8")
    write_page(
        folder / "report.html",
        simulated=results.simulated,
        results=results,
        stacks=packing.result(),
        pictures=pictures,
        widths={name: figure.get_figwidth() / WIDTH for name, figure in figures.items()},
        class_labels=class_labels(results.cohort.classes),
        verdict=verdict,
        kappa_band=kappa_band,
        facts=facts,
        lineup=lineup,
        method=method,
        paper=paper,
        paragraph=paragraph,
        reporting=reporting,
        test_demographics=_test_demographics(results),
    )
    return figures


def draw_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    for draw in _FIGURES:
        for name, figure in draw(results).items():
            if results.simulated:
                mark_simulated(figure)
            yield name, figure


def _save_figure(image: Image.Image, path: Path, lossless: bool) -> str:
    """Write a figure's file, and return a data address. Brains are far smaller as JPEG."""
    path.write_bytes(png := png_of(image))
    if lossless:
        return address(png, "png")
    return jpeg_address(image, quality=70)  # shown at half its size, which hides the loss


def _write_data(results: Results, folder: Path) -> None:
    tables = {
        "predictions": results.predictions,
        "metrics": results.metrics,
        "regions": results.regions,
        "regions_tested": results.tested_regions,
        "demographics": results.demographics,
        "cohort_tests": results.cohort_tests,
        "clusters": results.clusters,
        "volumes": results.volumes,
        "qc": results.qc,
        "excluded": _excluded(results.cohort),
        "subgroups": results.evidence.subgroups,
        "patterns": results.patterns.regions if results.patterns else None,
    }
    if test := results.test:
        tables |= {
            "test_predictions": results.test_predictions,
            "test_metrics": replace(results, outcomes=test.outcomes).metrics.drop(columns="sd"),
            "test_demographics": _test_demographics(results),
            "test_qc": test.qc,
            "test_excluded": _excluded(test.cohort),
        }
    for name, table in tables.items():
        if table is not None:
            write_tsv(table, folder / f"{name}.tsv")
    (folder / "maps").mkdir()
    for name, image in results.maps.items():
        write_nifti(image, folder / "maps" / f"{name}.nii.gz")
    (folder / "methods.md").write_text(paragraph.methods_paragraph(results), encoding="utf-8")
    if results.model:
        results.model.save(folder / "model.morphodx")


def _test_demographics(results: Results) -> pd.DataFrame | None:
    """A test cohort may have one person in a class, whose "mean" age would be their own."""
    if results.test and min(results.test.cohort.people_by_class().values()) >= HANDFUL:
        return demographics(results.test.cohort)
    return None


def _excluded(cohort: Cohort) -> pd.DataFrame:
    rows = [astuple(exclusion) for exclusion in cohort.excluded]
    return pd.DataFrame(rows, columns=["participant_id", "scan", "reason"])
