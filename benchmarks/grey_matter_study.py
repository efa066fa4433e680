"""The grey-matter recipe: its scores on real slabs, and its memory on simulated whole brains."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from command import DATA, MORPHODX, timed

from morphodx.cohort.simulate import simulate_cohort

PEOPLE = 350


def study(table, scratch):
    options = ["--recipe", "grey-matter", "--out", scratch / "out", "--cache", scratch / "cache"]
    seconds, megabytes = timed([*MORPHODX, "run", table, *options])
    results = json.loads((scratch / "out/results.json").read_text())
    print(f"\n{table.name}, {results['cohort']['classes']}: {seconds:.0f} s, {megabytes:.0f} MB")
    print(results["timings"])
    return results


def real(scratch):
    for name in ("mild_ad", "three_stages"):
        results = study(DATA / f"oasis1_slabs/{name}.tsv", scratch)
        for pipeline, scores in results["pipelines"].items():
            cells = [
                "{} {mean:.3f} ({ci95[0]:.2f}-{ci95[1]:.2f})".format(metric, **scores[metric])
                for metric in ("balanced_accuracy", "auc", "kappa")
            ]
            print(f"{pipeline:26}", *cells)
        regions = pd.read_csv(scratch / "out/regions.tsv", sep="\t")
        columns = ["region", "side", "voxels", "volume_change_percent", "peak_t"]
        print(regions[columns].head(4).to_string())


def simulated(scratch):
    table = simulate_cohort(scratch / "cohort", people_per_class=PEOPLE // 2, spacing_mm=1.5)
    study(table, scratch)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("real", "simulated"):
        with tempfile.TemporaryDirectory() as folder:
            {"real": real, "simulated": simulated}[part](Path(folder))
