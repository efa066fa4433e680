"""Who is in a cohort."""

from collections.abc import Sequence
from pathlib import Path

from morphodx.api.arguments import Location
from morphodx.cohort import Cohort, load_cohort


def inspect(
    data: Location,
    *,
    label: str | None = None,
    classes: str | Sequence[str] = (),
    positive: str | None = None,
    where: str | Sequence[str] = (),
) -> Cohort:
    """Return who would be analysed, and who is left out and why. No voxel is read."""
    return load_cohort(Path(data), label=label, classes=classes, positive=positive, where=where)
