"""The inside of the skull."""

from morphodx.preprocess.sampling import smoothed


def from_skull_mm(t1, near):
    return smoothed(near.from_brain_mm[None], 1.0)[0] - 1.0
