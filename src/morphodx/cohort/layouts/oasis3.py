"""The MR sessions of OASIS-3."""

import re
from collections.abc import Iterator
from pathlib import Path

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.layouts.oasis3_tables import CLINICAL, join_tables
from morphodx.cohort.layouts.oasis_shared import images_with, strangers
from morphodx.cohort.listing import Listing, Visit, one_per_visit
from morphodx.cohort.tree import Tree

NAME, RANK = "OASIS-3", -1

_RULE = "a plain T1w before one with acq-, echo- or rec-, then the first run, then the first series"
_SESSION = re.compile(r"/(OAS3\d{4})_MR_(d\d+)/")
# The entities are those of raw scans only, so that no derivative is taken for one.
_T1 = re.compile(
    r"sub-(OAS3\d{4})_sess?-(d\d+)((?:_(?:acq|echo|rec|run)-[^\W_]+)*)_T1w\.nii(?:\.gz)?"
)
_NUMBERED = [re.compile(pattern) for pattern in (r"_run-(\d+)", r"_echo-(\d+)", r"/anat(\d+)/")]


def recognise(tree: Tree) -> bool:
    """Scans that were moved out of their session folders count only beside OASIS's own table."""
    top = tree.root.absolute().as_posix()
    if any(_SESSION.search(f"{top}/{name}") for name, _ in _t1_scans(tree)):
        return True
    return any(_t1_scans(tree)) and any(re.search(CLINICAL, name) for name in tree.tables)


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    visits, left_out = one_per_visit((_image(tree, *scan) for scan in _t1_scans(tree)), _RULE)
    sessions = {m.groups() for folder in tree.folders if (m := _SESSION.search(f"/{folder}/"))}
    for person, name in sorted(sessions - {(visit.person, visit.name) for visit in visits}):
        left_out.append(Exclusion(person, None, f"an MR session has no T1w image: {name}"))
    joined = join_tables(visits, tree, participants, window_days)
    return Listing.of(
        NAME,
        tree,
        visits,
        left_out=[*left_out, *strangers(tree), *joined.left_out],
        choices=[f"Of a session's images, the one taken is: {_RULE}.", *joined.choices],
        label=joined.label,
        classes=joined.classes,
    )


def _t1_scans(tree: Tree) -> Iterator[tuple[str, re.Match[str]]]:
    for name in images_with(tree, "OAS3"):
        if found := _T1.fullmatch(name, name.rfind("/") + 1):
            yield name, found


def _image(tree: Tree, name: str, found: re.Match[str]) -> Visit:
    person, session, entities = found.groups()
    is_special = entities.count("_") > entities.count("_run-")
    numbers = (int(m[1]) if (m := pattern.search(f"/{name}")) else 0 for pattern in _NUMBERED)
    visit = Visit(person, session, tree.path(name), int(session[1:]), (is_special, *numbers))
    if (folder := _SESSION.search(f"/{name}")) and folder[1] != person:
        visit.problem = f"{visit.scan} lies in a folder of {folder[1]}. Move it, or remove it"
    return visit
