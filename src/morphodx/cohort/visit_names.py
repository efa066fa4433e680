"""What visits are called in tables and paths, and the order that their names imply."""

import re
from functools import lru_cache

from morphodx.cohort.dates import DAYS_IN_YEAR, day_in
from morphodx.cohort.values import name_key

VISIT_COLUMNS = (
    *("visit", "session_id", "session", "visit_id", "viscode2", "viscode", "visit_code"),
    *("visit_name", "visit_number", "timepoint", "wave"),
)
# Words that mean a visit where a table names its visits, and might not elsewhere.
VISIT_LIKE = re.compile(
    r"pre|post|sc|scmri|retest|fu|t0|(?:d|day|wk|week|mo|yr)\d+"
    r"|\d+(?:m|mos?|months?|y|yrs?|years?|wks?|weeks?|days?)",
    re.IGNORECASE,
)

_VISIT_IN_PATH = re.compile(
    r"(?<![a-z\d])(?:sess?-[a-z\d]+|mr_d\d+|d\d{4}|(?:session|sess?|visit|timepoint|wave)[_ -]?\d+"
    r"|(?:mr|v|tp|m|month|y|year|fu|follow-?up)\d{1,3}|bl|baseline|screening|follow-?up)(?![a-z\d])",
    re.IGNORECASE,
)
_SURE_VISIT = re.compile(r"ses|visit|timepoint|wave|mr", re.IGNORECASE)
_AFTER_SEQUENCE = re.compile(r"(?:t1w?|mp-?rage)[_ -]$", re.IGNORECASE)
_VISIT_WORD = re.compile(r"^(session|sess?|visit|timepoint|tp|wave|mr|v(?=\d))")
_MONTHS = re.compile(r"^(?:(\d+)(?:m|mo|months?)|(?:mo|month)(\d+))$")
_STAGES = {
    **dict.fromkeys(("sc", "scmri", "screen", "screening"), -2),
    **dict.fromkeys(("bl", "base", "baseline", "init", "initial", "pre", "test", "first"), -1),
}
_LATER = re.compile(r"(?:fu|followup|post|retest|second)(\d*)")
_ELAPSED = re.compile(r"(d|day|w|wk|week|m|mo|month|y|yr|year)s?(\d+)|(\d+)([dwmy])[a-z]*")
_DAYS_IN = {"d": 1, "w": 7, "m": 30.44, "y": DAYS_IN_YEAR}


@lru_cache(maxsize=1024)
def visit_key(name: str) -> str:
    """Return one spelling for a visit's name, so that `ses-02`, `V2` and `2` are the same."""
    key = _MONTHS.sub(r"m\1\2", _VISIT_WORD.sub("", name_key(name.removesuffix(".0"))))
    return re.sub(r"(?<!\d)0+(?=\d)", "", key)


def visit_in(path: str) -> str:
    """Return the last name of a visit in a path, such as `ses-M06`, `MR2` or `baseline`."""
    found = _VISIT_IN_PATH.findall(path)
    return found[-1] if found else ""


@lru_cache(maxsize=1024)  # without their IDs, most of a cohort's paths are the same
def surest_visit_in(path: str) -> str:
    """Return what `visit_in` does, but `ses-02` before `v1`, and the `v1` of `T1_v1` last."""

    def rank(found: re.Match[str]) -> tuple[bool, bool, int]:
        is_version = _AFTER_SEQUENCE.search(path, 0, found.start())
        return bool(_SURE_VISIT.match(found[0])), not is_version, found.start()

    names = list(_VISIT_IN_PATH.finditer(path))
    return max(names, key=rank)[0] if names else ""


def stage_of(name: str) -> float | None:
    """Return a number that is lower for an earlier visit, if the name tells."""
    if day := day_in(name):
        return day
    key = visit_key(name)
    if found := _ELAPSED.fullmatch(key):
        return int(found[2] or found[3]) * _DAYS_IN[(found[1] or found[4])[0]]
    if found := _LATER.fullmatch(key):
        return 1e6 + int(found[1] or 0)
    if found := re.fullmatch(r"[a-z]*(\d+)", key):
        return int(found[1])
    return _STAGES.get(key)
