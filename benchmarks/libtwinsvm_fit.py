"""Fit LIBTwinSVM for twin_svm.py. It needs NumPy 1, and so runs in an environment of its own."""

import sys
import time

import numpy as np


def best_seconds(fit):
    """Return the least CPU time of at least three fits, repeated for half a second."""
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.process_time()
        fit()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    from libtsvm.estimators import TSVM

    problem = np.load(sys.argv[1])
    rows, signs = problem["rows"], np.where(problem["positive"], 1, -1)
    model = TSVM(C1=float(problem["penalty"]), C2=float(problem["penalty"]))
    seconds = best_seconds(lambda: model.fit(rows, signs))
    planes = [np.r_[model.b2, model.w2.ravel()], np.r_[model.b1, model.w1.ravel()]]
    np.savez(sys.argv[2], seconds=seconds, planes=planes)
