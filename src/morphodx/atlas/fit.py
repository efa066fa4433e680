"""Judge by content whether a scan lies in a standard space, since headers lie."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.atlas.spaces import STANDARD_SPACES, Space
from morphodx.atlas.template import Template, template_on
from morphodx.image.volume import Volume

MIN_TEMPLATE_FIT = 0.3


def template_fit(data: NDArray[Any], template: Template) -> float:
    a, b = data[template.brain], template.t1[template.brain]
    return float(np.corrcoef(a, b)[0, 1]) if a.size and a.std() else 0.0


def recognise_space(volume: Volume) -> tuple[Space, float]:
    fits = [(s, template_fit(volume.data, template_on(volume.grid, s))) for s in STANDARD_SPACES]
    return max(fits, key=lambda pair: pair[1])
