"""DATA, a table or a folder, as a table with a row for each scan."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.layouts import known_layouts, read_folder
from morphodx.cohort.listing import Listing, Visit
from morphodx.cohort.people import people_of
from morphodx.cohort.scan_paths import scan_path
from morphodx.cohort.suggestions import ChoiceNeeded
from morphodx.cohort.table import Table
from morphodx.cohort.table_files import NoHeader, read_table
from morphodx.cohort.tree import Tree
from morphodx.runtime.defaults import WINDOW_DAYS
from morphodx.runtime.errors import MorphodxError


@dataclass(frozen=True, eq=False)
class Found:
    """`rows` has `participant_id`, `scan` and `row`, under the table's index."""

    table: Table
    rows: pd.DataFrame
    listing: Listing | None = None

    @cached_property
    def visits(self) -> dict[int, Visit]:
        return dict(enumerate(self.listing.table.visits)) if self.listing else {}

    @property
    def layout(self) -> str:
        return self.listing.layout if self.listing else "table"

    @property
    def left_out(self) -> tuple[Exclusion, ...]:
        return self.listing.left_out if self.listing else ()

    def census(self) -> str:
        people, scans = self.rows["participant_id"].nunique(), self.rows["scan"].count()
        return f"Found {people} people and {scans} scans ({self.layout})."

    def check_settled(self, rows: Iterable[int]) -> None:
        """Refuse to use a visit that is in doubt."""
        visits = self.visits
        if problems := [visits[row].problem for row in rows if visits and visits[row].problem]:
            count = f" In all, {len(problems)} visits are in doubt." if len(problems) > 1 else ""
            raise MorphodxError(f"{problems[0]}.{count}")

    def nothing_matched(self) -> MorphodxError:
        """Return the error for a folder in which no scan has a row of a table."""
        folder, first = self.table.path, self.visits.get(0)
        if first is None:
            reasons = commonest(each.reason for each in self.left_out if each.scan)
            return MorphodxError(f"{folder} holds no scan to analyse. {reasons}".strip())
        if not first.unknown:
            problem = f"{folder} holds no table of its people. Name one with --participants."
            return ChoiceNeeded(problem, self.census(), {"participants": "TABLE"})
        problem = f"No scan in {folder} has a row in the table. For {first.scan}, {first.unknown}."
        if any(words in first.unknown for words in ("no ID", "no row", "has no clinical")):
            problem += " IDs are text, so 001 is not 1. Check them, and --participants."
        return MorphodxError(problem)


def commonest(reasons: Iterable[str]) -> str:
    counts = Counter(reason.partition(": ")[0] for reason in reasons).most_common(5)
    return "; ".join(f"{reason} ({count})" for reason, count in counts)


def find(
    data: Path,
    participants: Path | None = None,
    window_days: float = WINDOW_DAYS,
    *,
    raw: bool = False,
) -> Found:
    if not window_days >= 0:
        raise MorphodxError(f"--window must be 0 or more days; got {window_days}.")
    if data.is_dir():
        tree = Tree.of(data)
        layouts = known_layouts(tree, raw=raw)
        return _of_listing(read_folder(tree, layouts, participants, window_days, raw=raw))
    if participants is not None:
        raise MorphodxError(
            f"--participants goes with a folder of scans, and {data} is not a folder. Give the "
            "folder, or a table with a 'scan' column alone."
        )
    try:
        table = read_table(data, known_column="scan")
    except NoHeader as error:
        other_way = "Or give the folder of scans; a study takes this table with --participants."
        raise MorphodxError(f"{error} {other_way}") from None
    scans = table.column("scan").map(lambda cell: scan_path(table, cell))
    rows = pd.DataFrame({"participant_id": people_of(table), "scan": scans, "row": scans.index})
    return Found(table, rows)


def find_in_layout(
    folder: Path, participants: Path | None = None, *, raw: bool = False
) -> Found | None:
    tree = Tree.of(folder)
    if not (layouts := known_layouts(tree, raw=raw)):
        return None
    return _of_listing(read_folder(tree, layouts, participants, WINDOW_DAYS, raw=raw))


def _of_listing(listing: Listing) -> Found:
    table = listing.table
    own_rows = [visit.rows[-1][1] if visit.rows else 0 for visit in table.visits]
    return Found(table, table.cells[["participant_id", "scan"]].assign(row=own_rows), listing)
