"""The layouts of folders, one module each.

A module has `recognise(tree) -> bool` and `read(tree, participants, window_days) -> Listing`.
Where several recognise a folder, the lowest `RANK` (0 if not set) is read; a tie is refused.
One that offers both raw and aligned images also has `read_raw`, for preprocessing.
One whose maps may lie beside raw heads sets `HOLDS_MAPS`.
"""

import pkgutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from morphodx.cohort.layouts import folder
from morphodx.cohort.listing import Listing
from morphodx.cohort.tree import Tree
from morphodx.runtime.errors import MorphodxError


def known_layouts(tree: Tree, *, raw: bool = False) -> list[ModuleType]:
    """Return the layouts that recognise a folder, the one to read first.

    Where `raw` heads are wanted, maps that lie beside them must not hide them.
    """
    names = (module.name for module in pkgutil.iter_modules(__path__, f"{__name__}."))
    layouts = (layout for layout in map(import_module, names) if hasattr(layout, "recognise"))
    layouts = (layout for layout in layouts if not (raw and hasattr(layout, "HOLDS_MAPS")))
    return sorted((layout for layout in layouts if layout.recognise(tree)), key=_rank)


def read_folder(
    tree: Tree,
    layouts: list[ModuleType],
    participants: Path | None,
    window_days: float,
    *,
    raw: bool = False,
) -> Listing:
    """Read a folder in the first of its `known_layouts`, or else as a plain folder of scans."""
    first, *others = layouts or [folder]
    if others and _rank(first) == _rank(others[0]):
        raise MorphodxError(
            f"{tree.root} mixes two layouts, {_name(first)} and {_name(others[0])}, which cannot "
            "be one cohort. Name the folder that holds one of them, or move the other away."
        )
    read = getattr(first, "read_raw", first.read) if raw else first.read
    listing: Listing = read(tree, participants, window_days)
    unread = (f"Files in the {_name(other)} layout are here too, and not used." for other in others)
    return replace(listing, choices=(*listing.choices, *unread))


def _rank(layout: ModuleType) -> int:
    return getattr(layout, "RANK", 0)


def _name(layout: ModuleType) -> str:
    return getattr(layout, "NAME", layout.__name__.rpartition(".")[2])
