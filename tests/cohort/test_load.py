from pathlib import Path

import pytest

from morphodx.cohort import load_cohort
from morphodx.cohort.sources import find
from morphodx.runtime.errors import MorphodxError


def test_every_row_is_kept_or_has_a_reason(table_of):
    path = table_of(
        diagnosis=["CN", "AD", "", "NA", "MCI", "AD", "AD"],
        age=[70, 71, 72, 73, 74, 50, ""],
        scan=["a.nii", "b.nii", "", "gone.nii", "e.nii", "f.nii", "g.nii"],
    )

    cohort = load_cohort(path, classes="NC=CN AD=AD", where="age >= 60")

    assert cohort.scans["participant_id"].tolist() == ["p0", "p1"]
    assert {row.participant_id: row.reason for row in cohort.excluded} == {
        "p2": "diagnosis is unknown",
        "p3": "diagnosis is unknown (written NA)",
        "p4": "diagnosis is MCI, which --classes does not name",
        "p5": 'fails --where "age >= 60"',
        "p6": 'age is unknown, and --where "age >= 60" needs it',
    }
    assert cohort.excluded[0].scan is None


@pytest.mark.parametrize(
    "ids",
    [
        ("OAS1_0001_MR1", "OAS1_0001_MR2"),
        ("OAS30001_MR_d0129", "OAS30001_MR_d0757"),
        ("sub-01_ses-M00", "sub-01_sess-d12_run-02_T1w"),
        ("sub-01", "SUB-01 "),
        ("007_visit1", "007_visit2"),
    ],
)
def test_one_person_is_never_split(table_of, ids):
    people = load_cohort(table_of(participant_id=ids)).scans["participant_id"]

    assert people[0] == people[1]
    assert ids[0].startswith(people[0])


def test_ids_stay_text_and_apart(table_of):
    ids = ["01", "1", "1.0", "1e3", "NA", "None", "=1+1", "MR1", "MR2", "sub-run1", "sub-run2"]

    assert load_cohort(table_of(participant_id=ids)).scans["participant_id"].tolist() == ids


def test_the_persons_column_wins_over_the_visits(table_of):
    path = table_of(ID=[1, 2], participant_id=None, Subject=["x", "x"])

    assert load_cohort(path).scans["participant_id"].tolist() == ["x", "x"]


def test_with_no_id_column_paths_must_name_the_person(table_of, tmp_path):
    scans = ["OAS1_0001_MR1.nii", "OAS1_0001_MR2.nii", "sub-7_T1w.nii", "ADNI_002_S_0295_MR.nii"]
    for scan in scans:
        (tmp_path / scan).write_text(scan)

    people = load_cohort(table_of(scan=scans, participant_id=None)).scans["participant_id"]

    assert people.tolist() == ["OAS1_0001", "OAS1_0001", "sub-7", "002_S_0295"]
    with pytest.raises(MorphodxError, match=r"row 3 .*Add a 'participant_id' column"):
        load_cohort(table_of(scan=[scans[0], "b.nii"], participant_id=None))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"participant_id": ["p", ""]}, "row 3: participant_id is empty"),
        ({"participant_id": ["NA", "NA"]}, "row 2: participant_id is 'NA'"),
        ({"scan": ["a.nii", ""]}, "row 3: it names no scan"),
        ({"scan": ["", ""]}, "row 2: it names no scan.*2 of 2 rows"),
        ({"scan": ["a.nii", "gone.nii"]}, r"row 3: there is no file .*gone\.nii"),
        ({"scan": ["a.nii", "empty.nii"]}, r"row 3: .*empty\.nii is empty"),
        ({"scan": ["a.nii", "folder"]}, "row 3: .*folder is empty"),
        ({"scan": ["a.nii", "x" * 300]}, "row 3: .*cannot be opened"),
        ({"age": [1, 2], "diagnosis": None}, "--label: age"),
    ],
)
def test_bad_rows_are_named(table_of, tmp_path, columns, message):
    (tmp_path / "empty.nii").touch()
    (tmp_path / "folder").mkdir()

    with pytest.raises(MorphodxError, match=message):
        load_cohort(table_of(**columns))


@pytest.mark.parametrize("other", ["x.img", "x.hdr", "folder/../x.img", "soft.img", "hard.img"])
@pytest.mark.parametrize("ids", [["p", "q"], ["p", "p"]])
def test_one_file_twice(table_of, tmp_path, other, ids):
    for name in ("x.img", "x.hdr"):
        (tmp_path / name).write_text(name)
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft.img").symlink_to("x.img")
    (tmp_path / "hard.img").hardlink_to(tmp_path / "x.img")

    with pytest.raises(MorphodxError, match=r"row 3: .* is the same file as .* in row 2"):
        load_cohort(table_of(scan=["x.img", other], participant_id=ids))


def test_a_folder_is_a_scan_but_not_beside_a_file_in_it(table_of, tmp_path):
    (tmp_path / "visit").mkdir()
    (tmp_path / "visit/run-1.nii").write_text("1")

    assert load_cohort(table_of(scan=["a.nii", "visit"])).scans["scan"][1].endswith("visit")
    with pytest.raises(MorphodxError, match=r"row 2: .*lies in the folder .*visit of row 3"):
        load_cohort(table_of(scan=["visit/run-1.nii", "visit"]))


def test_the_scans_of_a_table_need_no_label_and_need_not_exist(table_of, tmp_path):
    table = table_of(scan=["b.nii", "gone.nii", ""], diagnosis=None)

    assert list(find(table).rows["scan"].dropna()) == [
        str(tmp_path / n) for n in ("b.nii", "gone.nii")
    ]


def test_scans_open_from_the_working_folder(table_of, tmp_path, monkeypatch):
    table_of(scan=["a.nii", tmp_path / "b.nii"])
    monkeypatch.chdir(tmp_path.parent)

    scans = load_cohort(f"{tmp_path.name}/table.tsv").scans["scan"]

    assert [Path(scan).read_text() for scan in scans] == ["a", "b"]


def test_a_session_column_is_not_socioeconomic_status(table_of):
    assert "ses" not in load_cohort(table_of(ses=["bl", "m06"])).scans


def test_options_rebuild_the_mild_ad_cohort(data_dir):
    stages, mild = (data_dir / f"oasis1_slabs/{name}.tsv" for name in ("three_stages", "mild_ad"))

    cohort = load_cohort(stages, label="CDR", classes="NC=0 AD=1.0", where="age >= 60")

    assert cohort.people_by_class() == {"NC": 98, "AD": 28}
    assert cohort.scans.drop(columns="row").equals(load_cohort(mild).scans.drop(columns="row"))
    assert len(cohort.excluded) == 72


def test_ixi(data_dir):
    cohort = load_cohort(data_dir / "ixi/participants.tsv", label="group")

    assert cohort.classes == ("younger", "older")
    assert cohort.summary()["people"] == 64


def test_a_bare_list_of_scans_needs_no_other_column(tmp_path):
    (tmp_path / "list.tsv").write_text("scan\na, b.nii\nc.nii\n")
    assert list(find(tmp_path / "list.tsv").rows["scan"]) == [
        str(tmp_path / n) for n in ("a, b.nii", "c.nii")
    ]
