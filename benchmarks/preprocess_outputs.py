"""Run `preprocess` and `warp` as a user does, and find what they wrote."""

import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
from command import DATA, MORPHODX

OASIS_HEADS = sorted(DATA.glob("oasis1_raw/*/*.nii.gz"))
CEREBRA = {"hippocampus": (99, 48), "ventricles": (92, 41)}  # left, right


def preprocess_command(scans, scratch):
    return [*MORPHODX, "preprocess", *scans, "--out", scratch / "out", "--cache", scratch / "cache"]


def preprocess(scans, scratch):
    """Return each scan's verdict, volumes and folder, in order. A failed scan has no volumes."""
    done = subprocess.run(preprocess_command(scans, scratch), capture_output=True, text=True)
    if not (scratch / "out/qc.tsv").exists():
        sys.exit(done.stderr)
    qc, volumes = (
        pd.read_csv(scratch / "out" / name, sep="\t", index_col="scan")
        for name in ("qc.tsv", "volumes.tsv")
    )
    rows = qc.join(volumes.filter(like="_ml")).loc[list(map(str, scans))]
    return rows.assign(folder=[scratch / "out" / str(name) for name in rows["folder"]])


def output(folder, ending, *, in_template=False):
    (path,) = (
        path for path in folder.glob(f"*_{ending}") if ("_space-" in path.name) == in_template
    )
    return path


def voxels(path):
    return np.asarray(nib.load(path).dataobj)


def carried_atlas(folder):
    """Return CerebrA's labels on the scan's grid."""
    (transform,) = folder.glob("*_xfm.*")
    out = folder.parents[1] / "cerebra.nii.gz"
    options = ["--transform", transform, "--to", "native", "--labels", "--out", out]
    command = [*MORPHODX, "warp", DATA / "atlases/cerebra.nii.gz", *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    labels = voxels(out)
    out.unlink()
    return labels


def dicom_series(scratch):
    subprocess.run(["tar", "-xf", DATA / "dicom/philips_classic.tar.xz", "-C", scratch], check=True)
    return scratch / "philips_classic"


def show(title, table, decimals=3):
    print(f"\n{title}\n{table.to_string(float_format=f'{{:.{decimals}f}}'.format)}", flush=True)


def show_verdicts(title, rows):
    print(f"\nQC, {title}: {rows['qc'].value_counts().to_dict()}")
    for scan, row in rows[rows["qc"] != "pass"].iterrows():
        print(f"  {row['qc']} {scan}: {row['reason']}")
