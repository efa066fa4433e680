"""The raw scans of OASIS-2."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from morphodx.cohort.layouts import oasis_shared as oasis
from morphodx.cohort.listing import Listing
from morphodx.cohort.tree import Tree

NAME, RANK = "OASIS-2", -1

_RAW = "the raw repeats (RAW)"
_TABLE = r"oasis_longitudinal(_demographics)?(-[\da-f]+)?( ?\(\d+\))?"
# Only the folder says whose scan it is.
_REPEAT = re.compile(rf"/(OAS2_\d{{4}}_MR\d+)/(?:RAW/)?mpr-\d+(?:\.nifti)?{oasis.SUFFIX}$")


def recognise(tree: Tree) -> bool:
    return any(_repeats(tree))


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    repeats = defaultdict(list)
    for visit_id, name in _repeats(tree):
        repeats[visit_id, name.rpartition("/")[0]].append(name)
    found: dict[str, list[tuple[str, str]]] = {visit_id: [] for visit_id, _ in sorted(repeats)}
    for (visit_id, _), names in repeats.items():
        if (scan := oasis.raw_scan(tree, names)) is not None:
            found[visit_id].append((_RAW, scan))
    visits, lacking, kind = oasis.of_one_kind(tree, found, [_RAW])
    choices = [
        "A visit's raw repeats are averaged. If other images lie beside them, the first is taken.",
        "Group describes the whole follow-up, so it is not the label unless --label names it.",
    ]
    table = participants or tree.table(_TABLE)
    return oasis.rated_listing(
        NAME, tree, visits, table, lacking=lacking, kind=kind, choices=choices
    )


def _repeats(tree: Tree) -> Iterator[tuple[str, str]]:
    top = tree.root.absolute().as_posix()
    for name in oasis.images_with(tree, "mpr-"):
        if found := _REPEAT.search(f"{top}/{name}"):
            yield found[1], name
