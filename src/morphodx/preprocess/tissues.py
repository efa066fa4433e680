"""Shares of grey matter, white matter and CSF in each voxel of a scan."""

import numpy as np

from morphodx.preprocess.sampling import on_grid

O = dict(a=0.05, b=0.05, w1=1.0, w2=1.0, c1=0.5, c2=0.5, hg=0.0)


def tissue_levels(t1, near):
    csf = np.percentile(t1[near.from_ventricles_mm < -1], 25)
    return float(csf), float(np.median(t1[near.grey > 0.8])), float(np.median(t1[near.white > 0.9]))


def segment(scan, vox_to_work_vox, gain, near, skull, levels, voxel_ml):
    csf, grey, white = levels
    fluid = np.clip(1 - near.grey - near.white, 0, 1)
    low = csf + (grey - csf) * (O["c1"] + O["a"] * np.log((fluid + 0.02) / (1.02 - fluid)) + np.maximum(near.from_brain_mm, 0))
    high = grey + (white - grey) * (O["c2"] + O["b"] * np.log((near.grey + 0.01) / (near.white + 0.01)))
    gain, low, high, skull, hippocampus, ventricles = on_grid(
        np.array([gain, low, high, skull, near.from_hippocampus_mm, near.from_ventricles_mm], np.float32), scan.shape, vox_to_work_vox)
    x, inside = scan / gain, skull < 0
    tissue = np.clip(0.5 + (x - low) / (O["w1"] * (grey - csf)), 0, 1) * inside
    wm = np.clip(0.5 + (x - high) / (O["w2"] * (white - grey)), 0, 1) * tissue
    t, w = np.rint(255 * tissue).astype(np.uint8), np.rint(255 * wm).astype(np.uint8)
    out = np.stack([t - w, w, inside * np.uint8(255) - t])
    h = float(out[0][hippocampus < 0].sum()) / 255 * voxel_ml
    gm_ml, wm_ml, csf_ml = (float(o.sum()) / 255 * voxel_ml for o in out)
    return out, dict(icv_ml=gm_ml + wm_ml + csf_ml, gm_ml=gm_ml, wm_ml=wm_ml, csf_ml=csf_ml, hippocampus_left_ml=h / 2, hippocampus_right_ml=h / 2, ventricles_ml=float(out[2][ventricles < 1].sum()) / 255 * voxel_ml)
