"""Put the air around a head at zero."""

import numpy as np

from morphodx.image.volume import Floats32

_SAMPLE_STEP = 3
_LEAST_OFFSET = 0.01  # of the mean; a smaller one is the floor of the noise


def with_dark_background(data: Floats32) -> Floats32:
    """In a z-scored brain, a background of zero or NaN would pass for grey matter."""
    sample = data[::_SAMPLE_STEP, ::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if sample.mean() >= np.abs(sample).mean() / 2:
        return data
    lowest = data.min()
    return np.where(data == 0, lowest, data) - lowest


def with_air_at_zero(head: Floats32) -> Floats32:
    """Also remove a constant that was added to a whole head, where bone would pass for CSF."""
    sample = head[::_SAMPLE_STEP, ::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if sample.min() > 0 and (lowest := head.min()) > _LEAST_OFFSET * sample.mean():
        return head - lowest
    return with_dark_background(head)
