"""Whose scan each row is. A person split in two would be on both sides of a fold."""

import re

import pandas as pd

from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing, text_key
from morphodx.runtime.errors import MorphodxError

# Names that can only mean a person come before those that may mean a visit.
ID_COLUMNS = (
    *("participant_id", "subject_id", "patient_id", "person_id", "ptid", "oasisid", "subj_id"),
    *("sub_id", "participant", "subject", "subj", "sub", "rid", "ixi_id", "eid", "patient"),
    *("person", "id", "mri_id"),
)
_AFTER_ID = r"[_/ -](?<=..)(?<!^sub.)"  # looking back only from a separator is quicker
_VISIT_SUFFIX = re.compile(
    rf"{_AFTER_ID}"
    r"(?:MR\d\d?|MR_d\d+|(?:sess?|run)-[a-z\d]+|(?:sess?|session|visit|run)[_ -]?\d+)"
    r"(?:[_/.].*)?$",
    re.IGNORECASE,
)
_VISIT_ENDING = re.compile(
    rf"{_AFTER_ID}(?:v\d\d?|(?:tp|timepoint|wave|month|year)[_ -]?\d+|bl|baseline"
    r"|screening|(?:fu|follow-?up)\d*"
    # These might number the people of a group, as in AD_M01, so they must follow a number.
    r"|(?<=\d.)(?:m\d{1,3}|\d+mo?|y\d\d?|t\d|d\d{4}|sc|pre|post|retest))$",
    re.IGNORECASE,
)
_MONTH_ENDING = re.compile(r"[_/ -]m\d{1,3}$", re.IGNORECASE)
# OASIS-1 and 2, OASIS-3 and 4, ADNI, BIDS.
_ID_IN_PATH = re.compile(
    r"(?<![A-Za-z\d])(?:OAS[12]_\d{4}|OAS[34]\d{4}|\d{3}_S_\d{4,5}|sub-[A-Za-z\d]+)(?![A-Za-z\d])"
)


def people_of(table: Table) -> pd.Series:
    """Return each row's person, in one spelling and with no visit suffix; empty if not given."""
    ids = table.find(*ID_COLUMNS)
    if ids is None:
        ids = table.column("scan").map(id_in_path)
    # NA may be someone's initials. Twice or more, it is how R writes a missing value.
    texts, spellings = ids.tolist(), dict[str, str]()
    initials = "NA" if texts.count("NA") == 1 else None
    people = ["" if is_missing(t) and t != initials else _VISIT_SUFFIX.sub("", t) for t in texts]
    people = _without_endings(people)
    people = [spellings.setdefault(text_key(person), person) for person in people]
    return pd.Series(people, ids.index, dtype=str, name=ids.name)


def _without_endings(names: list[str]) -> list[str]:
    """`ab_m12` is a visit of `ab` if there is also an `ab_bl` or an `ab`."""
    people = [_VISIT_ENDING.sub("", name) for name in names]
    known = set(map(str.lower, people))
    stems = (_MONTH_ENDING.sub("", person) for person in people)
    return [s if s and s.lower() in known else p for s, p in zip(stems, people, strict=True)]


def check_named(table: Table, people: pd.Series) -> None:
    """Refuse a row with no person: nothing else says which scans belong together."""
    unnamed = people.index[people == ""]
    if unnamed.empty:
        return
    ids = table.find(*ID_COLUMNS)
    if ids is None:
        raise MorphodxError(
            f"{table.path} has no ID column, and the path in row {unnamed[0]} has no OASIS, ADNI "
            "or BIDS ID. Add a 'participant_id' column, so that a person's scans stay in one fold."
        )
    cell = f"{ids[unnamed[0]]!r}, which means missing" if ids[unnamed[0]] else "empty"
    raise table.error(unnamed[0], f"{ids.name} is {cell}. Give the person's ID, or remove the row")


def id_in_path(path: str) -> str:
    found = _ID_IN_PATH.findall(path)
    return found[-1] if found else ""
