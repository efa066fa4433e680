"""The scans to score, each with what is known of its person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from morphodx.cohort.characteristics import sex_of
from morphodx.cohort.overrides import Override, read_overrides
from morphodx.preprocess.names import unique_names
from morphodx.preprocess.sources import Source
from morphodx.runtime.arguments import Location
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.settings import Number
from morphodx.study.given_scans import Facts, Given, GivenScan, given_scans
from morphodx.study.predict_people import Participants

_AGE_YEARS = Number(float, 0, 125)


@dataclass(frozen=True, eq=False)
class Request:
    source: Source
    facts: Facts
    decision: Override | None
    note: str | None


def find_requests(
    scans: Given,
    columns: Sequence[str],
    age: float | None = None,
    sex: str | None = None,
    participants: Location | None = None,
    qc_overrides: Location | None = None,
    *,
    raw: bool = False,
) -> list[Request]:
    """Return each scan once, for a model that needs `columns`, and raw heads if `raw`."""
    typed, wanted = _typed(age, sex), ("participant_id", "age", "sex", *columns)
    given = given_scans(scans, raw=raw, columns=wanted, participants=participants)
    notes: dict[str, str] = {}
    if participants is not None and not all(scan.is_of_layout for scan in given):
        given, notes = _with_participants(given, Participants(Path(participants), wanted))
    given = [scan.with_facts(typed, "the options") for scan in given]
    _check_known(given, columns)
    paths = [scan.source.path for scan in given]
    decisions = {} if qc_overrides is None else read_overrides(Path(qc_overrides), paths)
    names = unique_names([(scan.source.name, scan.source.path) for scan in given])
    return [
        Request(replace(scan.source, name=name), scan.facts, decisions.get(path), notes.get(path))
        for scan, name, path in zip(given, names, paths, strict=True)
    ]


def _typed(age: float | None, sex: str | None) -> Facts:
    facts: Facts = {} if age is None else {"age": _AGE_YEARS.check("age", age)}
    if sex is not None:
        facts["sex"] = sex_of(sex)
        if facts["sex"] not in ("F", "M"):
            raise MorphodxError(f"sex must be F or M; got {sex!r}.")
    return facts


def _with_participants(
    given: list[GivenScan], people: Participants
) -> tuple[list[GivenScan], dict[str, str]]:
    """Return the scans with the facts of their rows, and a note for each path that has none."""
    rows = {
        scan.source.path: people.facts_of(scan.source.path, scan.facts.get("participant_id"))
        for scan in given
        if not scan.is_of_layout
    }
    unlisted = [path for path, facts in rows.items() if facts is None]
    if len(unlisted) == len(rows):
        raise MorphodxError(
            f"No row of {people.path} belongs to any scan, such as {unlisted[0]}. It needs a "
            "'scan' column of paths, or a 'participant_id' that stands in the scan's path."
        )
    joined = [scan.with_facts(rows.get(scan.source.path) or {}, str(people.path)) for scan in given]
    return joined, dict.fromkeys(unlisted, f"It has no row in {people.path.name}")


def _check_known(given: list[GivenScan], columns: Sequence[str]) -> None:
    for column in columns:
        if not any(column in scan.facts for scan in given):
            option = f"--{column}, or " if column in ("age", "sex") else ""
            raise MorphodxError(
                f"The model needs each person's {column}, and none is given. Give {option}a table "
                "with that column: as the list of scans, or with --participants."
            )
