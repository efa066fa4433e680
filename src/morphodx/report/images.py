"""Images as the bytes of a file, and as addresses that hold them."""

import base64
import io
import struct

import numpy as np
from isal import isal_zlib
from PIL import Image

_PNG_SIGNATURE, _BITS, _TRUE_COLOUR, _UP_FILTER = b"\x89PNG\r\n\x1a\n", 8, 2, 2
_DOTS_PER_METRE = 11_811  # 300 dpi, at which a figure is 183 mm wide: two columns of a journal


def jpeg_address(image: Image.Image, quality: int = 88) -> str:
    # Subsampled colour would smear the arrows.
    image.save(stream := io.BytesIO(), "jpeg", quality=quality, subsampling=0)
    return address(stream.getvalue(), "jpeg")


def png_address(image: Image.Image) -> str:
    image.save(stream := io.BytesIO(), "png", compress_level=4)
    return address(stream.getvalue(), "png")


def address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def figure_png(image: Image.Image) -> bytes:
    """Return an RGB image's file. Pillow's takes several times as long to make, and is larger."""
    rows = np.asarray(image).reshape(image.height, -1)
    # Each line names its filter, and then holds its difference from the line above.
    lines = np.empty((image.height, 1 + rows.shape[1]), np.uint8)
    lines[:, 0], lines[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", *image.size, _BITS, _TRUE_COLOUR),
        b"pHYs" + struct.pack(">II?", _DOTS_PER_METRE, _DOTS_PER_METRE, True),
        b"IDAT" + isal_zlib.compress(lines.data, 2),
        b"IEND",
    )
    return _PNG_SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
