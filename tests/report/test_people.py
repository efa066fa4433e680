from dataclasses import replace

import numpy as np
import pandas as pd

from morphodx.report import facts, people
from morphodx.report.gallery import worst_first


def test_failures_come_first_and_then_the_worst_fits():
    qc = pd.DataFrame(
        {"scan": list("abcd"), "qc": ["pass", "fail", "pass", "fail"]}
        | {"template_fit": [0.8, 0.9, 0.7, np.nan]}
    )

    assert list(worst_first(qc)["scan"]) == list("dbca")


def test_the_misclassified_are_ranked_by_their_share_of_repeats(small_study):
    cohort, headline = small_study.cohort, small_study.headline
    predicted = np.tile(cohort.scans["label"].map(cohort.classes.index).to_numpy(int), (3, 1))
    predicted[0, 2] ^= 1
    predicted[:, 20] ^= 1
    outcome = replace(small_study.outcomes[headline], predicted=predicted)

    table = facts.misclassified(cohort, outcome)

    assert list(table["scan"]) == list(cohort.scans["scan"][[20, 2]])
    np.testing.assert_allclose(table["share"], [1, 1 / 3])
    assert (table["taken_for"] != table["label"]).all()


def test_a_scan_is_wrong_only_in_the_repeats_that_tested_it(small_study):
    cohort, headline = small_study.cohort, small_study.headline
    fold, predicted = np.full((2, 3, 24), -1)
    fold[0, 2], predicted[0, 2] = 0, 1 - cohort.classes.index(cohort.scans["label"][2])
    outcome = replace(small_study.outcomes[headline], fold=fold, predicted=predicted)

    table = facts.misclassified(cohort, outcome)

    assert dict(table["share"]) == {2: 1}


def test_the_gallery_of_a_large_study_keeps_only_the_worst(small_study):
    qc = pd.concat([small_study.qc] * 100, ignore_index=True)
    qc.loc[len(qc) - 1, "qc"] = "fail"

    gallery = people.page_content(replace(small_study, qc=qc))["gallery"]

    assert len(gallery) == people.MAX_THUMBNAILS
    assert gallery[0]["qc"] == "fail"
