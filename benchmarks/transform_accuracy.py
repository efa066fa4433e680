"""How well the transforms in a folder of derivatives invert, and the modulated maps keep volume.

Usage: python benchmarks/transform_accuracy.py DERIVATIVES
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from morphodx.atlas import MNI
from morphodx.atlas.template import brain_on
from morphodx.preprocess.folds import cell_ratios
from morphodx.preprocess.sampling import at_points
from morphodx.preprocess.transform import TEMPLATE_GRID
from morphodx.preprocess.transform_file import read_transform


def measure(folder, volumes):
    transform = read_transform(next(folder.glob("*_xfm.h5")))
    fields = (transform.template_to_aligned, transform.aligned_to_template)
    # Between the grid's nodes, since the inverse is all but exact on them.
    nodes = np.argwhere(brain_on(transform.field_grid, MNI)).T
    points = nodes + np.random.default_rng(0).uniform(-0.5, 0.5, nodes.shape)
    errors = []
    for first, then in (fields, fields[::-1]):
        moved = points + at_points(first, points)
        errors.append(np.linalg.norm(moved + at_points(then, moved) - points, axis=0))
    errors_mm = np.concatenate(errors) * transform.field_grid.spacing_mm[0]
    row = {
        "mean_mm": errors_mm.mean(),
        "p99_mm": np.percentile(errors_mm, 99),
        "max_mm": errors_mm.max(),
        "least_jacobian": min(cell_ratios(field)[0].min() for field in fields),
    }
    for tissue in ("GM", "WM", "CSF"):
        total = nib.load(next(folder.glob(f"*{tissue}_desc-modulated*"))).get_fdata().sum()
        ratio = total * TEMPLATE_GRID.voxel_ml / volumes[f"{tissue.lower()}_ml"]
        row[f"{tissue}_change_%"] = 100 * (ratio - 1)
    return row


if __name__ == "__main__":
    top = Path(sys.argv[1])
    qc, volumes = (
        pd.read_csv(top / name, sep="\t", dtype={"folder": str})
        for name in ("qc.tsv", "volumes.tsv")
    )
    rows = {name: measure(top / name, volumes.loc[n]) for n, name in qc["folder"].dropna().items()}
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["min", "median", "max"])]).round(3).to_string())
