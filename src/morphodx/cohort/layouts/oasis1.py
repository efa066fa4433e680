"""The discs of OASIS-1."""

import re
from collections import defaultdict
from pathlib import Path

from morphodx.cohort.layouts import oasis_shared as oasis
from morphodx.cohort.listing import Listing
from morphodx.cohort.tree import Tree
from morphodx.runtime.errors import MorphodxError

NAME, RANK = "OASIS-1", -1

_RAW, _AVERAGE = "the raw repeats (RAW)", "the averaged head (sbj_111)"
# In the order of choice, by what follows `_mpr` in the name. The n counts the repeats averaged.
_KINDS = {
    "the brain in T88 space (t88_masked_gfc)": r"_n\d+_anon_111_t88_masked_gfc",
    _RAW: r"-\d+_anon",
    _AVERAGE: r"_n\d+_anon_sbj_111",
    "the head in T88 space (t88_gfc)": r"_n\d+_anon_111_t88_gfc",
}
_ID = r"OAS1_\d{4}_MR\d"
_IMAGE = re.compile(rf"({_ID})_mpr(?:({')|('.join(_KINDS.values())})){oasis.SUFFIX}")
_NOTES = re.compile(rf"(?:.*/)?({_ID})\.txt")
_COLUMNS = ("M/F", "Hand", "Age", "Educ", "SES", "MMSE", "CDR", "eTIV", "nWBV", "ASF")


def recognise(tree: Tree) -> bool:
    """Files that were gathered in one folder count only beside OASIS's own table."""
    paths = [(name, found) for name in oasis.images_with(tree, "OAS1_") if (found := _parse(name))]
    if any(f"{found[1]}/" in f"{tree.root.absolute()}/{name}" for name, found in paths):
        return True
    return bool(paths) and any("oasis_cross-sectional" in name for name in tree.tables)


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    return _read(tree, participants, list(_KINDS))


def read_raw(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    """Take only heads at their true size, which volumes in ml need: T88 has rescaled them."""
    listing = _read(tree, participants, [_RAW, _AVERAGE])
    if not listing.table.visits:
        raise MorphodxError(
            f"{tree.root} holds no whole RAW or SUBJ_111 image of OASIS-1, and T88 images are not "
            "at the head's true size. Unpack the RAW folders too."
        )
    return listing


def _read(tree: Tree, participants: Path | None, wanted: list[str]) -> Listing:
    notes = {m[1]: m[0] for name in tree.files if name[-1] == "t" and (m := _NOTES.fullmatch(name))}
    found: dict[str, list[tuple[str, str]]] = {visit_id: [] for visit_id in notes}
    repeats, kinds = defaultdict(list), list(_KINDS)
    for name in oasis.images_with(tree, "OAS1_"):
        if image := _parse(name):
            images, kind = found.setdefault(image[1], []), kinds[(image.lastindex or 0) - 2]
            if kind == _RAW:
                repeats[image[1], name.rpartition("/")[0]].append(name)
            elif oasis.is_whole(tree, name):
                images.append((kind, name))
    for (visit_id, _), names in repeats.items():
        if (scan := oasis.raw_scan(tree, names)) is not None:
            found[visit_id].append((_RAW, scan))
    visits, lacking, kind = oasis.of_one_kind(tree, dict(sorted(found.items())), wanted)

    choices = [f"Every visit is given by {kind}; its other images are not used."]
    table = participants or tree.table(oasis.OASIS1_TABLE)
    if table is None and notes:
        choices.append("There is no table, so each scan takes the text file of its own visit.")
        for visit in visits:
            if file := notes.get(f"{visit.person}_{visit.name}"):
                visit.cells = _read_notes(tree.root / file)
            else:
                visit.unknown = "there is no table, and the visit has no text file"
    choices.append(oasis.OASIS1_AGES)
    return oasis.rated_listing(
        NAME, tree, visits, table, lacking=lacking, kind=kind, choices=choices
    )


def _parse(name: str) -> re.Match[str] | None:
    return _IMAGE.fullmatch(name, name.rfind("/") + 1)


def _read_notes(path: Path) -> dict[str, str]:
    """Return the `KEY: value` lines of a visit's text file, under the table's names."""
    try:
        lines = path.read_text(encoding="latin-1").splitlines()
    except OSError as error:
        raise MorphodxError(f"{path} cannot be read: {error.strerror}. Copy it again.") from error
    pairs = (line.partition(":") for line in reversed(lines))
    values = {key.strip().upper(): value.strip() for key, _, value in pairs}
    return {column: values.get(column.upper(), "") for column in _COLUMNS}
