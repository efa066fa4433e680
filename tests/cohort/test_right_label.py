"""A scan gets its own person's and its own visit's label, or none and a reason."""

import json

import pytest

from morphodx.cohort import load_cohort
from morphodx.cohort.sources import find
from morphodx.report.paragraph import _selection
from morphodx.study.predict_people import Participants

T1 = "sub-{0}/ses-{1}/anat/sub-{0}_ses-{1}_T1w.nii".format
ADNI = "002_S_0295/MPRAGE/{}-04-18_08_20_30.0/I{}/a.nii".format
DATED = "id,visit_date,diagnosis 1,2005-01-01,NC 1,2010-01-01,AD"
CODED = "PTID,VISCODE,diagnosis 002_S_0295,m72,AD"


def write(root, scans, table, others=None):
    files = {scan: scan for scan in scans} | {"t.csv": table} | (others or {})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = text.replace(" ", "\n").replace("~", " ")
        (root / name).write_text(text.replace(",", "\t") if name.endswith(".tsv") else text)
    return root / "t.csv"


def diagnoses(root, scans, table, others=None):
    found = find(root, write(root, scans, table, others)).table
    labels = found.find("diagnosis")
    by_scan = {} if labels is None else dict(zip(found.cells["scan"], labels, strict=True))
    return {scan: by_scan.get(str(root / scan), "") for scan in scans}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "id,diagnosis 1,NC 2,AD 3,MCI 04,AD 5,NC",
            {"Patient1/3_MPR.nii": "NC", "S001/3_MPR.nii": "", "55/scans/3.nii": ""}
            | {"2/scans/1_MPR.nii": "AD", "sub04.nii": "AD", "disc1/T1/5.nii": "NC"},
        ),
        (
            "id,visit,diagnosis a,1,NC b,pre,NC c,0m,NC d,bl,NC e,bl,NC f,m24,AD g,1,NC",
            {"a_2.nii": "", "b_post.nii": "", "c_12m.nii": "", "d_fu.nii": "", "e_24mo.nii": ""}
            | {"f_24mo.nii": "AD", "g/3_MPRAGE.nii": "NC"},
        ),
        ("id,session,diagnosis a,1,NC a,2,AD", {"a/ses-02/T1_v1.nii": "AD"}),
        ("id,VISCODE2,diagnosis a,bl,NC b,bl,AD", {"a_m24.nii": "", "b_bl.nii": "AD"}),
        (
            "id,timepoint,diagnosis a,T0,NC a,T1,MCI a,T2,AD",
            {"a/T0/T1.nii": "NC", "a/T1/T1.nii": "MCI", "a/T2/x.nii": "AD", "a/T0/T2.nii": ""},
        ),
        (
            "id,assessment_date,diagnosis a,2005-01-01,NC b,2005-01-01,AD c,2005-01-01,AD",
            {"a/2015-01-01/t1.nii": "", "b/2005-02-01/t1.nii": "AD", "c.nii": "AD"},
        ),
        (
            "id,days_to_visit,diagnosis a,100,NC a,900,AD b,0,AD",
            {"a_d0129.nii": "NC", "a_d0800.nii": "AD", "b_d4000.nii": ""},
        ),
        (DATED, {T1(1, 20150101): "", T1(1, 20100301): "AD"}),
        ("id,date,diagnosis 1,2005-01-01,NC", {T1(1, "M00"): "", T1(1, "M96"): ""}),
        (CODED, {ADNI(2006, 1): "", ADNI(2012, 2): ""}),
        ("id,diagnosis r01,NC 01,AD 02,NC", {"mwc1r01.nii": "NC", "mwc101.nii": "AD"}),
        ("id,diagnosis 01,AD", {"mwp1r01.nii": "AD"}),
    ],
)
def test_each_scan_has_its_own_label_or_none(tmp_path, table, expected):
    assert diagnoses(tmp_path, expected, table) == expected


def test_a_series_number_is_no_id_in_predict_either(tmp_path):
    people = Participants(write(tmp_path, [], "id,age 1,70 3,80"), ["age"])
    assert people.facts_of(str(tmp_path / "Patient1/3_MPRAGE"), None) == {"age": 70}
    assert people.facts_of(str(tmp_path / "3_MPRAGE.nii"), None) == {"age": 80}


def test_scans_tsv_dates_a_scan(tmp_path):
    row = "filename,acq_time anat/sub-1_ses-1_T1w.nii,2010-03-04T10:00:00"
    others = {"sub-1/ses-1/sub-1_ses-1_scans.tsv": row}
    assert diagnoses(tmp_path, [T1(1, 1)], DATED, others) == {T1(1, 1): "AD"}


def test_the_collection_tells_an_adni_scans_visit_code(tmp_path):
    rows = "I1,002_S_0295,CN,sc,4/18/2006 I2,002_S_0295,CN,m72,4/18/2012"
    others = {"c.csv": f"Image~Data~ID,Subject,Group,Visit,Acq~Date {rows}"}
    expected = {ADNI(2006, 1): "CN", ADNI(2012, 2): "AD"}
    assert diagnoses(tmp_path, expected, f"{CODED} 002_S_0295,bl,CN", others) == expected


def test_a_blank_in_the_later_table_stays_unknown(tmp_path):
    others = {"participants.tsv": "participant_id,Diagnosis sub-1,NC sub-2,NC"}
    expected = {T1(1, 1): "", T1(2, 1): "AD"}
    assert diagnoses(tmp_path, expected, "id,diagnosis 1, 2,AD", others) == expected


@pytest.mark.parametrize(
    ("ids", "people"),
    [
        ("P1_V1 P1_V2 P2_V1", "P1 P1 P2"),
        ("P1_bl P1_m12 P2_12m", "P1 P1 P2"),
        ("ab_bl ab_m12 AD_M01 AD_M02", "ab ab AD_M01 AD_M02"),
    ],
)
def test_a_visit_in_an_id_makes_no_second_person(table_of, ids, people):
    scans = load_cohort(table_of(participant_id=ids.split())).scans
    assert scans["participant_id"].tolist() == people.split()


@pytest.mark.parametrize(
    ("scans", "person", "reason"),
    [
        (["old/mwc1P1_T1.nii", "P1_T1.nii", "P2_T1.nii"], "P2", "no grey-matter map"),
        ([T1(1, 1), "sub-1/ses-1/anat/sub-1_T2w.nii", "x/sub-9.nii"], "sub-9", "BIDS layout"),
        ([ADNI(2006, 1), "x/002_S_0700.nii"], "002_S_0700", "ADNI layout"),
    ],
)
def test_a_scan_outside_the_layout_is_named(tmp_path, scans, person, reason):
    table = write(tmp_path, scans, "id,diagnosis P1,NC P2,AD")
    left_out = find(tmp_path, table).listing.left_out
    (named,) = [each for each in left_out if each.scan or each.participant_id == person]
    assert (named.participant_id, named.scan) == (person, str(tmp_path / scans[-1]))
    assert reason in named.reason


def test_the_choices_are_recorded_and_results_beside_the_data_are_skipped(tmp_path):
    results = {"predictions.tsv": "participant_id,true a,NC b,AD", "maps/mean.nii": "x"}
    table = "id,date,diagnosis a,2005-01-01,NC b,2005-01-01,AD"
    write(tmp_path, ["a_20050101.nii", "b_20050101.nii"], table, results)
    (tmp_path / ".morphodx-files.json").write_text(json.dumps(dict.fromkeys(results, ())))
    cohort = load_cohort(tmp_path, window_days=200)
    assert (len(cohort.scans), cohort.excluded) == (2, ())
    choices = {"layout": "folder of scans", "visits": "first", "window_days": 200}
    assert choices.items() <= cohort.summary().items()
    assert _selection(cohort) == (
        "Scans were found in a folder, by the IDs in their paths; each person's earliest labelled "
        "visit was used, and dated scans took the nearest clinical visit within 200 days."
    )
