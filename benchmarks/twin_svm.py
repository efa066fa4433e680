"""`TwinSVM` beside LIBTwinSVM, and beside a general solver on the same dual, on simulated data.

python benchmarks/twin_svm.py [PYTHON_WITH_LIBTWINSVM]

LIBTwinSVM 0.3.0 builds on Python 3.11 with a C++ compiler, BLAS and LAPACK:

    pip install "setuptools<60" wheel "cython<3" "numpy<2" scikit-learn
    pip install --no-deps --no-build-isolation LIBTwinSVM

All get the same problem on one thread: classes of equal size, C = 1 and LIBTwinSVM's fixed ridge.
Each solver's planes classify new samples by true distance, which LIBTwinSVM's `predict` does not
use. Its solver stops short of the optimum, so the table also says how often it agrees with the
general solver, SciPy's L-BFGS-B, run to convergence.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from libtwinsvm_fit import best_seconds
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits

from morphodx.learn import TwinSVM
from morphodx.learn.planes import nearer_plane

SAMPLES, FEATURES, NEW_SAMPLES = (100, 1000, 5000), (10, 50), 10_000
PENALTY, PEER_RIDGE = 1.0, 2.0**-7


def simulate(samples, features):
    """Return training rows and classes, then new ones; the best possible accuracy is 0.89."""
    rng = np.random.default_rng(0)
    positive = np.arange(samples + NEW_SAMPLES) % 2 == 1
    rows = rng.normal(size=(len(positive), features)) + 2.5 / features**0.5 * positive[:, None]
    rows = rows @ (np.eye(features) + rng.normal(size=(features, features)) / (2 * features**0.5))
    rows -= rows[:samples].mean(axis=0)
    return rows[:samples], positive[:samples], rows[samples:], positive[samples:]


def fit_morphodx(rows, positive):
    ridge = PEER_RIDGE / positive.sum() / rows.var(axis=0).sum()
    model = TwinSVM(C=PENALTY, ridge=ridge, rescale=False)
    seconds = best_seconds(lambda: model.fit(rows, positive))
    return seconds, np.column_stack([model.intercept_, model.coef_])


def solve_dual(own, other):
    """Return the plane (b, w) near `own`. The dual's matrix stays in its two thin factors."""
    own, other = (np.column_stack([np.ones(len(rows)), rows]) for rows in (own, other))
    ridge = np.diag(np.r_[0, np.full(own.shape[1] - 1, PEER_RIDGE)])
    to_plane = -np.linalg.solve(own.T @ own + ridge, other.T)

    def objective(alpha):
        values = other @ (to_plane @ alpha)
        return -alpha @ (values / 2 + 1), -values - 1

    options = {"ftol": 1e-14, "gtol": 1e-6}
    start, bounds = np.zeros(len(other)), Bounds(0, PENALTY)
    return to_plane @ minimize(objective, start, jac=True, bounds=bounds, options=options).x


def fit_general(rows, positive):
    def fit():
        return np.array([solve_dual(rows[own], rows[~own]) for own in (~positive, positive)])

    return best_seconds(fit), fit()


def fit_libtwinsvm(python, rows, positive):
    with tempfile.TemporaryDirectory() as folder:
        problem, result = Path(folder, "problem.npz"), Path(folder, "result.npz")
        np.savez(problem, rows=rows, positive=positive, penalty=PENALTY)
        subprocess.run(
            [python, Path(__file__).with_name("libtwinsvm_fit.py"), problem, result],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            check=True,
        )
        with np.load(result) as fitted:
            return float(fitted["seconds"]), fitted["planes"]


def predict(planes, rows):
    return nearer_plane(planes / np.linalg.norm(planes[:, 1:], axis=1, keepdims=True), rows) > 0


def compare(samples, features, peer_python):
    rows, positive, new, truth = simulate(samples, features)
    fits = {"TwinSVM": fit_morphodx(rows, positive), "L-BFGS-B": fit_general(rows, positive)}
    if peer_python:
        fits["LIBTwinSVM"] = fit_libtwinsvm(peer_python, rows, positive)
    predicted = {name: predict(planes, new) for name, (_, planes) in fits.items()}
    for name, (seconds, _) in fits.items():
        shares = [predicted["TwinSVM"], predicted["L-BFGS-B"], truth]
        print(
            f"| {samples:,} × {features} | {name} | {1000 * seconds:.2f} "
            f"| {seconds / fits['TwinSVM'][0]:.1f} | "
            + " | ".join(f"{np.mean(predicted[name] == other):.4f}" for other in shares)
            + " |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer_python", nargs="?", help="a Python with LIBTwinSVM")
    peer_python = parser.parse_args().peer_python
    print("| Samples | Solver | Fit, ms | Ratio | Same as TwinSVM | Same as L-BFGS-B | Accuracy |")
    print("|---" * 7 + "|")
    with threadpool_limits(1):
        for samples in SAMPLES:
            for features in FEATURES:
                compare(samples, features, peer_python)


if __name__ == "__main__":
    main()
