"""Put the air around a head at zero."""

import numpy as np

from morphodx.image.volume import Floats32

_SAMPLE_STEP = 3


def with_dark_background(data: Floats32) -> Floats32:
    """In a z-scored brain, a background of zero or NaN would pass for grey matter."""
    sample = data[::_SAMPLE_STEP, ::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if sample.mean() >= np.abs(sample).mean() / 2:
        return data
    lowest = data.min()
    return np.where(data == 0, lowest, data) - lowest
