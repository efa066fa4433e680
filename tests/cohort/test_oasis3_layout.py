from pathlib import Path

import pytest

from morphodx.cohort import load_cohort
from morphodx.runtime.errors import MorphodxError

CLINICAL = """\
OASISID,OASIS_session_label,days_to_visit,age at visit,MMSE,CDRSUM,CDRTOT,dx1
OAS30001,OAS30001_UDSb4_d0000,0000,65.0,30,0,0,Cognitively normal
OAS30001,OAS30001_UDSb4_d0800,0800,67.19,24,4,0.5,"AD dem w/depresss, not contribut"
OAS30002,OAS30002_UDSb4_d0010,10,70.03,20,6,1,AD Dementia
OAS30002,OAS30002_UDSb4_d0040,40,70.11,,,,.
OAS30003,OAS30003_UDSb4_d0000,0,72.0,27,1,0.5,Unc: ques. Impairment
OAS30004,OAS30004_UDSb4_d0000,0,75.0,21,5,1,AD dem cannot be primary
OAS30005,OAS30005_UDSb4_d0000,0,60.0,30,0,0,Cognitively normal
OAS30006,OAS30006_UDSb4_d0000,0,80.0,29,0,0,Cognitively normal
OAS30006,OAS30006_UDSb4_d0400,400,81.1,25,3,0.5,AD Dementia
OAS30009,OAS30009_UDSb4_d0000,0,80.0,29,0,0,Cognitively normal
"""
DEMOGRAPHICS = "OASISID,GENDER,AgeatEntry,EDUC,SES\n" + "".join(
    f"OAS3000{n},{1 + n % 2},{age},16,2\n" for n, age in enumerate((65, 70, 72, 75, 60, 80), 1)
)
SCANS = """\
OAS30001_MR_d0129/anat1/NIFTI/sub-OAS30001_ses-d0129_T2w.nii.gz
OAS30001_MR_d0129/anat2/NIFTI/sub-OAS30001_ses-d0129_acq-hippocampus_T1w.nii.gz
OAS30001_MR_d0129/anat9/NIFTI/sub-OAS30001_ses-d0129_run-01_T1w.nii.gz
OAS30001_MR_d0129/anat9/BIDS/sub-OAS30001_ses-d0129_run-01_T1w.json
OAS30001_MR_d0129/anat10/NIFTI/sub-OAS30001_ses-d0129_run-02_T1w.nii.gz
OAS30001_MR_d0757/anat2/sub-OAS30001_sess-d0757_T1w.nii.gz
OAS30002_MR_d0045/anat3/sub-OAS30002_sess-d0045_run-01_T1w.nii.gz
OAS30003_MR_d0000/anat1/sub-OAS30003_ses-d0000_T1w.nii.gz
OAS30004_MR_d0000/anat1/sub-OAS30004_ses-d0000_T1w.nii.gz
OAS30005_MR_d0366/anat1/sub-OAS30005_ses-d0366_T1w.nii.gz
OAS30006_MR_d0200/anat1/sub-OAS30006_ses-d0200_T1w.nii.gz
OAS30007_MR_d0000/anat1/sub-OAS30007_ses-d0000_T1w.nii.gz
OAS30008_MR_d0000/anat1/sub-OAS30008_ses-d0000_FLAIR.nii.gz
"""
FORMS = "OASIS3_data_files/scans/{}/resources/csv/files/OASIS3_{}.csv"
CLINICAL_FILE, DEMOGRAPHICS_FILE = (
    FORMS.format("b4", "UDSb4_cdr"),
    FORMS.format("demo", "demographics"),
)
FIRST = [("OAS30001", "d0129", "NC"), ("OAS30002", "d0045", "AD")]


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def rows(cohort, *more):
    columns = cohort.scans[["participant_id", "visit", "label", *more]]
    return list(columns.itertuples(index=False, name=None))


@pytest.fixture
def download(tmp_path):
    for name in SCANS.split():
        write(tmp_path / "mr" / name)
    write(tmp_path / CLINICAL_FILE, CLINICAL)
    write(tmp_path / DEMOGRAPHICS_FILE, DEMOGRAPHICS)
    return tmp_path


def test_each_scan_takes_the_nearest_rated_visit_and_its_own_age(download):
    cohort = load_cohort(download, visits="all")

    assert cohort.layout == "OASIS-3"
    assert rows(cohort, "sex", "age", "cdr", "days_to_clinical_visit") == [
        ("OAS30001", "d0129", "NC", "F", 65.35, 0, "-129"),
        ("OAS30001", "d0757", "AD", "F", 67.07, 0.5, "43"),
        ("OAS30002", "d0045", "AD", "M", 70.12, 1, "-35"),
    ]
    assert Path(cohort.scans["scan"][0]).name == "sub-OAS30001_ses-d0129_run-01_T1w.nii.gz"


@pytest.mark.parametrize(
    ("person", "reason"),
    [
        ("OAS30001", "another image of the visit was chosen"),
        ("OAS30003", "diagnosis is Uncertain"),
        ("OAS30004", "diagnosis is Other"),
        ("OAS30005", "no clinical visit lies within 365 days"),
        ("OAS30006", "equally near clinical visits disagree"),
        ("OAS30007", "no clinical visit in OASIS3_UDSb4_cdr.csv"),
        ("OAS30008", "no T1w image"),
        ("OAS30009", "no scan was found"),
    ],
)
def test_everyone_left_out_has_a_reason(download, person, reason):
    excluded = load_cohort(download).excluded

    assert any(reason in each.reason for each in excluded if each.participant_id == person)


def test_a_code_for_a_missing_cdr_is_no_rating(download):
    write(download / CLINICAL_FILE, CLINICAL.replace("70.11,,,,.", "70.11,,,-4,AD Dementia"))

    assert rows(load_cohort(download)) == FIRST


def test_the_window_and_the_label_can_be_chosen(download):
    by_cdr = load_cohort(download, label="cdr", classes="NC=0 Impaired=0.5,1")

    assert rows(load_cohort(download, window_days=366)) == [*FIRST, ("OAS30005", "d0366", "NC")]
    assert list(by_cdr.scans["label"]) == ["NC", "Impaired", "Impaired", "Impaired"]


@pytest.mark.parametrize("named", [CLINICAL_FILE, DEMOGRAPHICS_FILE])
def test_either_table_leads_to_the_other(download, named):
    cohort = load_cohort(download / "mr", participants=download / named)

    assert rows(cohort, "sex") == [(*FIRST[0], "F"), (*FIRST[1], "M")]


def test_without_demographics_age_is_counted_from_the_clinical_visit(download):
    (download / DEMOGRAPHICS_FILE).unlink()

    assert list(load_cohort(download).scans["age"]) == pytest.approx([65.35, 70.12], abs=0.011)


def test_the_older_adrc_export_has_its_days_in_the_id(download):
    (download / CLINICAL_FILE).unlink()
    (download / DEMOGRAPHICS_FILE).unlink()
    write(
        download / "ADRC Clinical Data.csv",
        "ADRC_ADRCCLINICALDATA ID,Subject,Date,Age,mmse,ageAtEntry,cdr,dx1\n"
        "OAS30001_ClinicalData_d0000,OAS30001,,,30,65,0,Cognitively normal\n"
        "OAS30002_ClinicalData_d0010,OAS30002,,,20,70,1,DAT\n",
    )

    assert rows(load_cohort(download), "age") == [(*FIRST[0], 65.35), (*FIRST[1], 70.12)]


def test_the_users_own_table_is_matched_by_session(download):
    text = "id,diagnosis\nOAS30001_MR_d0757,AD\nOAS30003_MR_d0000,NC\n"

    cohort = load_cohort(download, participants=write(download / "mine.csv", text))

    assert rows(cohort, "sex") == [
        ("OAS30001", "d0757", "AD", "F"),
        ("OAS30003", "d0000", "NC", "F"),
    ]


def test_a_scan_in_someone_elses_folder_is_refused(download):
    write(download / "mr/OAS30003_MR_d0000/anat2/sub-OAS30005_ses-d0000_T1w.nii.gz")

    with pytest.raises(MorphodxError, match="lies in a folder of OAS30003"):
        load_cohort(download)
