"""The clinical tables of OASIS-3, which count days from each person's entry into the study."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from morphodx.cohort.characteristics import names_of, without_codes
from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import DAYS_IN_YEAR
from morphodx.cohort.joins import join_by_id, join_nearest, window_rule
from morphodx.cohort.layouts.oasis_shared import join_visits
from morphodx.cohort.listing import GAP, Visit
from morphodx.cohort.matching import read_people
from morphodx.cohort.people import people_of
from morphodx.cohort.table import Table
from morphodx.cohort.tree import Tree
from morphodx.cohort.values import is_missing, number, text_key, value_key

CLINICAL = r"OASIS3_UDSb4_cdr( ?\(\d+\))?"
_OLDER_CLINICAL = r"[^/]*ADRC[^/]*"
_DEMOGRAPHICS = r"OASIS3_demographics( ?\(\d+\))?"

_SEXES = {"1": "M", "2": "F"}
_DAY_IN_LABEL = re.compile(r"_d(-?\d+)$")
_NORMAL = ("cognitively normal", "no dementia")
_ALZHEIMERS = re.compile(r"ad dem(?!.*cannot be primary)|dat\b")
_UNCERTAIN = ("unc", "incipient", "0.5 in memory")
_DIAGNOSIS_RULE = (
    "The diagnosis is NC where dx1 is normal and the CDR is 0, and AD where dx1 is Alzheimer's "
    "dementia and the CDR is above 0. The rest are Uncertain or Other."
)


@dataclass
class Joined:
    """What the tables add to a `Listing`."""

    left_out: list[Exclusion] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    label: str | None = None
    classes: str | None = None


def join_tables(
    visits: Sequence[Visit], tree: Tree, participants: Path | None, window_days: float
) -> Joined:
    """Give each visit its person's demographics, its nearest clinical visit, and its age."""
    clinical, demographics = _find_tables(tree, participants)
    joined, unscanned = Joined(), []
    if demographics:
        unscanned = join_by_id(visits, _with_sexes(demographics), people_of(demographics))
        joined.choices.append(f"Sex is from {demographics.path.name}: GENDER 1 is M, and 2 is F.")
    if clinical:
        for visit in visits:
            visit.unknown = ""  # a label needs no demographics
        joined = _join_clinical(visits, clinical, window_days, joined.choices)
    named = {exclusion.participant_id for exclusion in joined.left_out}
    joined.left_out += [row for row in unscanned if row.participant_id not in named]
    if _add_ages(visits, [table for table in (demographics, clinical) if table]):
        joined.choices.append("Age is that on the day of the scan.")
    return joined


def _find_tables(tree: Tree, participants: Path | None) -> tuple[Table | None, Table | None]:
    """Return the clinical table and the demographics. `participants` may stand for either."""
    given = None if participants is None else read_people(participants)
    trees = [tree]
    # The tables are a download of their own, so the one that is named leads to the other.
    above = () if participants is None else participants.absolute().parents
    trees += [Tree.of(folder) for folder in above if folder.name == "OASIS3_data_files"]

    def find(*patterns: str) -> Table | None:
        paths = (place.table(pattern) for pattern in patterns for place in trees)
        path = next(filter(None, paths), None)
        return None if path is None else read_people(path)

    if given and re.fullmatch(_DEMOGRAPHICS, given.path.stem, re.IGNORECASE):
        return find(CLINICAL, _OLDER_CLINICAL), given
    return given or find(CLINICAL, _OLDER_CLINICAL), find(_DEMOGRAPHICS)


def _join_clinical(
    visits: Sequence[Visit], table: Table, window_days: float, choices: list[str]
) -> Joined:
    joined = Joined(choices=choices)
    cdr, dx1 = table.find(*names_of("cdr")), table.find("dx1")
    needs = None
    if cdr is not None and table.find("diagnosis") is None:
        needs = str(cdr.name)
        table = Table(table.path, table.cells.assign(**{needs: without_codes(cdr)}))
        if dx1 is None:
            joined.label, joined.classes = needs, "NC=0 Impaired=0.5,1,2,3"
        else:
            diagnoses = list(map(_diagnosis, dx1.tolist(), table.column(needs).tolist()))
            table = Table(table.path, table.cells.assign(diagnosis=diagnoses))
            joined.label, joined.classes = "diagnosis", "NC=NC AD=AD"
            choices.append(_DIAGNOSIS_RULE)
    table = _with_sexes(table) if table.find("AgeatEntry") is not None else table
    if (days := _days_of(table)) is None:
        joined.left_out = join_visits(visits, table, "_MR_")
        choices.append(f"{table.path.name} gives no days, so its rows are matched by ID.")
    else:
        people = people_of(table)
        joined.left_out = join_nearest(visits, table, people, days, window_days, needs=needs)
        choices.append(window_rule(table, window_days))
    return joined


def _diagnosis(dx1: str, cdr: str) -> str:
    """A CDR above 0 says that someone is impaired, and only dx1 says by what."""
    text, rating = text_key(dx1), number(cdr)
    if is_missing(text) or rating is None:
        return ""
    if text in _NORMAL:
        return "NC" if rating == 0 else "Uncertain"
    if _ALZHEIMERS.match(text):
        return "AD" if rating > 0 else "Uncertain"
    return "Uncertain" if text.startswith(_UNCERTAIN) else "Other"


def _days_of(table: Table) -> list[float | None] | None:
    if (days := table.find("days_to_visit")) is not None:
        return list(map(number, days.tolist()))
    if (labels := table.find("OASIS_session_label", "ADRC_ADRCCLINICALDATA ID")) is not None:
        return [float(m[1]) if (m := _DAY_IN_LABEL.search(text)) else None for text in labels]
    return None


def _with_sexes(table: Table) -> Table:
    if (codes := table.find("GENDER")) is None:
        return table
    sexes = codes.map(lambda code: _SEXES.get(value_key(code), code))
    return Table(table.path, table.cells.assign(**{str(codes.name): sexes}))


def _add_ages(visits: Sequence[Visit], tables: Sequence[Table]) -> bool:
    """Count on from the age at entry, or else back from the age at the clinical visit."""

    def column(name: str) -> str:
        found = (table.find(name) for table in tables)
        return next((str(cells.name) for cells in found if cells is not None), "")

    at_entry, at_visit, is_added = column("AgeatEntry"), column("age at visit"), False
    for visit in visits:
        cells = visit.cells
        if (years := number(cells.get(at_entry, ""))) is not None:
            days = visit.day or 0
        elif GAP in cells and (years := number(cells.get(at_visit, ""))) is not None:
            days = -float(cells[GAP])
        else:
            continue
        cells["age"], is_added = f"{years + days / DAYS_IN_YEAR:.2f}", True
    return is_added
