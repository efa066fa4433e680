"""CAT12's maps: mwp1*, m0wp1* and wp1*, in mri/ or beside the scans."""

import re
from pathlib import Path

from morphodx.cohort.layouts.maps import maps_by, read_prefixed
from morphodx.cohort.listing import Listing
from morphodx.cohort.tree import Tree

NAME = "CAT12"
RANK = 1
HOLDS_MAPS = True
_HINT = re.compile("wp[123]")


def recognise(tree: Tree) -> bool:
    return any(maps_by(tree, NAME, _HINT))


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    return read_prefixed(NAME, tree, list(maps_by(tree, NAME, _HINT)), participants, window_days)
