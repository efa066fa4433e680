"""Turn slices into colours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL.ImageColor import getrgb

from morphodx.report.figures.sheet import Pixels

Values = NDArray[Any]

MAGENTA, GREEN, AMBER = "#e040e0", "#19e68c", "#ffc233"
_WHITE = 240
_BACKDROP = 0.6  # anatomy under a map is dimmed, so that the map stands out


@dataclass(frozen=True)
class Scale:
    """Colours for a quantity. Near zero they fade, and the anatomy shows through."""

    title: str
    limit: float
    signed: bool = False

    @classmethod
    def fitted(
        cls, title: str, values: Values, *, signed: bool = False, least: float = 0.1
    ) -> "Scale":
        """Return a scale that ends at a round number past all but the most extreme values.

        It reaches `least`, as a scale fitted to noise would paint that in the strongest colours.
        """
        sizes = np.abs(values[np.isfinite(values)])
        top = max(float(np.quantile(sizes, 0.995)) if sizes.size else 0, least)
        steps = np.array([1, 2, 3, 4, 6, 8, 10]) * 10 ** np.floor(np.log10(top))
        return cls(title, float(steps[np.searchsorted(steps, top)]), signed)

    @property
    def ticks(self) -> Values:
        return np.linspace(-self.limit if self.signed else 0, self.limit, 3)

    @property
    def tick_labels(self) -> list[str]:
        return [f"{tick:g}".replace("-", "−") for tick in self.ticks]

    def rgba(self, share: Values) -> Pixels:
        """Return the colour and opacity of shares of the limit, from -1 to 1."""
        if self.signed:
            colours = colormaps["RdBu_r"](0.5 + 0.45 * share, bytes=True)
        else:
            colours = colormaps["plasma"](share, bytes=True)
        colours[..., 3] = 255 * np.minimum(4 * np.abs(share), 1)
        return colours

    def paint(self, values: Values, anatomy: Values) -> Pixels:
        colours = self.rgba(np.clip(np.nan_to_num(values) / self.limit, -1, 1))
        opacity = colours[..., 3:] / np.float32(255)
        return (opacity * colours[..., :3] + (1 - opacity) * backdrop(anatomy)).astype(np.uint8)

    def bar(self) -> Pixels:
        values = np.linspace(self.ticks[0], self.limit, 256)[None]
        return self.paint(values, np.ones_like(values))


def brightness(image: Values) -> Values:
    """Return an image of any intensity scale from 0 to 1."""
    low, high = np.quantile(image, [0, 0.995])
    return np.clip((image - low) / ((high - low) or 1), 0, 1)


def grey(image: Values) -> Pixels:
    return overlay(image, image)


def backdrop(image: Values) -> Pixels:
    return grey(_BACKDROP * image)


def backdrop_level(image: Values) -> NDArray[np.uint8]:
    """Return one channel of `backdrop`."""
    return (_WHITE * np.clip(_BACKDROP * image, 0, 1)).astype(np.uint8)


def overlay(magenta: Values, green: Values) -> Pixels:
    """Return grey where two images from 0 to 1 agree, and the brighter one's colour elsewhere."""
    channels = np.stack([magenta, green, magenta], axis=-1)
    return (_WHITE * np.clip(channels, 0, 1)).astype(np.uint8)


def marked(points: NDArray[np.bool_], anatomy: Values) -> Pixels:
    pixels = backdrop(anatomy)
    pixels[points] = getrgb(GREEN)
    return pixels
