"""The grey-matter maps of OASIS-1, as nilearn or `morphodx fetch oasis-vbm` saves them."""

import re
from collections.abc import Iterator
from pathlib import Path

from morphodx.cohort.layouts import oasis_shared as oasis
from morphodx.cohort.listing import Listing
from morphodx.cohort.tree import Tree

NAME, RANK = "nilearn's OASIS maps", -1

_KINDS = {
    "mwrc": "the grey-matter map made with DARTEL (mwrc1)",
    "mwc": "the grey-matter map made without DARTEL (mwc1)",
}
# The archives hold these maps, but nilearn's `fetch_oasis_vbm` never returns them.
_OUTLIERS = {
    (_KINDS[prefix], f"OAS1_{number:04d}", "MR1")
    for prefix, numbers in {
        "mwrc": (27, 57, 66, 83, 122, 157, 222, 269, 282, 287, 309, 428),
        "mwc": (390,),
    }.items()
    for number in numbers
}
_MAP = re.compile(r"(mwr?c)([12])(OAS1_\d{4}_MR\d)_mpr_anon_fslswapdim_bet\.nii(?:\.gz)?")


def recognise(tree: Tree) -> bool:
    return any(_maps(tree))


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    found: dict[str, list[tuple[str, str]]] = {}
    for name, (prefix, tissue, visit_id) in _maps(tree):
        images = found.setdefault(visit_id, [])
        if tissue == "1":
            images.append((_KINDS[prefix], name))
    visits, lacking, kind = oasis.of_one_kind(tree, found, list(_KINDS.values()))
    outliers = [visit for visit in visits if (kind, visit.person, visit.name) in _OUTLIERS]
    visits = [visit for visit in visits if visit not in outliers]
    choices = [f"Every visit is given by {kind}; its other maps are not used.", oasis.OASIS1_AGES]
    table = participants or tree.table(oasis.OASIS1_TABLE)
    return oasis.rated_listing(
        NAME, tree, visits, table, lacking=lacking, kind=kind, choices=choices, outliers=outliers
    )


def _maps(tree: Tree) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name in oasis.images_with(tree, "OAS1_"):
        if found := _MAP.fullmatch(name, name.rfind("/") + 1):
            yield name, found.groups()
