"""A second cohort, scored once by the models that were fitted on the whole of the first."""

from dataclasses import dataclass, replace

import pandas as pd

from morphodx.cohort import Cohort
from morphodx.cohort.values import text_key, value_key
from morphodx.evaluation import Estimate, Outcome
from morphodx.runtime.errors import MorphodxError
from morphodx.study.samples import samples_of
from morphodx.study.settings import Settings


@dataclass(frozen=True, eq=False)
class External:
    cohort: Cohort  # the scans scored, in the order of each outcome's columns
    outcomes: dict[str, Outcome]  # of one repeat and one fold
    gains: dict[str, dict[str, Estimate]]  # baseline: metric: the headline's score minus its own
    notes: dict[str, str]  # baseline: what it was given, or why it is absent
    qc: pd.DataFrame


def in_terms_of(cohort: Cohort, test: Cohort, settings: Settings) -> Cohort:
    """Return the test cohort with the training cohort's classes. The tables alone decide."""
    trained = set(cohort.scans["participant_id"].map(text_key))
    people = test.scans["participant_id"]
    if len(shared := people[people.map(text_key).isin(trained)].unique()):
        raise MorphodxError(
            f"The test cohort has people who are in the training cohort ({len(shared)}, such as "
            f"{shared[0]}). Remove them from one of the two; if they are different people, give "
            "them different IDs."
        )
    labels = test.scans["label"].map(value_key).map({value_key(c): c for c in cohort.classes})
    if absent := [name for name in cohort.classes if not (labels == name).any()]:
        raise MorphodxError(
            f"The test cohort has no one of class {absent[0]!r}; it has "
            f"{', '.join(test.classes)}. Name the classes of both alike, with --classes."
        )
    others = test.scans[labels.isna()]
    test = replace(
        test,
        scans=test.scans.assign(label=labels),
        classes=cohort.classes,
        positive_reason=cohort.positive_reason,
    ).without({row.scan: f"the model has no class {row.label}" for row in others.itertuples()})
    try:
        samples_of(cohort, settings, test)
    except MorphodxError as error:
        raise MorphodxError(f"In the test cohort: {error}") from error
    return test
