"""From a user's table or folder to the people, scans and labels of a study."""

from morphodx.cohort.cohort import Cohort, Exclusion
from morphodx.cohort.cohort_tests import cohort_tests
from morphodx.cohort.covariates import Coding
from morphodx.cohort.demographics import demographics
from morphodx.cohort.load import load_cohort

__all__ = [
    "Coding",
    "Cohort",
    "Exclusion",
    "cohort_tests",
    "demographics",
    "load_cohort",
]
