"""The gallery of quality control, on its own page and in people.html."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from morphodx.report.images import jpeg_address
from morphodx.report.pages import write_page

MAX_PICTURES = 500  # qc.tsv holds every scan


def write_gallery(qc: pd.DataFrame, pictures: Mapping[str, NDArray[np.uint8]], path: Path) -> None:
    """Write the worst scans into one page. `qc` has `scan`, `qc`, `reason` and `template_fit`.

    A scan need have no picture. Each is asked for once, so `pictures` may load them on demand.
    """
    gallery = entries(worst_first(qc).head(MAX_PICTURES), pictures)
    write_page(path, template="qc.html", simulated=False, qc=qc, gallery=gallery)


def entries(qc: pd.DataFrame, pictures: Mapping[str, NDArray[np.uint8]]) -> list[dict[Any, Any]]:
    """Return the rows, each with its picture as a data address or None."""
    rows = qc.to_dict("records")
    for row in rows:
        picture = pictures.get(row["scan"])
        row["picture"] = None if picture is None else jpeg_address(Image.fromarray(picture))
    return rows


def worst_first(qc: pd.DataFrame) -> pd.DataFrame:
    severity = qc["qc"].map({"fail": 0, "warn": 1, "pass": 2})
    order = ["severity", "template_fit"]
    return qc.assign(severity=severity).sort_values(order, na_position="first")[qc.columns]
