import io

import numpy as np
import pytest
from PIL import Image

from morphodx.report.images import figure_png


@pytest.mark.parametrize("shape", [(1, 1), (7, 13), (300, 500)])
def test_a_figures_file_is_sound_and_loses_nothing(rng, shape):
    pixels = rng.integers(256, size=(*shape, 3), dtype=np.uint8)

    png = figure_png(Image.fromarray(pixels))

    Image.open(io.BytesIO(png)).verify()  # every chunk's checksum
    np.testing.assert_array_equal(Image.open(io.BytesIO(png)), pixels, strict=True)
