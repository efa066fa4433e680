"""Images as the bytes of a file, and as addresses that hold them."""

import base64
import io

from PIL import Image

_PRINT_DPI = 300  # at which a figure is 183 mm wide: two columns of a journal


def jpeg_address(image: Image.Image, quality: int = 88) -> str:
    # Subsampled colour would smear the arrows.
    image.save(stream := io.BytesIO(), "jpeg", quality=quality, subsampling=0)
    return address(stream.getvalue(), "jpeg")


def png_address(image: Image.Image) -> str:
    return address(png_of(image, compress_level=4), "png")


def address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def png_of(image: Image.Image, compress_level: int = 1) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "png", compress_level=compress_level, dpi=(_PRINT_DPI, _PRINT_DPI))
    return stream.getvalue()
