"""Kernel PCA + SVM over 500 folds, against the plain scikit-learn pipeline, on simulated people.

    python benchmarks/kernel_pca.py [--people 232] [--voxels 200000] [--jobs N]

Our time holds the Gram matrix from a file, every fold with its inner folds, and the intervals. The
peer tunes nothing and has the voxels in memory. It runs a sample of the folds, once side by side
and once in turn with a threaded BLAS, and the faster of the two is scaled up.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from morphodx.evaluation import Chain, Samples, Source, evaluate, make_folds, make_pipelines
from morphodx.evaluation.classifiers import CLASSIFIERS
from morphodx.evaluation.transforms.kernel_pca import KernelPca
from morphodx.features.block import FeatureBlock
from morphodx.runtime.workers import Workers, available_cores

SLICES = 20


def simulate(people, voxels):
    """Return noise, 20 shared patterns, and a shift in a twentieth of the patients' voxels."""
    rng = np.random.default_rng(0)
    labels = np.arange(people) % 2
    rows = rng.standard_normal((people, voxels), np.float32)
    patterns = rng.standard_normal((20, voxels), np.float32)
    rows += 0.2 * rng.standard_normal((people, 20), np.float32) @ patterns
    rows[:, : voxels // 20] += rng.normal(labels, 0.5)[:, None].astype(np.float32)
    return rows, Samples(labels, np.arange(people), ("controls", "patients"))


def ours(source, samples, folds, workers):
    chain = Chain(source, (KernelPca(),), CLASSIFIERS["svm-rbf"])
    pipelines, _ = make_pipelines({"kpca": chain}, workers)
    return evaluate(samples, folds, pipelines, workers)["kpca"]


def timed(work):
    start = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - start[0], time.process_time() - start[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=232)
    parser.add_argument("--voxels", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=50, help="of 10 folds")
    parser.add_argument("--sample", type=int, default=10, help="folds that the peer runs, up to 10")
    parser.add_argument("--jobs", type=int, default=available_cores())
    options = parser.parse_args()

    rows, samples = simulate(options.people, options.voxels)
    folds, workers = make_folds(samples, 10, options.repeats), Workers(options.jobs)
    sizes = np.diff(np.linspace(0, options.voxels, SLICES + 1).astype(np.intp))
    with tempfile.TemporaryDirectory() as folder, FeatureBlock(sizes, Path(folder)) as block:
        for row in rows:
            block.append(row)
        source = Source([block], sizes)
        ours(source, samples, make_folds(samples, 2, 1), workers)  # compiles
        outcome, wall, cpu = timed(lambda: ours(source, samples, folds, workers))

    components = int(np.searchsorted(outcome.contribution, 0.95)) + 1
    gamma = KernelPca().gamma / rows.var(axis=0).sum()
    splits = [folds.split(samples, 0, fold) for fold in range(options.sample)]

    def peer(split):
        model = make_pipeline(KernelPCA(components, kernel="rbf", gamma=gamma), SVC())
        return model.fit(rows[split.train], split.labels).predict(rows[split.test])

    with threadpool_limits(options.jobs):
        in_turn = timed(lambda: list(map(peer, splits)))
    side_by_side = timed(lambda: list(workers.map(peer, splits, title="Peer")))
    called, peer_wall, peer_cpu = min(in_turn, side_by_side, key=lambda run: run[1])

    scale = 10 * options.repeats / options.sample
    tested = np.concatenate([split.test for split in splits])
    print(f"{options.people} people, {options.voxels:,} voxels, {options.jobs} jobs")
    print(f"{10 * options.repeats} folds        wall, s   CPU, s   accuracy in the sampled folds")
    for name, seconds, cpu_seconds, predicted in (
        ("morphodx", wall, cpu, outcome.predicted[0, tested]),
        ("scikit-learn", scale * peer_wall, scale * peer_cpu, np.concatenate(called)),
    ):
        accuracy = accuracy_score(samples.labels[tested], predicted)
        print(f"{name:<14}{seconds:10.1f}{cpu_seconds:9.1f}{accuracy:11.2f}")
    print(f"{'times faster':<14}{scale * peer_wall / wall:10.0f}{scale * peer_cpu / cpu:9.0f}")


if __name__ == "__main__":
    main()
