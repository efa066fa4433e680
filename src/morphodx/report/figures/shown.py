"""Choose the slices that a figure has room for."""

import numpy as np

from morphodx.report.figures.view import position_label
from morphodx.study.findings import DisplacementFindings


def shown_slices(found: DisplacementFindings, count: int, *, key: bool = True) -> dict[str, int]:
    """Return label: candidate, for the slice that differs most in each of `count` stretches."""
    slices = found.slices
    variance = found.variance_by_slice[slices.indices]
    pool = np.flatnonzero(found.is_key) if key else np.arange(len(variance))
    best = [int(part[variance[part].argmax()]) for part in np.array_split(pool, count) if len(part)]
    space = slices.frame.space.name
    return {position_label(slices.axis, slices.positions_mm[k], space): k for k in best}
