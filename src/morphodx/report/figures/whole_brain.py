"""A map seen on the whole template: cut through, projected, or under a shaded surface.

The map may cover only a slab. The rest of the brain is then drawn darker, so that no one reads
it as free of findings.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from morphodx.atlas import Space
from morphodx.atlas.template import map_on
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume

# A box of 1 mm voxels that holds a whole brain in any standard space.
FIRST_MM, SHAPE = np.array([-80, -112, -76]), np.array([161, 191, 163])
MIDLINE = -FIRST_MM[0]
DEPTH_MM = 10  # how far below the surface a value still shows
_PIAL_LEVEL = 0.5  # between the template's fluid and its grey matter
_UNSEEN = 0.45

Image = tuple[Floats32, Floats32]  # values and anatomy, each with the box's other two axes


@dataclass(frozen=True, eq=False)
class WholeBrain:
    t1: Floats32
    is_seen: NDArray[np.bool_]  # inside the field of view

    @classmethod
    def around(cls, grid: Grid, space: Space) -> "WholeBrain":
        seen = on_box(Volume(np.ones(grid.shape, np.float32), grid))
        return cls(map_on("t1", _box(), space), seen > 0)

    def cut(self, values: Volume, axis: int, position_mm: float) -> Image:
        index = np.clip(round(position_mm) - FIRST_MM[axis], 0, SHAPE[axis] - 1)
        plane = resample(values, plane_at(axis, position_mm), nearest=True).data.squeeze(axis)
        return plane, _dimmed(self.t1.take(index, axis), self.is_seen.take(index, axis))

    def projection(self, values: Floats32, axis: int) -> Image:
        """Return the value farthest from zero along each ray, on the brain's shadow."""
        shadow = self.t1.sum(axis)
        return _extreme(values, axis), _dimmed(
            np.sqrt(shadow / shadow.max()), self.is_seen.max(axis)
        )

    def surface(self, values: Floats32, axis: int, rays: slice) -> Image:
        """Return the surface that is met first by one who walks the box's slices `rays`."""
        values, t1 = (np.moveaxis(each, axis, 0)[rays] for each in (values, self.t1))
        is_seen = np.moveaxis(self.is_seen, axis, 0)[rays]
        is_brain = t1 > _PIAL_LEVEL
        first, is_hit = is_brain.argmax(axis=0), is_brain.any(axis=0)
        layers = np.clip(first + np.arange(-1, DEPTH_MM)[:, None, None], 0, len(t1) - 1)
        outer, inner = np.take_along_axis(t1, layers[:2], 0)
        # Whole voxels would shade as terraces.
        depth = first - np.minimum((inner - _PIAL_LEVEL) / np.maximum(inner - outer, 1e-3), 1)
        light = np.where(first == 0, inner, _shade(np.where(is_hit, depth, first.max()))) * is_hit
        return (
            _extreme(np.take_along_axis(values, layers, 0), 0) * is_hit,
            _dimmed(light, np.take_along_axis(is_seen, layers, 0).max(axis=0)),
        )


def on_box(volume: Volume) -> Floats32:
    return resample(volume, _box(), nearest=True).data


def plane_at(axis: int, position_mm: float) -> Grid:
    """Return one slice of the box."""
    vox_to_mm, shape = _box().vox_to_mm, SHAPE.copy()
    vox_to_mm[axis, 3], shape[axis] = position_mm, 1
    return Grid(tuple(shape.tolist()), vox_to_mm)


def _box() -> Grid:
    vox_to_mm = np.eye(4)
    vox_to_mm[:3, 3] = FIRST_MM
    return Grid(tuple(SHAPE.tolist()), vox_to_mm)


def _extreme(values: Floats32, axis: int) -> Floats32:
    low, high = values.min(axis), values.max(axis)
    return np.where(high > -low, high, low)


def _dimmed(anatomy: Floats32, is_seen: NDArray[np.bool_]) -> Floats32:
    return np.where(is_seen, anatomy, _UNSEEN * anatomy)


def _shade(depth_mm: Floats) -> Floats32:
    """Light a surface from the eye, and darken what lies deeper than its surroundings."""
    depth = gaussian(depth_mm, 0.6)
    facing = 1 / np.sqrt(1 + np.square(np.gradient(depth)).sum(axis=0))
    hollow = np.clip((depth - gaussian(depth, 4)) / 6, 0, 1)
    return (0.3 + 0.7 * facing) * (1 - 0.5 * hollow)
