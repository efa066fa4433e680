"""What to try when the label or its classes are still to be chosen."""

import shlex

from morphodx.cohort.characteristics import meaning_of, names_of
from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing, name_key, number, some_of, value_key
from morphodx.cohort.visit_names import VISIT_COLUMNS
from morphodx.runtime.errors import MorphodxError

_LIKELY_LABELS = ("dx", *names_of("cdr"), "group", "label", "class", "status")
_NO_LABELS = set(map(name_key, (*VISIT_COLUMNS, *names_of("sex"), "hand", "site")))


class ChoiceNeeded(MorphodxError):
    """`found` says who is there; `options` would settle it, with a placeholder where unsure."""

    def __init__(
        self, problem: str, found: str = "", options: dict[str, str] | None = None
    ) -> None:
        super().__init__(problem)
        self.found, self.options = found, options or {}


def likely_options(table: Table, label: str | None = None) -> dict[str, str]:
    """Return a --label and --classes for the user to check. Nothing is run on this guess."""
    column = table.find(*([label] if label else _LIKELY_LABELS))
    if column is None:
        names = (n for n in table.cells if name_key(n) not in _NO_LABELS)
        few = (n for n in names if 2 <= len(_values(table, n)) <= min(5, len(table.cells) / 2))
        return {"label": next(few, "COLUMN")}
    name, values = str(column.name), _values(table, str(column.name))
    # A word or a negative code is no grade of dementia.
    grades = [value for value in values if (number(value) or 0) > 0]
    if meaning_of(column) == "cdr" and "0" in values and 0 < len(grades) < 5:
        return {"label": name, "classes": f"NC=0 AD={','.join(grades)}"}
    if label and len(values) > 1 and not all(number(value) is not None for value in values[:2]):
        return {"label": name, "classes": f"A={shlex.quote(values[0])} B={shlex.quote(values[1])}"}
    return {"label": "COLUMN" if label else name}


def _values(table: Table, name: str) -> list[str]:
    texts = (text for text in table.column(name).unique() if not is_missing(text))
    return some_of(text if number(text) is None else value_key(text) for text in texts)
