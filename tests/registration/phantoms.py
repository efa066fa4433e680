"""Simulated images and fields, made with SciPy alone."""

import numpy as np
from scipy import ndimage

# Shape and spacing: a slice, a volume, a slab, and a slice held as a volume, thin axis anywhere.
GRIDS = [
    ((70, 90), (1.5, 1.0)),
    ((44, 36, 52), (1.5, 2.0, 1.2)),
    ((70, 6, 90), (1.2, 1.0, 1.0)),
    ((70, 1, 90), (1.2, 3.0, 1.0)),
    ((70, 90, 1), (1.2, 1.0, 0.1)),
]


def positions_mm(shape, spacing):
    return np.moveaxis(np.indices(shape), 0, -1) * np.array(spacing)


def inside(shape, fraction=0.8):
    """Return a mask of the ellipsoid that spans this fraction of each long axis."""
    offsets = [
        (i - (n - 1) / 2) / (n / 2) * (n > 10)
        for i, n in zip(np.indices(shape), shape, strict=True)
    ]
    return np.linalg.norm(offsets, axis=0) < fraction


def textured(shape, seed=0):
    """Return a masked, textured ellipsoid."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return ndimage.gaussian_filter((1 + 0.25 * noise / noise.std()) * inside(shape), 0.7)


def smooth_field(shape, spacing, rms_mm, seed=0):
    """Return a random field that moves nothing along a thin axis."""
    noise = np.random.default_rng(seed).normal(size=(*shape, len(shape)))
    sigmas = [*(12 / np.array(spacing)), 0]
    field = ndimage.gaussian_filter(noise, sigmas, mode="wrap") * (np.array(shape) > 10)
    return field * rms_mm / np.sqrt((field**2).sum(-1).mean())


def sampled(image, points_mm, spacing):
    voxels = np.moveaxis(points_mm / np.array(spacing), -1, 0)
    return ndimage.map_coordinates(image, voxels, order=1, mode="nearest")


def warped(image, field, spacing):
    return sampled(image, positions_mm(image.shape, spacing) + field, spacing)


def ventricle(radius_mm):
    """Return a 176×176 slice of a brain with one dark ventricle, and the mask of that."""
    y, x = np.indices((176, 176)) - 88.0
    hole = np.hypot(x / radius_mm, (y - 5) / (radius_mm + 4)) < 1
    brain = 0.6 * (np.hypot(x / 65, y / 70) < 1) + 0.4 * (np.hypot(x / 58, y / 63) < 1)
    return ndimage.gaussian_filter(brain - 0.8 * hole, 0.7), hole
