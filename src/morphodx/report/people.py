"""The content of people.html, the only page that shows individuals."""

from typing import Any

from morphodx.features.slices import default_axis
from morphodx.image.volume import PLANES
from morphodx.report.facts import misclassified
from morphodx.report.figures.displacement import example_figure
from morphodx.report.figures.sheet import rasterise
from morphodx.report.figures.view import View
from morphodx.report.gallery import entries, worst_first
from morphodx.report.images import jpeg_address
from morphodx.study.results import Results

# Enough to review by eye. The tables beside the page hold every scan.
MAX_THUMBNAILS = 240
MAX_ROWS = 500
_THUMBNAIL_PIXELS = 176


def page_content(results: Results) -> dict[str, Any]:
    found, scans = results.displacement, results.cohort.scans.set_index("scan")
    axis, test = default_axis(results.frame.grid), results.test
    view = View.of_frame(results.frame, axis)
    examples = {s: example_figure(found, s) for s in found.examples} if found else {}
    shown = worst_first(results.qc).head(MAX_THUMBNAILS)
    pictures = results.pictures
    if not results.from_raw_heads:
        pictures = {
            s: view.thumbnail(picture, _THUMBNAIL_PIXELS)
            for s in shown["scan"]
            if (picture := pictures.get(s)) is not None
        }
    return {
        "simulated": results.simulated,
        "sides": ("L", "R") if results.from_raw_heads else view.sides,
        "plane": PLANES[axis],
        "gallery": entries(shown, pictures),
        "examples": [
            (*scans.loc[scan, ["participant_id", "label"]], jpeg_address(rasterise(figure)))
            for scan, figure in examples.items()
        ],
        "misclassified": misclassified(results.cohort, results.outcomes[results.headline]),
        "test_misclassified": test and misclassified(test.cohort, test.outcomes[results.headline]),
        "max_rows": MAX_ROWS,
    }
