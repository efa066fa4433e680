"""Turn a slice of a volume in RAS order the way that a reader expects it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from morphodx.features.frame import Frame
from morphodx.features.slices import Slices
from morphodx.image.volume import Floats
from morphodx.report.words import millimetres

_MARGIN_MM = 4


@dataclass(frozen=True, eq=False)
class View:
    """A window on the slices across `axis`. The person's left is on the left."""

    axis: int
    spacing_mm: Floats
    window: tuple[slice, ...]

    @classmethod
    def around(cls, content: NDArray[np.bool_], axis: int, spacing_mm: Floats) -> "View":
        """Return the view that just holds the true pixels of a slice; all of it if none is."""
        inside = np.argwhere(content if content.any() else ~content)
        margin = np.ceil(_MARGIN_MM / spacing_mm).astype(int)
        first = np.maximum(inside.min(axis=0) - margin, 0)
        end = np.minimum(inside.max(axis=0) + margin + 1, content.shape)
        return cls(axis, spacing_mm, tuple(map(slice, first, end)))

    @classmethod
    def of_slices(cls, slices: Slices) -> "View":
        return cls.around(
            slices.take(slices.frame.reach).max(axis=0), slices.axis, slices.spacing_mm
        )

    @classmethod
    def of_frame(cls, frame: Frame, axis: int) -> "View":
        return cls.around(frame.reach.max(axis), axis, np.delete(frame.grid.spacing_mm, axis))

    @property
    def size_mm(self) -> Floats:
        return self.spacing_mm * [part.stop - part.start for part in self.window]

    @property
    def sides(self) -> tuple[str, str]:
        return ("P", "A") if self.axis == 0 else ("L", "R")

    def upright(self, image: NDArray[Any]) -> NDArray[Any]:
        """Return the window's rows from the top down. Axes after the second are kept."""
        return image[self.window].swapaxes(0, 1)[::-1]

    def thumbnail(self, pixels: NDArray[np.uint8], longest: int) -> NDArray[np.uint8]:
        """Return the window upright and in square pixels, with `longest` on its longer side."""
        width, height = np.rint(longest * self.size_mm / self.size_mm.max()).astype(int)
        return np.asarray(Image.fromarray(self.upright(pixels)).resize((width, height)))


def position_label(axis: int, position_mm: float, space: str) -> str:
    return f"{space} {'xyz'[axis]} = {millimetres(position_mm)}"
