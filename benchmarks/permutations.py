"""Time `two_sample` against nilearn's `permuted_ols`, and count false positives on null data.

python benchmarks/permutations.py [--permutations 1000] [--studies 2000] [--only speed|null|memory]

All data is simulated.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from morphodx.features.block import FeatureBlock
from morphodx.runtime.workers import available_cores
from morphodx.stats import Design, two_sample, two_sample_by_strips

PEOPLE, VOXELS = 232, 200_000


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def speed(permutations):
    from nilearn.mass_univariate import permuted_ols

    rng = np.random.default_rng(0)
    maps = rng.standard_normal((PEOPLE, VOXELS), np.float32)
    in_a = np.arange(PEOPLE) < PEOPLE // 2
    a, b, cores = maps[in_a], maps[~in_a], available_cores()
    print(f"{PEOPLE} people × {VOXELS:,} voxels, {permutations} permutations, {cores} cores")
    print("covariates  morphodx s  nilearn s  its n_jobs  ratio  largest difference in t")
    for count in (0, 2):
        covariates = rng.normal(size=(PEOPLE, count)) if count else None
        ours = partial(two_sample, a, b, permutations, covariates=covariates)
        peer = partial(
            permuted_ols, in_a[:, None] * 1.0, maps, covariates, n_perm=permutations, random_state=0
        )
        seconds, test = timed(ours)
        runs = {jobs: timed(partial(peer, n_jobs=jobs)) for jobs in {1, cores}}
        jobs = min(runs, key=lambda jobs: runs[jobs][0])
        peer_seconds, result = runs[jobs]
        print(
            f"{count:10}  {seconds:10.2f}  {peer_seconds:9.2f}  {jobs:10}  "
            f"{peer_seconds / seconds:5.1f}  {np.abs(result['t'][0] - test.t).max():.1e}"
        )


def null_study(rng, *, skewed=False, age_gap=None, spread=1.0):
    """Return smooth maps of 28 and 98 people whose groups have no effect, and any covariates."""
    in_a = np.arange(126) < 28
    noise = rng.exponential(size=(126, 200)) - 1 if skewed else rng.normal(size=(126, 200))
    maps = gaussian_filter1d(noise, 1.0) * np.where(in_a, spread, 1)[:, None]
    covariates = None
    if age_gap is not None:
        covariates = np.column_stack([rng.normal(size=126) + age_gap * in_a, rng.random(126) < 0.5])
        maps += covariates @ rng.normal(size=(2, 200))
    return maps[in_a], maps[~in_a], covariates


def false_positives(studies):
    cases = {
        "normal noise": {},
        "skewed noise": {"skewed": True},
        "covariates": {"age_gap": 0},
        "covariates, groups 2 SD apart in one": {"age_gap": 2},
        "the same, skewed noise": {"age_gap": 2, "skewed": True},
        "smaller group's SD 1.5 times the other's": {"spread": 1.5},
    }
    margin = 1.96 * np.sqrt(0.05 * 0.95 / studies)
    print(f"Null studies with any p_fwe ≤ 0.05, of {studies}; expect 5% ± {margin:.1%}")
    print(f"{'':42}Student  Welch")
    for number, (name, case) in enumerate(cases.items()):
        rng, false = np.random.default_rng(number), np.zeros(2)
        for seed in range(studies):
            a, b, covariates = null_study(rng, **case)
            for column, equal in enumerate((True, False)):
                test = two_sample(a, b, 99, seed, equal_variance=equal, covariates=covariates)
                false[column] += test.p_fwe.min() <= 0.05
        print(f"{name:42}{false[0] / studies:7.1%}{false[1] / studies:7.1%}")


def memory(permutations):
    people, voxels, rng = 350, 500_000, np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        FeatureBlock(np.array([voxels]), Path(folder)) as block,
    ):
        for _ in range(people):
            block.append(rng.random(voxels, np.float32))
        tracemalloc.start()
        design = Design(np.arange(people) < people // 2, None, equal_variance=True)
        two_sample_by_strips(block.read, voxels, design, permutations, 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    print(f"{people} people × {voxels:,} voxels from disk: {peak / 1e6:.0f} MB allocated at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--permutations", type=int, default=1000)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--only", choices=("speed", "null", "memory"))
    options = parser.parse_args()
    for name, part in {
        "speed": partial(speed, options.permutations),
        "null": partial(false_positives, options.studies),
        "memory": partial(memory, options.permutations),
    }.items():
        if options.only in (None, name):
            part()
