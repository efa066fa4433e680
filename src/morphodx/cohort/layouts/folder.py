"""Any folder of scans, matched to a table of people by the IDs in their paths."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import day_in
from morphodx.cohort.joins import join_candidates, rows_without_scans
from morphodx.cohort.listing import Listing, Visit, one_per_visit
from morphodx.cohort.matching import Matcher, read_people, without_id
from morphodx.cohort.people import id_in_path
from morphodx.cohort.tree import Tree
from morphodx.cohort.visit_names import visit_in
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.runtime.errors import MorphodxError

NAME = "folder of scans"
_RULE = "one named as a T1 before others, an image file before DICOM, then the first repeat"
_T1 = re.compile(r"(?<![a-z])t1|mp-?rage|spgr|mpr", re.IGNORECASE)
_OTHERS = r"(?:t2w?|t2star|flair|pdw|dwi|dti|bold|pet|swi|(?:brain)?masks?|[adf]?seg|labels?(?!-))"
# As a word of the file's name, or as the whole name of a folder.
_NOT_T1 = re.compile(
    rf"(?<![a-z\d]){_OTHERS}(?:(?![a-z\d])[^/]*$)|(?<![^/]){_OTHERS}/", re.IGNORECASE
)
_TIMEPOINT = re.compile(r"(?<![^/])t\d(?![^/])", re.IGNORECASE)
_REPEAT = re.compile(r"(?<![a-z])(?:mpr|run|rep|repeat)[-_]?(\d+)", re.IGNORECASE)


def read(tree: Tree, participants: Path | None, window_days: float) -> Listing:
    if not (scans := tree.scans):
        raise MorphodxError(
            f"{tree.root} holds no NIfTI, Analyze or MGZ file and no folder of .dcm files. "
            "Unpack any archives, or list the scans in a table with a 'scan' column."
        )
    return listing_of(NAME, tree, {name: name for name in scans}, participants, window_days)


def listing_of(
    layout: str,
    tree: Tree,
    scans: Mapping[str, str],
    participants: Path | None,
    window_days: float,
    *,
    left_out: Iterable[Exclusion] = (),
    choices: Iterable[str] = (),
) -> Listing:
    """Match scans to `participants`, or to the one table of people in the folder.

    `scans` maps each name in the tree to the text in which to look for IDs: the name itself, or
    the name without a prefix that a tool has put before the ID.
    """
    if (path := participants or table_in(tree)) is None:
        visits = [Visit(_unlisted(text), name, tree.path(name)) for name, text in scans.items()]
        return Listing.of(layout, tree, visits, left_out=left_out, choices=choices)
    matcher = Matcher(table := read_people(path))
    rows_of, strangers, passed_over = _match(matcher, tree, scans)
    visits, others = _one_per_visit(tree, list(rows_of))
    source = f"sheet {table.sheet} of {path.name}" if table.sheet else path.name
    choices = [*choices, f"Scans are matched to {source} by the IDs in their paths."]
    if others:
        choices.append(f"Of a visit's images, the one taken is: {_RULE}.")
    rows_of = {visit: rows_of[visit] for visit in visits}
    used, more = join_candidates(
        rows_of, table, matcher.rows_of_person, matcher.visits, window_days
    )
    left_out = [_with_person(each, matcher, tree) for each in left_out]
    # Someone whose only scans are left out has a reason already.
    explained = {each.participant_id for each in left_out} - {visit.person for visit in visits}
    unexplained = {row: who for row, who in matcher.people.items() if who not in explained}
    unscanned = rows_without_scans(table, unexplained, used)
    left_out = [*left_out, *passed_over, *others, *unscanned]
    return Listing.of(layout, tree, visits + strangers, left_out=left_out, choices=choices + more)


def _match(
    matcher: Matcher, tree: Tree, scans: Mapping[str, str]
) -> tuple[dict[Visit, Sequence[int]], list[Visit], list[Exclusion]]:
    """Return the rows that fit each scan, the scans of no one in the table, and what is no T1."""
    paths = {tree.path(name): text for name, text in scans.items()}
    by_file = {scan: rows for scan in paths if (rows := matcher.rows_of_file(scan))}
    taken = {row for rows in by_file.values() for row in rows}
    rows_of: dict[Visit, Sequence[int]] = {}
    strangers, passed_over = [], []
    # Folders T0, T1 and T2 are timepoints, and not contrasts, if the table or a T0 says so.
    has_timepoints = any(map(_TIMEPOINT.fullmatch, matcher.visit_keys)) or any(
        folder[-2:].lower() == "t0" and _TIMEPOINT.search(folder) for folder in tree.folders
    )
    for scan, text in paths.items():
        if own := by_file.get(scan):
            rows_of[Visit(matcher.people[own[0]], matcher.visits.get(own[0], text), scan)] = own
            continue
        named = matcher.rows_in_path(text)
        if not named:
            unknown = f"its path holds no ID of {matcher.table.path.name}"
            strangers.append(Visit(_unlisted(text), text, scan, unknown=unknown))
            continue
        person = matcher.people[named[0]]
        rest = without_id(text, person)
        name = ""
        if has_timepoints and not visit_in(rest) and (found := _TIMEPOINT.search(rest)):
            name, rest = found[0], rest[: found.start()] + rest[found.end() :]
        name, fit = matcher.visit_of(rest, matcher.rows_of_person(person), name)
        day = day_in(rest)
        visit = Visit(person, name or (str(date.fromordinal(day)) if day else ""), scan, day)
        if _NOT_T1.search(rest):
            passed_over.append(Exclusion(person, scan, "its path says that it is no T1"))
        elif taken and taken.issuperset(fit):
            passed_over.append(Exclusion(person, scan, "the table's 'scan' column names another"))
        else:
            rows_of[visit] = [row for row in fit if row not in taken] if taken else fit
        for row in named:
            if matcher.people[row] != person:
                visit.name = text
                visit.problem = (
                    f"{scan} holds the IDs of both {person} and {matcher.people[row]}. Rename "
                    "it, or list the scans in a table with a 'scan' column"
                )
    return rows_of, strangers, passed_over


def _with_person(left: Exclusion, matcher: Matcher, tree: Tree) -> Exclusion:
    """Give a scan that a layout left out its ID in the table, if it has one."""
    folder = (left.scan or "").removeprefix(tree.path("")).rpartition("/")[0]
    rows = matcher.rows_in_path(f"{folder}/{left.participant_id}")
    return replace(left, participant_id=matcher.people[rows[0]]) if rows else left


def _one_per_visit(tree: Tree, images: list[Visit]) -> tuple[list[Visit], list[Exclusion]]:
    if len({(image.person, image.name) for image in images}) < len(images):
        for image in images:
            name = without_id(image.scan.removeprefix(tree.path("")), image.person)
            repeats = tuple(map(int, _REPEAT.findall(name)))
            image.rank = (not _T1.search(name), not IMAGE_SUFFIX.search(name), repeats)
    return one_per_visit(images, _RULE)


def _unlisted(text: str) -> str:
    return id_in_path(text) or IMAGE_SUFFIX.sub("", text)


def table_in(tree: Tree) -> Path | None:
    """Return the table at the top of the folder, or else one level down, that has IDs."""
    own = tuple(f"{folder}/" for folder in tree.results)
    for depth in (0, 1):
        names = [n for n in tree.tables if n.count("/") == depth and not n.startswith(own)]
        names = [n for n in names if Path(n).stem.lower() == "participants"] or names
        if len(names) > 1 or depth:
            names = [name for name in names if _lists_people(tree.root / name)]
        if names:
            return tree.only_table(names)
    return None


def _lists_people(path: Path) -> bool:
    try:
        return len(read_people(path).cells) > 1
    except MorphodxError:
        return False
