"""A figure laid out by hand, in inches from its top left corner.

An Axes costs more to build and draw than a brain slice does, so only charts have one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, Bbox, Transform
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from morphodx.report.images import png_of

Pixels = NDArray[np.uint8]  # (rows, columns, RGB), the top row first

WIDTH = 9.0
INK, MUTED, RULE = "#1b2430", "#5b6675", "#d5dae1"
# Okabe and Ito's colours, which stay apart under every common colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

_DPI = 240
_FONT = "DejaVu Sans"  # comes with matplotlib
_LONGEST_LABEL, _LONGEST_NAME = 16, 48
_STYLE: dict[Any, Any] = {
    "font.family": _FONT,
    "font.size": 9,
    "text.color": INK,
    "text.hinting": "no_hinting",  # it is slow, and of no use at this resolution
    "text.parse_math": False,  # a class name may hold dollar signs
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> float:
        return self.left + self.width / 2

    @property
    def middle(self) -> float:
        return self.top + self.height / 2

    @property
    def corners(self) -> list[tuple[float, float]]:
        left, top, right, bottom = self.left, self.top, self.right, self.bottom
        return [(left, top), (right, top), (right, bottom), (left, bottom)]


class _ShownFigure(Figure):
    """A notebook draws a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return png_of(rasterise(self))


class Sheet:
    def __init__(self, height: float, width: float = WIDTH) -> None:
        self.figure: Figure = _ShownFigure(figsize=(width, height), dpi=_DPI)
        self._to_fraction = Affine2D().scale(1 / width, -1 / height).translate(0, 1)
        self._to_pixels = self._to_fraction + self.figure.transFigure

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"ha": "center", "va": "center"} | style
        self.figure.text(x, y, text, transform=self._to_pixels, **style)

    def picture(self, box: Box, pixels: Pixels) -> None:
        self.figure.add_artist(_Picture(pixels, box, self._to_pixels))

    def sides(self, box: Box, letters: Sequence[str]) -> None:
        """Mark the left and right edges of a brain picture."""
        for x, letter in zip((box.left + 0.09, box.right - 0.09), letters, strict=True):
            self.text(x, box.top + 0.11, letter, color="white", size=8)

    def lines(self, segments: Any, **style: Any) -> None:
        self.figure.add_artist(LineCollection(segments, transform=self._to_pixels, **style))

    def polygons(self, corners: Any, **style: Any) -> None:
        self.figure.add_artist(PolyCollection(corners, transform=self._to_pixels, **style))

    def axes(self, box: Box) -> Axes:
        left, bottom, width, height = _bounds(box.corners, self._to_fraction).bounds
        axes = self.figure.add_axes((left, bottom, width, height))
        # Fixed places spare matplotlib a search through the ticks.
        axes.xaxis.set_label_coords(0.5, -0.3 / box.height)
        axes.yaxis.set_label_coords(-0.4 / box.width, 0.5)
        axes.set_title("", y=1)
        return axes


@contextmanager
def house_style() -> Iterator[None]:
    """Draw the same figure whatever the user's own matplotlib settings are."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        yield


@house_style()
def rasterise(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombytes("RGB", canvas.get_width_height(), canvas.buffer_rgba(), "raw", "RGBX")


@house_style()
def mark_simulated(figure: Figure) -> None:
    """Say so on the figure itself, which may travel without its page."""
    figure.text(0.997, 0.5, "Simulated data", rotation=90, ha="right", va="center", color=MUTED)


def is_chart(figure: Figure) -> bool:
    return not any(isinstance(artist, _Picture) for artist in figure.artists)


def class_labels(classes: Sequence[str]) -> dict[str, str]:
    """Return the classes' names in figures: numbered, if one is too long or the font lacks it."""
    if all(len(name) <= _LONGEST_LABEL and drawable(name) == name for name in classes):
        return {name: name for name in classes}
    return {name: f"Class {number}" for number, name in enumerate(classes, start=1)}


def drawable(name: str) -> str:
    """Return a user's name for a recipe or a pipeline, as far as the room and the font allow."""
    font = font_manager.get_font(font_manager.findfont(_FONT))
    name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
    return "".join(letter if font.get_char_index(ord(letter)) else "?" for letter in name)


class _Picture(Artist):
    """An image that Pillow scales in 8 bits, far faster than matplotlib does in floats."""

    zorder = 0

    def __init__(self, pixels: Pixels, box: Box, to_pixels: Transform) -> None:
        super().__init__()
        self._pixels, self._box = pixels, box
        self.set_transform(to_pixels)

    def get_window_extent(self, renderer: RendererBase | None = None) -> Bbox:
        return _bounds(self._box.corners, self.get_transform())

    def draw(self, renderer: RendererBase) -> None:
        extent = self.get_window_extent()
        zoom = renderer.get_image_magnification()
        width, height = (max(round(zoom * side), 1) for side in extent.size)
        image = Image.fromarray(self._pixels[::-1])
        scaled = image.resize((width, height), Image.Resampling.BILINEAR)
        context = renderer.new_gc()
        renderer.draw_image(
            context, round(extent.x0), round(extent.y0), np.array(scaled.convert("RGBA"))
        )
        context.restore()


def _bounds(points: ArrayLike, transform: Transform) -> Bbox:
    moved = transform.transform(points)
    return Bbox([moved.min(axis=0), moved.max(axis=0)])
