"""A short scan, resampled onto a standard grid, has empty planes, which look like atrophy."""

from dataclasses import replace

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, Space
from morphodx.features.frame import Frame, make_frame
from morphodx.image.volume import Floats32, Volume, filled_planes
from morphodx.preprocess.quality import Verdict

_MOST_BLANK = 0.03  # a small, stripped brain leaves less of the template's outline empty


def frame_of(mean: Volume, space: Space) -> Frame:
    """Return the frame of a cohort with this mean. Planes that all its scans lack are no fault."""
    frame = make_frame(mean.grid, space)
    return replace(frame, blank_share=_blank_share(mean.data, frame))


def judge_on_frame(values: Floats32, frame: Frame, fit: float, misfit: str) -> Verdict:
    if fit < MIN_TEMPLATE_FIT:
        return Verdict("fail", misfit, fit)
    if (lacking := _blank_share(values, frame) - frame.blank_share) > _MOST_BLANK:
        reason = f"its field of view is too small: empty slices hold {lacking:.0%} of the brain"
        return Verdict("fail", reason, fit)
    return Verdict("pass", None, fit)


def _blank_share(values: Floats32, frame: Frame) -> float:
    brain = frame.template.brain
    x, y, z = filled_planes(brain & (values > 0))
    return float(1 - brain[np.ix_(x, y, z)].sum() / max(brain.sum(), 1))
