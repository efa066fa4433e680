"""Fill a template into one HTML file that needs no other."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from PIL import Image

from morphodx.report import words

_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"compress_level": 1},
    "jpeg": {"quality": 88, "subsampling": 0},  # subsampled colour would smear the arrows
}


def write_page(path: Path, template: str | None = None, **content: Any) -> None:
    """Write a template; by default, the one that has the file's name."""
    page = _environment().get_template(template or path.name).render(content)
    path.write_text(page, encoding="utf-8")


def encode(image: Image.Image, kind: str) -> bytes:
    stream = io.BytesIO()
    image.save(stream, kind, **_OPTIONS[kind])
    return stream.getvalue()


def embed(image: Image.Image, png: bytes | None = None) -> str:
    """Return a data address. Brains are several times smaller as JPEG, and charts as PNG."""
    jpeg = encode(image, "jpeg")
    kind, data = ("png", png) if png and len(png) < len(jpeg) else ("jpeg", jpeg)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("morphodx.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = words
    environment.tests["missing"] = pd.isna
    return environment
