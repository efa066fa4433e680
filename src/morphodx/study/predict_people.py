"""What a table of people says about a scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from morphodx.cohort.matching import Matcher, read_people, without_id
from morphodx.cohort.values import text_key
from morphodx.runtime.errors import MorphodxError
from morphodx.study.given_lists import facts_by_row


class Participants:
    """A row belongs to a scan by its `scan` column, or else by an ID that the scan's path holds."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        table = read_people(path)
        self.path, self._matcher = path, Matcher(table)
        self._facts = facts_by_row(table, pd.Series(self._matcher.people), columns)

    def facts_of(self, scan: str, person: str | None) -> dict[str, Any] | None:
        rows = self._matcher.rows_of_file(scan) or self._rows_by_id(scan, person)
        if not rows:
            return None
        for other in rows[1:]:
            if self._facts[other] != self._facts[rows[0]]:
                raise MorphodxError(
                    f"Rows {rows[0]} and {other} of {self.path} differ, and either could belong to "
                    f"{scan}. Add a 'scan' column with each scan's path."
                )
        return self._facts[rows[0]]

    def _rows_by_id(self, scan: str, person: str | None) -> Sequence[int]:
        """The deepest name with an ID decides: the folders above are not the user's choice."""
        matcher, parts = self._matcher, Path(scan).absolute().parts
        for depth in reversed(range(len(parts))):
            # In a person's own folder, a bare number is a series.
            is_inside = any(matcher.rows_named_in(part, True) for part in parts[:depth][-2:])
            rows = matcher.rows_named_in(parts[depth], not is_inside)
            owners = {text_key(matcher.people[row]) for row in rows}
            if rows and (person is None or owners == {text_key(person)}):
                return rows if len(owners) > 1 else self._of_visit(parts[depth:], rows)
        rows = matcher.rows_of_person(person) if person else []
        return rows and self._of_visit(parts[-3:], rows)

    def _of_visit(self, parts: Sequence[str], rows: list[int]) -> Sequence[int]:
        rest = without_id("/".join(parts), self._matcher.people[rows[0]])
        return self._matcher.visit_of(rest, rows)[1]
