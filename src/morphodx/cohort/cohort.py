"""Who is in a study, with which scans and labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from morphodx.cohort.positive import control_and_patient


@dataclass(frozen=True)
class Exclusion:
    participant_id: str
    scan: str | None
    reason: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """The scans to analyse.

    `scans` has a row a scan: `participant_id`, `scan` (a path that opens from the working
    folder), `label`, `row` (its line in the table), and those of the recognised columns that the
    table has: `age`, `sex` (F or M), `education`, `ses`, `mmse`, `cdr`, `etiv`, `nwbv`, `site`;
    and any column that was asked for as a covariate. A folder adds `visit`, and
    `days_to_clinical_visit` where the two were matched by date.
    """

    scans: pd.DataFrame
    classes: tuple[str, ...]  # from health to dementia, but the positive class last
    positive_reason: str  # why that class is the positive one, to follow "because"
    label_column: str
    excluded: tuple[Exclusion, ...] = ()
    layout: str = "table"
    choices: tuple[str, ...] = ()  # how scans and labels were chosen, as sentences
    visits: str = "all"
    window_days: float | None = None  # if labels were matched to scans by time, within a limit
    class_values: dict[str, list[str]] = field(default_factory=dict)  # if --classes named them
    conditions: tuple[str, ...] = ()  # of --where, in words that name no one

    def __repr__(self) -> str:
        return (
            f"<Cohort of {len(self.scans)} scans, {len(self.excluded)} left out. "
            f"People by {self.label_column}: {self.people_by_class()}>"
        )

    @property
    def positive(self) -> str:
        return self.classes[-1]

    @property
    def control(self) -> str:
        return control_and_patient(self.classes)[0]

    @property
    def patient(self) -> str:
        return control_and_patient(self.classes)[1]

    def people_by_class(self) -> dict[str, int]:
        """Count people; one whose label changes between scans counts in each class."""
        counts = self.scans.groupby("label")["participant_id"].nunique()
        return {name: int(counts.get(name, 0)) for name in self.classes}

    def without(self, reason_by_scan: dict[str, str]) -> "Cohort":
        """Return the cohort with some scans moved to `excluded`."""
        dropped = self.scans["scan"].isin(reason_by_scan)
        exclusions = [
            Exclusion(person, scan, reason_by_scan[scan])
            for person, scan in self.scans.loc[dropped, ["participant_id", "scan"]].to_numpy()
        ]
        kept = self.scans[~dropped].reset_index(drop=True)
        return replace(self, scans=kept, excluded=(*self.excluded, *exclusions))

    def summary(self) -> dict[str, Any]:
        """Return the `cohort` object of results.json, which names no one."""
        return {
            "people": int(self.scans["participant_id"].nunique()),
            "scans": len(self.scans),
            "classes": self.people_by_class(),
            "positive": self.positive,
            "positive_reason": self.positive_reason,
            "label": self.label_column,
            "class_values": self.class_values,
            "where": list(self.conditions),
            "layout": self.layout,
            "visits": self.visits,
            "window_days": self.window_days,
        }
