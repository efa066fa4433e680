from morphodx.cohort import Exclusion, load_cohort


def test_a_dropped_scan_moves_to_the_exclusions(table_of):
    cohort = load_cohort(table_of(participant_id="ppqr"))
    scan = cohort.scans["scan"][2]

    smaller = cohort.without({scan: "it is blank"})

    assert smaller.excluded == (Exclusion("q", scan, "it is blank"),)
    assert cohort.people_by_class() == {"NC": 2, "AD": 2}  # p converts, and counts in both
    assert smaller.people_by_class() == {"NC": 1, "AD": 2}
    assert (smaller.summary()["people"], smaller.summary()["scans"]) == (2, 3)
