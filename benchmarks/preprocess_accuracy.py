"""How well `preprocess` agrees with the IXI labels, with OASIS's eTIV and with itself.

IXI is split in two. Within each group, sorted by ID, the first, third, ... heads are for tuning
and the others are held out. The labels are a network's: a reference, not the truth.
"""

import argparse
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from command import DATA
from preprocess_outputs import (
    CEREBRA,
    OASIS_HEADS,
    carried_atlas,
    dicom_series,
    output,
    preprocess,
    show,
    show_verdicts,
    voxels,
)

TISSUES = ("GM", "WM", "CSF")
GREY = [23, 30, 31, 32, *range(36, 40), 47, 48, *range(55, 61), 71, 72, 73, 75, 76]
GREY += range(100, 208)
WHITE = [40, 41, 61, 62, *range(81, 96)]
SIDES = {"hippocampus": (48, 47), "ventricles": (52, 51)}  # left, right
WRONG_SIDES = "IXI175"  # its labels put much of the left on the right


def ixi_heads(part):
    table = pd.read_csv(DATA / "ixi/participants.tsv", sep="\t").sort_values("participant_id")
    return table[table.groupby("group").cumcount() % 2 == ("tuning", "held-out").index(part)]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def volume_ml(path):
    image = nib.load(path)
    return image.get_fdata().sum() * abs(np.linalg.det(image.affine)) / 1000


def against_labels(person, folder):
    """Return one head's Dice scores, and the volumes of its reference labels."""
    reference = nib.load(DATA / f"ixi/labels/{person}_labels.nii.gz")
    labels, atlas = np.asarray(reference.dataobj), carried_atlas(folder)
    voxel_ml = abs(np.linalg.det(reference.affine)) / 1000
    mask = voxels(output(folder, "desc-brain_mask.nii.gz")) > 0
    likeliest = np.argmax([voxels(output(folder, f"label-{t}_probseg.nii.gz")) for t in TISSUES], 0)
    scores = {
        "mask": dice(mask, labels > 0),
        "grey": dice(mask & (likeliest == 0), np.isin(labels, GREY)),
        "white": dice(mask & (likeliest == 1), np.isin(labels, WHITE)),
    }
    for name, sides in SIDES.items():
        scores[name] = dice(np.isin(atlas, CEREBRA[name]), np.isin(labels, sides))
        for side, ours, theirs in zip(("left", "right"), CEREBRA[name], sides, strict=True):
            if not person.startswith(WRONG_SIDES):
                scores[f"{name} {side}"] = dice(atlas == ours, labels == theirs)
    parts = {"icv": labels > 0, "gm": np.isin(labels, GREY)}
    parts["hippocampus"] = np.isin(labels, SIDES["hippocampus"])
    return scores, {f"{name}_ml": part.sum() * voxel_ml for name, part in parts.items()}


def atrophy(volumes, older):
    grey, hippocampus = (volumes[name] / volumes["icv_ml"] for name in ("gm_ml", "hippocampus_ml"))
    young, old = grey[~older], grey[older]
    squares = sum(((group - group.mean()) ** 2).sum() for group in (young, old))
    return {
        "grey / ICV, Cohen's d": (young.mean() - old.mean()) / np.sqrt(squares / (len(grey) - 2)),
        "grey / ICV, old over young": old.mean() / young.mean(),
        "hippocampus / ICV, old over young": hippocampus[older].mean() / hippocampus[~older].mean(),
    }


def show_modulation(rows):
    def change(folder, tissue):
        native = output(folder, f"label-{tissue}_probseg.nii.gz")
        modulated = output(folder, f"label-{tissue}_desc-modulated_map.nii.gz", in_template=True)
        return 100 * (volume_ml(modulated) / volume_ml(native) - 1)

    changes = pd.DataFrame({t: [change(folder, t) for folder in rows["folder"]] for t in TISSUES})
    show("Modulated against native volume, % (target: within 1)", changes.agg(["min", "max"]), 2)


def measured(title, scans, scratch):
    """Show the verdicts, and return the rows of all the scans."""
    rows = preprocess(scans, scratch)
    show_verdicts(title, rows)
    return rows.assign(hippocampus_ml=rows["hippocampus_left_ml"] + rows["hippocampus_right_ml"])


def ixi(part, scratch, each_group):
    people = ixi_heads(part).groupby("group").head(each_group)
    rows = measured(f"IXI {part}", [DATA / "ixi" / scan for scan in people["scan"]], scratch)
    rows = rows.assign(group=people["group"].to_numpy()).set_axis(people["participant_id"])
    rows = rows[rows["qc"] != "fail"]
    pairs = zip(*map(against_labels, rows.index, rows["folder"]), strict=True)
    scores, theirs = (pd.DataFrame(column, index=rows.index) for column in pairs)
    show(
        f"Dice, {rows['group'].value_counts().to_dict()} (targets, older: mask 0.965, grey 0.82, "
        "white 0.86, hippocampus 0.78, ventricles 0.88)",
        scores.groupby(rows["group"]).agg(["mean", "min"]).T.unstack(sort=False),
    )
    correlations = {
        "grey / ICV": (rows["gm_ml"] / rows["icv_ml"]).corr(theirs["gm_ml"] / theirs["icv_ml"]),
        "hippocampus": rows["hippocampus_ml"].corr(theirs["hippocampus_ml"]),
        "ICV": rows["icv_ml"].corr(theirs["icv_ml"]),
    }
    show("Correlation with the reference (target for the first two: 0.90)", pd.Series(correlations))
    older = rows["group"] == "older"
    show(
        "Atrophy (targets: 3/4 of their d; a hippocampus ratio at most 0.02 above theirs)",
        pd.DataFrame({"ours": atrophy(rows, older), "reference": atrophy(theirs, older)}),
    )
    show_modulation(rows)


def oasis(scratch):
    visits = sorted({head.parent for head in OASIS_HEADS})
    apart = measured("OASIS repeats", OASIS_HEADS, scratch / "apart").assign(
        visit=[head.parent.name for head in OASIS_HEADS]
    )
    averaged = measured("OASIS visits", visits, scratch / "averaged").set_axis(
        [visit.name for visit in visits]
    )
    published = pd.read_csv(DATA / "oasis1_slabs/oasis_cross-sectional.csv", index_col="ID")
    published = published.loc[averaged.index]
    repeats = apart.groupby("visit")
    icv_ml = repeats["icv_ml"].agg(["min", "mean", "max"]).add_prefix("apart, ")
    ratios = icv_ml.assign(averaged=averaged["icv_ml"]).div(published["eTIV"], axis=0)
    show("ICV over eTIV", ratios.join(published["Age"]))
    show(
        "The same, % from the young head (target: within 3)",
        100 * (ratios / ratios.loc[published["Age"].idxmin()] - 1)[["apart, mean", "averaged"]],
        1,
    )
    volumes = repeats[list(apart.filter(like="_ml"))]
    show(
        "Coefficient of variation over repeats, % (targets: ICV 0.5, grey 0.5, hippocampus 3)",
        (100 * volumes.std() / volumes.mean()).T,
        2,
    )
    show_modulation(apart[apart["qc"] != "fail"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets",
        nargs="+",
        choices=["tuning", "held-out", "oasis", "dicom"],
        default=["tuning", "oasis", "dicom"],
    )
    parser.add_argument("--each-group", type=int, default=16, help="IXI heads to take, at most")
    options = parser.parse_args()
    for part in options.sets:
        print(f"\n===== {part} =====")
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            if part == "oasis":
                oasis(scratch)
            elif part == "dicom":
                measured("DICOM", [dicom_series(scratch)], scratch)
            else:
                ixi(part, scratch, options.each_group)


if __name__ == "__main__":
    main()
