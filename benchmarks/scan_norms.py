"""How often the norms flag scans that they have not seen, on the OASIS-1 slabs, in five folds."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from command import DATA
from scipy import ndimage

from morphodx.cohort import load_cohort
from morphodx.runtime.cache import Cache, digest
from morphodx.runtime.workers import Workers
from morphodx.study.aligned import prepare_t1, read_standard
from morphodx.study.norms import NormsFinder
from morphodx.study.survey import survey_scans

FOLDS, EVERY = 5, 3  # of the held-out scans, and of the young, every third is used in more rows
SLABS = DATA / "oasis1_slabs"


def altered(t1, rng):
    t1 = t1 / np.percentile(t1[t1 > 0], 90)
    return {
        "noise of 3% of white matter": (t1 + (t1 > 0) * rng.normal(0, 0.03, t1.shape)).clip(0),
        "blur of sigma 0.5 mm": ndimage.gaussian_filter(t1, 0.5),
        "intensity to the power 1.3": t1**1.3,
    }


def main(cache):
    rng, workers, rows = np.random.default_rng(0), Workers(1), defaultdict(list)
    cohort = load_cohort(SLABS / "three_stages.tsv")
    table, everyone = cohort.scans, pd.read_csv(SLABS / "oasis_cross-sectional.csv")
    young = everyone["ID"][(everyone["Age"] < 35) & everyone["ID"].str.endswith("MR1")][::EVERY]
    scans = survey_scans({scan: scan for scan in table["scan"]}, workers, cache)
    fold_of = rng.permutation(len(table)) % FOLDS

    def prepared(t1):
        return prepare_t1(t1.astype(np.float32), digest(t1), scans.frame, cache)

    with NormsFinder(scans.frame, cache.folder) as finder:
        for person, label, scan in table[["participant_id", "label", "scan"]].to_numpy():
            finder.add(person, label, scan, finder.measure(scans.prepare(scan)))
        trained = [replace(cohort, scans=table[fold_of != fold]) for fold in range(FOLDS)]
        norms = [finder.norms(each) for each in trained]
    for n, (fold, row) in enumerate(zip(fold_of, table.itertuples(), strict=True)):
        found = norms[fold].compare(scans.prepare(row.scan), row.age, row.sex)
        rows["unlike: ordinary scans"].append(found.unlike_training)
        rows[f"unlike: of those, {row.label}"].append(found.unlike_training)
        if row.label == cohort.control:
            w = found.w_map.data[np.isfinite(found.w_map.data)]
            rows["controls: share of the map beyond 2"].append(np.mean(np.abs(w) > 2))
            rows["controls: regions outside"].append(np.mean([r.is_outside for r in found.regions]))
            rows["controls: all tissue outside"].append(found.volumes[0].is_outside)
        if n % EVERY == 0:
            for name, t1 in altered(read_standard(row.scan).data, rng).items():
                found = norms[fold].compare(prepared(t1), row.age, row.sex)
                rows[f"unlike: {name}"].append(found.unlike_training)
    for n, name in enumerate(young):
        scan = prepared(read_standard(SLABS / "scans" / f"{name}.nii.gz").data)
        found = norms[n % FOLDS].compare(scan, None, None)
        rows["unlike: adults under 35, age not given"].append(found.unlike_training)
    for name, flags in sorted(rows.items()):
        print(f"{name:45} {np.mean(flags):6.1%} of {len(flags)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Cache(Path(folder)))
