"""One scan's displacement fields from the template, slice by slice."""

import numpy as np

from morphodx.features.pair import Registration, register_arrays
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats32
from morphodx.runtime.cache import Arrays


def register_slices(
    moving: Floats32, reference: Floats32, slices: Slices, iterations: int | None
) -> list[Registration]:
    """Register each candidate slice of two volumes on the frame and the common scale."""
    return [
        register_arrays(*pair, slices.spacing_mm, iterations)
        for pair in zip(slices.take(moving), slices.take(reference), strict=True)
    ]


def displacement_features(scaled_t1: Floats32, slices: Slices, iterations: int | None) -> Arrays:
    """Return values for each brain voxel of the slices.

    `field_mm` (2, voxels) lies on the person's anatomy and feeds the classifiers. `length_mm`,
    `size_ratio` and `t1` lie on the template's, where a voxel is the same place in everyone.
    """
    pairs = register_slices(slices.frame.normal_t1, scaled_t1, slices, iterations)
    length_mm, size_ratio, t1 = np.stack([pair.on_moving_anatomy() for pair in pairs], axis=1)
    fields_mm = np.stack([pair.field_mm for pair in pairs])
    return {
        "field_mm": np.stack([fields_mm[..., axis][slices.brain] for axis in range(2)]),
        "length_mm": length_mm[slices.brain],
        "size_ratio": size_ratio[slices.brain],
        "t1": t1[slices.brain],
    }


def to_polar(field_mm: Floats32) -> Floats32:
    """Return the magnitude in mm and the direction in radians of a (2, voxels) field."""
    across, up = field_mm
    return np.stack([np.sqrt(across**2 + up**2), np.arctan2(up, across)])
