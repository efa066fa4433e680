"""ADNI's tables: the collection's CSV, ADNIMERGE and DXSUM."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from morphodx.cohort.cohort import Exclusion
from morphodx.cohort.dates import DATE_COLUMNS, DAYS_IN_YEAR, checked_days, days_of
from morphodx.cohort.joins import (
    forget_unlisted,
    join_by_id,
    join_nearest,
    join_rows,
    people_without_scans,
    window_rule,
)
from morphodx.cohort.listing import GAP, Visit
from morphodx.cohort.matching import read_people
from morphodx.cohort.people import people_of
from morphodx.cohort.table import Table
from morphodx.cohort.tree import Tree
from morphodx.cohort.values import is_missing, name_key, number, value_key
from morphodx.cohort.visit_names import VISIT_COLUMNS, visit_key

_NAMES = {"ADNIMERGE": r"ADNIMERGE(?:[_ ]\(?\d[^/]*)?", "DXSUM": r"[^/]*DXSUM(?![^/]*DICT)[^/]*"}
_FIRST_VISIT = {"sc", "scmri", "bl"}  # the baseline's scan is taken at screening
_STATES = {"1": "CN", "2": "MCI", "3": "Dementia"}
_CHANGES = {code: _STATES[state] for code, state in zip("123456789", "123233121", strict=True)}
_CODINGS = {"DIAGNOSIS": _STATES, "DXCHANGE": _CHANGES, "DXCURREN": _STATES}
# Older files have NL, and such as "NL to MCI".
_WORDS = {"cn": "CN", "nl": "CN", "mci": "MCI", "dementia": "Dementia", "ad": "Dementia"}


def join_tables(
    images: dict[Visit, str], tree: Tree, participants: Path | None, window_days: float
) -> tuple[list[Exclusion], list[str]]:
    """Join every table to the visits, each with its image's number. Return as `Listing` has it."""
    visits = list(images)
    given = read_people(participants) if participants else None
    role = given and _role_of(given)
    if given and role == "collection":
        collections = [given]
    else:
        collections = [read_people(tree.root / n) for n in tree.tables if _is_collection(tree, n)]
    unmatched = [row for table in collections for row in _join_collection(images, table)]
    clinical = {}
    for kind, pattern in _NAMES.items():
        if given and role == kind:
            clinical[kind] = given
        elif role != "own" and (path := tree.table(pattern)):
            clinical[kind] = read_people(path)
    if given and role == "own":
        unmatched, choices = _join_own(visits, given, window_days)
        forget_unlisted(visits, given)
    elif clinical:
        more, choices = _join_clinical(visits, clinical, window_days)
        unmatched += more
    else:
        choices = _label_by_group(visits) if collections else []
    for visit in visits:
        if visit.cells:
            visit.cells.setdefault("site", visit.person[:3])
    return list({each.participant_id: each for each in unmatched}.values()), choices


def _role_of(table: Table) -> str:
    names = set(map(name_key, table.cells.columns))
    if {"imagedataid", "subject", "group", "acqdate"} <= names:
        return "collection"
    if {"dx", "dxbl", "examdate"} <= names:
        return "ADNIMERGE"
    codes = table.find("DIAGNOSIS")
    is_coded = codes is not None and all(number(t) or is_missing(t) for t in codes.unique())
    is_dxsum = names & {"dxchange", "dxcurren"} or (is_coded and names & {"phase", "viscode2"})
    return "DXSUM" if is_dxsum else "own"


def _is_collection(tree: Tree, name: str) -> bool:
    """Its name is the user's own, so its header must tell."""
    try:
        with (tree.root / name).open("rb") as file:
            header = name_key(file.readline(500).decode(errors="replace"))
    except OSError:
        return False
    return header.startswith("imagedataidsubjectgroup")


def _join_collection(images: dict[Visit, str], table: Table) -> list[Exclusion]:
    """Join the image's own row, or else those of the person's other images on that day."""
    people = dict(zip(table.records, table.column("Subject"), strict=True))
    numbers = (text.lstrip("Ii") for text in table.column("Image Data ID"))
    by_number = defaultdict(list)
    by_day: dict[tuple[str, float | None], list[int]] = defaultdict(list)
    days = days_of(table.column(*DATE_COLUMNS), month_first=True)  # the numbers may be enough
    for (row, person), image, day in zip(people.items(), numbers, days, strict=True):
        by_number[person, image].append(row)
        by_day[person, day].append(row)
    table = _renamed(table, {"Group": "Group", "Age": "age", "Sex": "sex", "Visit": "visit_code"})
    for visit, image in images.items():
        if rows := by_number.get((visit.person, image)) or by_day.get((visit.person, visit.day)):
            join_rows(visit, table, rows)
    return people_without_scans(table, people, images)


def _label_by_group(visits: list[Visit]) -> list[str]:
    for visit in visits:
        group = visit.cells.get("Group")
        if group is None:
            visit.unknown = "it has no row in the collection's table"
        elif group.lower() == "patient":
            visit.unknown, group = "its Group is Patient, which is no diagnosis", ""
        elif dispute := (visit.disputes or {}).get("Group"):
            visit.disputes = (visit.disputes or {}) | {"diagnosis": dispute}
        visit.cells["diagnosis"] = group or ""
    return [
        "The diagnosis is the collection's Group, which may date from enrolment; add ADNIMERGE or "
        "DXSUM for each visit's own. Patient is unknown, and SMC is not merged into CN."
    ]


def _join_clinical(
    visits: list[Visit], tables: dict[str, Table], window_days: float
) -> tuple[list[Exclusion], list[str]]:
    answers: dict[Visit, list[tuple[float, str, str]]] = defaultdict(list)
    unmatched, choices = [], []
    for kind, source in tables.items():
        table = _adnimerge(source) if kind == "ADNIMERGE" else _dxsum(source)
        people = _people(table, visits)
        unmatched += join_nearest(
            visits, table, people, _days(table), window_days, needs="diagnosis"
        )
        choices.append(window_rule(table, window_days))
        for visit in visits:
            if gap := visit.cells.pop(GAP, None):
                answers[visit].append((abs(float(gap)), gap, visit.cells.pop("diagnosis")))
                if kind == "ADNIMERGE":
                    _describe(visit, float(gap))
    for visit in visits:
        visit.cells["diagnosis"] = _nearest(visit, answers[visit])
    if len(tables) > 1:
        choices.append("The diagnosis is the nearer of ADNIMERGE's and DXSUM's.")
    if "ADNIMERGE" in tables:
        choices.append("Age is ADNIMERGE's AGE, which is at baseline, plus the time to the scan.")
    if any("Group" in visit.cells or "DX_bl" in visit.cells for visit in visits):
        choices.append("CN is written SMC for those who enrolled with a memory concern.")
    else:
        choices.append("DXSUM does not tell SMC from CN; ADNIMERGE or the collection's CSV does.")
    return unmatched, choices


def _nearest(visit: Visit, answers: list[tuple[float, str, str]]) -> str:
    if not answers:
        return ""
    days, visit.cells[GAP], diagnosis = min(answers)
    if any(other != diagnosis for apart, _, other in answers if apart == days):
        visit.unknown = "equally near clinical visits disagree: in ADNIMERGE and DXSUM"
        return ""
    if diagnosis:
        visit.unknown = ""
    is_concerned = "SMC" in (visit.cells.get("DX_bl"), visit.cells.get("Group"))
    return "SMC" if diagnosis == "CN" and is_concerned else diagnosis


def _adnimerge(table: Table) -> Table:
    names = {"AGE": "baseline_age", "PTGENDER": "sex", "SITE": "site_code"}
    table = _renamed(table, names | {name: name for name in ("DX_bl", "Years_bl")})
    states = table.column("DX").map(lambda text: _WORDS.get(text.lower().split(" to ")[-1], ""))
    return Table(table.path, table.cells.assign(diagnosis=states))


def _describe(visit: Visit, days_to_clinical_visit: float) -> None:
    age, years = (number(visit.cells.get(name, "")) for name in ("baseline_age", "Years_bl"))
    if age is not None and age > 0 and years is not None:
        visit.cells["age"] = f"{age + years - days_to_clinical_visit / DAYS_IN_YEAR:.2f}"


def _dxsum(table: Table) -> Table:
    """Each phase of the study has its own column, and the others are empty, -1 or -4."""
    states = pd.Series("", table.cells.index)
    for name, coding in _CODINGS.items():
        if (codes := table.find(name)) is not None:
            states = states.mask(states == "", codes.map(value_key).map(coding).fillna(""))
    table = _renamed(table, {"DIAGNOSIS": "diagnosis_code", "SITEID": "site_code"})
    return Table(table.path, table.cells.assign(diagnosis=states))


def _join_own(
    visits: list[Visit], table: Table, window_days: float
) -> tuple[list[Exclusion], list[str]]:
    people = _people(table, visits)
    if table.find(*DATE_COLUMNS) is None:
        if (codes := table.find(*VISIT_COLUMNS)) is not None:
            choice = f"Scans are matched to {table.path.name} by ID and the collection's Visit."
            return _join_by_code(visits, table, people, codes.tolist()), [choice]
        return join_by_id(visits, table, people), [f"Scans are matched to {table.path.name} by ID."]
    unmatched = join_nearest(visits, table, people, _days(table), window_days)
    return unmatched, [window_rule(table, window_days)]


def _join_by_code(
    visits: list[Visit], table: Table, people: list[str], codes: list[str]
) -> list[Exclusion]:
    """Only the collection's CSV tells a scan's visit code. A row with no code serves any visit."""
    keys: dict[str, dict[int, str]] = defaultdict(dict)
    for row, person, code in zip(table.records, people, codes, strict=True):
        keys[person.upper()][row] = "" if is_missing(code) else visit_key(code)
    for visit in visits:
        own, code = keys[visit.person], visit_key(visit.cells.get("visit_code", ""))
        rows = (
            [row for row, key in own.items() if key == code]
            or [row for row, key in own.items() if {key, code} <= _FIRST_VISIT]
            or [row for row, key in own.items() if not key]
        )
        if own and not rows and not code:
            visit.unknown = (
                f"nothing tells which visit of {table.path.name} it is. Add EXAMDATE to the "
                "table, or the collection's CSV to the folder"
            )
        join_rows(visit, table, rows)
    return people_without_scans(table, dict(zip(table.records, people, strict=True)), visits)


def _people(table: Table, visits: Iterable[Visit]) -> list[str]:
    """A bare number is a RID, the last part of the subject's ID."""
    by_rid = {visit.person.rpartition("_")[2].lstrip("0"): visit.person for visit in visits}
    ids = table.find("PTID", "RID")
    names = (people_of(table) if ids is None else ids).tolist()
    return [by_rid.get(name.lstrip("0"), name) for name in names]


def _days(table: Table) -> list[int | None]:
    """Dates have the month first, unless a spreadsheet has plainly turned them round."""
    return checked_days(table, table.column("EXAMDATE", *DATE_COLUMNS), month_first=True)


def _renamed(table: Table, names: dict[str, str]) -> Table:
    found = {
        column.name: new for old, new in names.items() if (column := table.find(old)) is not None
    }
    return Table(table.path, table.cells.rename(columns=found))
