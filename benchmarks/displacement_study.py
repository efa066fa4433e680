"""The displacement study on mild_ad.tsv, against SimpleITK and scikit-learn on the same cores.

The peer's work is sampled and scaled. It is spared the rigid step, tuning, two of the three
classifiers, the regions and the report, and is timed in the faster of two ways to use the cores.
"""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from command import DATA, MORPHODX, timed, typical
from level_set import simpleitk_level_set
from sklearn.decomposition import KernelPCA
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from morphodx.atlas import T88
from morphodx.cohort import load_cohort
from morphodx.features.frame import make_frame, to_common_scale
from morphodx.runtime.workers import available_cores
from morphodx.study.aligned import read_standard

TABLE = DATA / "oasis1_slabs/mild_ad.tsv"
SLICES, FOLDS, CORES = 1260, 500, available_cores()


def seconds_each(task, items):
    """Return the faster of: one task at a time on all cores; a task on each core."""
    times = []
    for side_by_side, threads in ((1, CORES), (CORES, 1)):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
        with threadpool_limits(threads), ThreadPoolExecutor(side_by_side) as pool:
            start = time.perf_counter()
            list(pool.map(task, items))
            times.append((time.perf_counter() - start) / len(items))
    return min(times)


def peer_seconds():
    cohort = load_cohort(TABLE)
    volumes = [read_standard(scan) for scan in cohort.scans["scan"][:20]]
    frame = make_frame(volumes[0].grid, T88)
    pairs = [
        (255 * frame.normal_t1[:, n % 10], 255 * to_common_scale(volume.data, frame)[:, n % 10])
        for n, volume in enumerate(volumes)
    ]
    registration = seconds_each(lambda pair: simpleitk_level_set(*pair, (1.0, 1.0)), pairs)

    # The time of a fold depends on the size of the features, not on their values.
    labels = cohort.scans["label"].to_numpy()
    features = np.random.default_rng(0).random((len(labels), 2 * 176 * 10 * 176), np.float32)

    def fold(split):
        model = make_pipeline(KernelPCA(kernel="linear"), SVC(kernel="linear"))
        return model.fit(features[split[0]], labels[split[0]]).predict(features[split[1]])

    learning = seconds_each(fold, list(StratifiedKFold(10).split(features, labels)))
    return SLICES * registration, FOLDS * learning


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def study(cache):
            options = ["--recipe", "displacement", "--out", scratch / "out"]
            command = [*MORPHODX, "run", TABLE, *options, "--cache", scratch / cache]
            return timed(command, NUMBA_CACHE_DIR=str(scratch / "kernels"))

        ours = {
            "first run after install (compiles kernels)": study("first"),
            "cold cache": typical(lambda: study(tempfile.mkdtemp(dir=scratch)), 3),
            "warm cache": typical(lambda: study("first"), 3),
        }
        results = json.loads((scratch / "out/results.json").read_text())

    registration, learning = peer_seconds()
    peer = registration + learning
    print(f"peer, {CORES} cores: {peer:.0f} s ({registration:.0f} level set, {learning:.0f} folds)")
    for case, (seconds, megabytes) in ours.items():
        print(f"{case:44} {seconds:5.1f} s {peer / seconds:5.1f}x {megabytes:5.0f} MB")
    for pipeline, scores in results["pipelines"].items():
        cells = [
            "{} {mean:.3f} ({ci95[0]:.2f}-{ci95[1]:.2f})".format(metric, **scores[metric])
            for metric in ("balanced_accuracy", "auc")
        ]
        print(f"{pipeline:26}", *cells)


if __name__ == "__main__":
    main()
