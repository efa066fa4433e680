"""The nuisance terms of the group maps, in which a person counts once, by their first scan."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.cohort import Coding, Cohort
from morphodx.runtime.errors import MorphodxError
from morphodx.stats import Design


def covariates_of(cohort: Cohort, names: Sequence[str]) -> pd.DataFrame:
    """Return the named columns as numbers, by scan. Each term is headed by its column's name."""
    scans = cohort.scans.drop_duplicates("participant_id")
    terms = {name: Coding.of(scans, [name]).encode(scans) for name in names}
    headings = [name for name, values in terms.items() for _ in values.T]
    values = np.hstack([np.empty((len(scans), 0)), *terms.values()])
    return pd.DataFrame(values, scans["scan"], headings)


def check_covariates(cohort: Cohort, names: Sequence[str]) -> None:
    """Refuse, from the table alone, covariates that a test would refuse after the long work."""
    covariates = covariates_of(cohort, names)
    labels = cohort.scans.drop_duplicates("participant_id")["label"].tolist()
    tested = [name for name in cohort.classes if labels.count(name) > 1]
    if names and {cohort.control, cohort.patient} <= set(tested):
        for name in tested:
            if name != cohort.control:
                contrast_design(labels, name, cohort.control, covariates, equal_variance=False)


def contrast_design(
    labels: Sequence[str],
    patient: str,
    control: str,
    covariates: pd.DataFrame,
    equal_variance: bool,
) -> tuple[NDArray[np.bool_], Design]:
    """Return which people a contrast has, and its design."""
    rows = np.array([label in (patient, control) for label in labels])
    is_patient = np.array([label == patient for label in labels])[rows]
    try:
        return rows, Design(is_patient, covariates[rows], equal_variance)
    except MorphodxError as error:
        adjusted = " and ".join(covariates.columns.unique())
        raise MorphodxError(
            f"{patient} against {control} cannot be adjusted for {adjusted}. {error}"
        ) from error
