"""What the OASIS layouts share: IDs that name a visit, folders of repeats, and the CDR."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from morphodx.cohort.characteristics import names_of
from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.joins import join_rows, rows_without_scans
from morphodx.cohort.listing import Listing, Visit, one_per_visit
from morphodx.cohort.matching import Matcher, read_people
from morphodx.cohort.table import Table
from morphodx.cohort.tree import Tree
from morphodx.cohort.values import name_key
from morphodx.image.names import IMAGE_SUFFIX

# Not oasis_cross-sectional-reliability, which holds only the rescans.
OASIS1_TABLE = r"oasis_cross-sectional(-[\da-f]+)?( ?\(\d+\))?"
OASIS1_AGES = 'OASIS-1 has no patient under 60; --where "age >= 60" leaves out younger controls.'
SUFFIX = r"\.(?:nii|hdr|img)(?:\.gz)?"

_CDR_NAMES = set(map(name_key, names_of("cdr")))
_ANY_ID = re.compile(r"OAS[123]_?\d{4}")
_NEARLY_ALL = 0.9
_OUTLIER = "nilearn, which publishes these maps, withholds this one as an outlier"


def visit_of(visit_id: str, scan: str) -> Visit:
    """`OAS1_0061_MR2` is the second visit of the person `OAS1_0061`."""
    person, _, name = visit_id.rpartition("_")
    return Visit(person, name, scan)


def images_with(tree: Tree, hint: str) -> list[str]:
    """Return the images whose paths hold `hint`, but not the source of a BIDS data set."""
    return [name for name in tree.images if hint in name and not name.startswith("sourcedata/")]


def strangers(tree: Tree) -> list[Exclusion]:
    """Return the images that lie among OASIS's, and are none of them."""
    names = [] if _ANY_ID.search(str(tree.root.absolute())) else tree.images
    return [
        Exclusion(name, tree.path(name), "its path holds no OASIS ID")
        for name in names
        if not _ANY_ID.search(name)
    ]


def is_whole(tree: Tree, image: str) -> bool:
    """Return whether an image of `Tree.images` is one file, or a pair with both halves."""
    folder, _, name = image.rpartition("/")
    if ".hdr" in name[-7:]:
        return name.replace(".hdr", ".img") in tree.folders[folder]
    return ".img" not in name[-7:]


def raw_scan(tree: Tree, repeats: Sequence[str]) -> str | None:
    """Return the folder of a visit's repeats if it holds no other image; else the first repeat."""
    if not (whole := [repeat for repeat in repeats if is_whole(tree, repeat)]):
        return None
    folder = whole[0].rpartition("/")[0]
    stems = {IMAGE_SUFFIX.sub("", repeat.rpartition("/")[2]) for repeat in repeats}
    images = (IMAGE_SUFFIX.subn("", name) for name in tree.folders[folder])
    are_alone = {stem for stem, is_image in images if is_image} == stems
    is_folder = are_alone and len(whole) > 1 and len(stems) == len(repeats)
    return folder if is_folder else whole[0]


def of_one_kind(
    tree: Tree, found: Mapping[str, Sequence[tuple[str, str]]], kinds: Sequence[str]
) -> tuple[list[Visit], list[Visit], str]:
    """Return the visits with the first of `kinds` that nearly all have, the others, and that kind.

    `found` lists the kind and name of each image, by the visit's ID.
    """
    counts = Counter(kind for images in found.values() for kind in dict(images))
    most = max(counts[kind] for kind in kinds)
    chosen = next(kind for kind in kinds if counts[kind] >= _NEARLY_ALL * most)
    visits, lacking = [], []
    for visit_id, images in found.items():
        if names := [name for kind, name in images if kind == chosen]:
            visits += [visit_of(visit_id, tree.path(name).rstrip("/") or ".") for name in names]
        else:
            lacking.append(visit_of(visit_id, ""))
    return visits, lacking, chosen


def join_visits(visits: Iterable[Visit], table: Table, infix: str = "_") -> list[Exclusion]:
    """Join the row of each visit's ID, or else its person's; return the rows with no scan.

    `infix` stands between the person and the visit's name in an ID.
    """
    matcher = Matcher(table)
    used: set[int] = set()
    for visit in visits:
        rows: Sequence[int] = matcher.rows_of_person(visit.person)
        if rows:
            rows = matcher.visit_of(visit.person + infix + visit.name, rows)[1]
        join_rows(visit, table, rows)
        used.update(rows)
    return rows_without_scans(table, matcher.people, used)


def rated_listing(
    layout: str,
    tree: Tree,
    visits: Sequence[Visit],
    table: Path | None,
    *,
    lacking: Sequence[Visit],
    kind: str,
    choices: Sequence[str],
    outliers: Sequence[Visit] = (),
) -> Listing:
    """Join a table, if there is one, and label by CDR unless it has a diagnosis of its own."""
    visits, left_out = one_per_visit(visits, "it is there twice")
    left_out += strangers(tree)
    for visit in lacking:
        reason = f"the visit lacks the image that the cohort uses, {kind}, or half of its pair"
        left_out.append(Exclusion(visit.person, None, f"{reason}: {visit.name}"))
    left_out += [Exclusion(visit.person, visit.scan, _OUTLIER) for visit in outliers]
    choices = list(choices)
    if table is not None:
        left_out += join_visits([*visits, *lacking, *outliers], read_people(table))
        choices.append(f"Each scan takes the row of its own visit in {table.name}.")
    columns = {name_key(name) for name in {name for visit in visits for name in visit.cells}}
    label = classes = None
    if "diagnosis" not in columns and columns & _CDR_NAMES:
        label, classes = "CDR", "NC=0 AD=0.5,1,2,3"
        choices.append("A blank CDR is unknown, not 0.")
    return Listing.of(
        layout, tree, visits, left_out=left_out, choices=choices, label=label, classes=classes
    )
