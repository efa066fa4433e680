"""Write tables that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

# A spreadsheet would run such text as a formula. A plain signed number is harmless.
_FORMULA = r"^(?![+-]?\d*\.?\d*$)(?=\s*[=+\-@])"


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 with `n/a` for a missing value, and an apostrophe before any formula."""
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: _as_text(table[name]) for name in text_columns})
    safe.columns = _as_text(table.columns.to_series())
    safe.to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%.6g", lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    # Long tables repeat a few IDs and labels, so each is looked at once.
    values = pd.Series(column.dropna().unique(), dtype=object)
    return column.map(
        dict(zip(values, values.map(str).replace(_FORMULA, "'", regex=True), strict=True))
    )
