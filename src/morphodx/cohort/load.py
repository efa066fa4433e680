"""Turn a table or a folder, and the user's choices, into a cohort."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from morphodx.cohort.agreement import check_sexes, check_visit_labels
from morphodx.cohort.characteristics import (
    characteristics_of,
    meaning_of,
    names_of,
    without_codes,
)
from morphodx.cohort.cohort import Cohort, Exclusion
from morphodx.cohort.first_visits import later_visits
from morphodx.cohort.joins import WINDOW_MARK
from morphodx.cohort.labels import check_classes, labels_of, parse_classes, why_unlabelled
from morphodx.cohort.listing import DAY, GAP
from morphodx.cohort.people import check_named
from morphodx.cohort.positive import order_classes
from morphodx.cohort.scan_paths import check_scans
from morphodx.cohort.sources import Found, commonest, find
from morphodx.cohort.suggestions import ChoiceNeeded, likely_options
from morphodx.cohort.table import Table
from morphodx.cohort.values import each, is_missing, value_key
from morphodx.cohort.where import Condition, failures, in_public, names_someone, parse_condition
from morphodx.runtime.arguments import Location
from morphodx.runtime.defaults import WINDOW_DAYS
from morphodx.runtime.errors import MorphodxError, unknown_name

_VISITS = {
    "first": "Of a person's visits that have a label, the earliest is taken (--visits first).",
    "all": "Every visit is taken, and a person's visits share a fold (--visits all).",
}


def load_cohort(
    data: Location,
    *,
    participants: Location | None = None,
    visits: str | None = None,
    window_days: float = WINDOW_DAYS,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
    columns: Sequence[str] = (),
    raw: bool = False,
) -> Cohort:
    """Return the cohort of a folder, or of a table with a `scan` column of paths relative to it.

    The options are those of the command line (docs/inputs.md). Every row and scan is either in
    the cohort or in its `excluded`. The files of the rows kept must exist; no voxel is read.
    `columns` are kept beside the recognised ones. With `raw`, a layout that has both gives its raw
    heads, and not its aligned images.
    """
    if visits not in (None, *_VISITS):
        raise unknown_name("--visits", visits, _VISITS)
    conditions = [parse_condition(text) for text in _as_list(where)]
    people_table = None if participants is None else Path(participants)
    found = find(Path(data), people_table, window_days, raw=raw)
    table, listing = found.table, found.listing
    visits = visits or ("first" if listing else "all")
    choices = list(listing.choices) if listing else []

    column = _label_column(found, label)
    if meaning_of(column) == "cdr":
        column = without_codes(column)
    if any(_is(column, table, name) for name in columns):
        raise MorphodxError(f"{column.name} is the label, so it cannot also be a covariate.")
    named_classes = parse_classes(_as_list(classes), known=column.unique())
    expected = list(named_classes)
    if listing and listing.classes and not (label or classes) and _is(column, table, listing.label):
        named_classes = _present(parse_classes([listing.classes]), column)
        choices.append(f"The classes are {listing.classes} of {column.name} (--label, --classes).")
    rows = found.rows.copy()
    rows.insert(2, "label", labels_of(column, named_classes))

    reasons = _reasons(found, column, rows["label"], conditions, only_first=visits == "first")
    scans = rows.drop(index=list(reasons))
    if scans.empty:
        raise MorphodxError(
            f"Every row of {table.path} is left out: {commonest(reasons.values())}. "
            "Check --label, --classes and --where."
        )
    check_named(table, scans["participant_id"])
    found.check_settled(scans.index.tolist())
    check_scans(table, scans)
    try:
        check_classes(scans["label"], column_name=str(column.name), expected=expected)
    except MorphodxError as error:
        options = {} if classes else likely_options(table, str(column.name))
        why = f" Left out: {commonest(reasons.values())}." if listing and reasons else ""
        raise ChoiceNeeded(f"{error}{why}", found.census(), options) from None
    scans = scans.join(characteristics_of(table, scans.index, columns))
    check_sexes(table, scans)
    if listing:
        scans = scans.join(table.cells.filter([n for n in ("visit", GAP) if n not in scans]))
    else:
        check_visit_labels(table, scans, column)
    if not rows["participant_id"].is_unique:
        choices.append(_VISITS[visits])

    people = scans.groupby("label")["participant_id"].nunique().to_dict()
    ordered, positive_reason = order_classes(people, positive)
    has_window = math.isfinite(window_days) and any(WINDOW_MARK in choice for choice in choices)
    return Cohort(
        scans=scans.reset_index(drop=True),
        classes=ordered,
        positive_reason=positive_reason,
        label_column=str(column.name),
        excluded=_exclusions(rows, reasons) + found.left_out,
        layout=found.layout,
        choices=tuple(choices),
        visits=visits,
        window_days=window_days if has_window else None,
        class_values={} if names_someone(column) else named_classes,
        conditions=tuple(in_public(table, condition) for condition in conditions),
    )


def _as_list(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _label_column(found: Found, label: str | None) -> pd.Series:
    table, listing = found.table, found.listing
    if listing and not any(visit.cells for visit in listing.table.visits):
        raise found.nothing_matched()
    if label is not None:
        return table.column(*names_of(label))
    own = names_of(listing.label) if listing and listing.label else ()
    if (column := table.find(*own, "diagnosis")) is None:
        where = f"The table of people for {table.path}" if listing else table.path
        filled = table.cells.columns[table.cells.ne("").any()]
        offered = filled.drop(["participant_id", "scan", DAY, "visit"], errors="ignore")
        raise ChoiceNeeded(
            f"{where} has no 'diagnosis' column. Name the column to classify with --label: "
            f"{', '.join(offered)}.",
            found.census(),
            likely_options(table),
        )
    return column


def _is(column: pd.Series, table: Table, name: str | None) -> bool:
    other = table.find(*names_of(name)) if name else None
    return other is not None and other.name == column.name


def _present(classes: dict[str, list[str]], column: pd.Series) -> dict[str, list[str]]:
    """Return a layout's own classes without the values that this cohort happens to lack."""
    keys = set(map(value_key, column.unique()))
    kept = {name: [v for v in values if value_key(v) in keys] for name, values in classes.items()}
    return {name: values for name, values in kept.items() if values}


def _reasons(
    found: Found,
    column: pd.Series,
    labels: pd.Series,
    conditions: list[Condition],
    *,
    only_first: bool,
) -> dict[int, str]:
    """Return the rows to leave out, and why."""
    table, visits, name = found.table, found.visits, str(column.name)
    unlabelled = column[labels.isna()]
    reasons = each(unlabelled, lambda text: why_unlabelled(name, text)).to_dict()
    unknown = unlabelled.index[each(unlabelled, is_missing).astype(bool)]
    disputes = {}
    for row in unknown.tolist() if visits else ():
        reasons[row] = visits[row].unknown or reasons[row]
        if dispute := (visits[row].disputes or {}).get(name):
            disputes[row] = dispute
    # A first visit that --classes leaves out is not replaced by a later one.
    unused = unknown if only_first else unlabelled.index
    rows = table.cells.index.difference(unused.difference(list(disputes)))
    for condition in conditions:
        failed = failures(table, condition, rows)
        reasons, rows = failed | reasons, rows.difference(list(failed))
    for row in rows.intersection(list(disputes)):
        raise MorphodxError(f"{disputes[row]}.")
    if only_first:
        people = found.rows["participant_id"][rows]
        later = later_visits(table, people[people != ""])
        reasons |= dict.fromkeys(later, "it is a later visit, and --visits is first")
    return reasons


def _exclusions(rows: pd.DataFrame, reasons: dict[int, str]) -> tuple[Exclusion, ...]:
    order = sorted(reasons)
    left_out = rows.loc[order, ["participant_id", "scan"]].to_numpy().tolist()
    return tuple(
        Exclusion(person or f"row {row}", scan if isinstance(scan, str) else None, reasons[row])
        for row, (person, scan) in zip(order, left_out, strict=True)
    )
