import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import morphodx
from morphodx.cli import messages
from morphodx.cli.commands import main
from morphodx.cohort import load_cohort
from morphodx.cohort.dates import day_in, days_of
from morphodx.cohort.sources import find_in_layout
from morphodx.cohort.tree import Tree
from morphodx.runtime.errors import MorphodxError


@pytest.fixture
def folder(tmp_path):
    """Return a function that makes a folder of the named scans, with a table."""

    def make(scans, table=None, name="data"):
        for scan in scans.split():
            (tmp_path / name / scan).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / scan).write_text(scan)
        if table:
            (tmp_path / name / "people.csv").write_text(table.replace(" ", "\n"))
        return tmp_path / name

    return make


def labels(root, **options):
    scans = load_cohort(root, **options).scans
    return dict(zip(scans["scan"].str.removeprefix(f"{root}/"), scans["label"], strict=True))


def test_everyone_is_in_the_cohort_or_left_out_with_a_reason(folder):
    root = folder(
        "P1.nii P10_T1.nii P10_FLAIR.nii labels/P1.nii p2/a.hdr p2/a.img P3.nii X9.nii .P4.nii",
        "id,diagnosis P1,NC P10,AD P2,AD P3,n/a P4,NC",
    )
    assert labels(root) == {"P1.nii": "NC", "P10_T1.nii": "AD", "p2/a.hdr": "AD"}
    assert {left.participant_id: left.reason for left in load_cohort(root).excluded} == {
        "P1": "its path says that it is no T1",
        "P10": "its path says that it is no T1",
        "P3": "diagnosis is unknown (written n/a)",
        "P4": "no scan was found for a row of people.csv: row 6",
        "X9": "its path holds no ID of people.csv",
    }
    assert find_in_layout(root) is None


@pytest.mark.parametrize(
    ("pattern", "early", "late", "early_cell", "late_cell"),
    [
        ("sub-{}_ses-{}.nii", "02", "10", "2", "10"),
        ("{}/visit{}/T1.nii", "2", "10", "V2", "V10"),
        ("{}_{}.nii", "2", "10", "2", "10"),
        ("{}_{}.nii", "m6", "m12", "M06", "M12"),
        ("{}_{}.nii", "sc", "bl", "sc", "bl"),
        ("{}/{}.nii", "pre", "post", "Pre", "Post"),
    ],
)
def test_each_visit_has_its_own_label_and_the_first_is_by_time(
    folder, pattern, early, late, early_cell, late_cell
):
    scans = [pattern.format(*each) for each in (("02", late), ("02", early), ("07", late))]
    rows = f"02,{late_cell},AD 02,{early_cell},NC 07,{late_cell},AD"
    root = folder(" ".join(scans), f"subject,visit,diagnosis {rows}")
    assert labels(root, visits="all") == dict(zip(scans, ["AD", "NC", "AD"], strict=True))
    assert labels(root) == {scans[1]: "NC", scans[2]: "AD"}


def test_another_visits_row_never_stands_in(folder):
    root = folder("a_MR1.nii a_MR2.nii b_MR1.nii", "ID,diagnosis a_MR1,NC b_MR1,AD")
    assert labels(root, visits="all") == {"a_MR1.nii": "NC", "b_MR1.nii": "AD"}


def test_a_first_visit_outside_the_classes_is_not_replaced(folder):
    root = folder(
        "a_v1.nii a_v2.nii b_v1.nii b_v2.nii c_v1.nii",
        "id,visit,diagnosis a,1,MCI a,2,AD b,1, b,2,AD c,1,NC",
    )
    assert labels(root, classes="NC=NC AD=AD") == {"b_v2.nii": "AD", "c_v1.nii": "NC"}


def test_a_dated_scan_takes_the_nearest_row_within_the_window(folder):
    root = folder(
        "a/2010-01-10.nii b/20100110.nii c/2010-01-10.nii d/2010-01-10.nii",
        "id,date,diagnosis a,2009-12-01,AD a,2010-01-20,NC b,2010-01-01,AD c,2010-03-01,NC "
        "d,2010-01-05,NC d,2010-01-15,AD",
    )
    cohort = load_cohort(root, window_days=30)
    kept = cohort.scans[["participant_id", "label", "days_to_clinical_visit"]]
    assert kept.to_numpy().tolist() == [["a", "NC", "10"], ["b", "AD", "-9"]]
    assert [left.reason for left in cohort.excluded] == [
        "no clinical visit lies within 30 days: the nearest is 50 away",
        "equally near clinical visits disagree: rows 6 and 7 of people.csv",
    ]


def test_a_scan_column_decides(folder):
    root = folder("a_x.nii a_y.nii b_x.nii", "id,scan,diagnosis a,a_y.nii,NC b,b_x.nii,AD")
    assert labels(root, visits="all") == {"a_y.nii": "NC", "b_x.nii": "AD"}


@pytest.mark.parametrize(
    ("scans", "table", "message"),
    [
        ("a_x.nii a_y.nii b.nii", "id,diagnosis a,NC b,AD", "a_x.nii and .*a_y.nii fit a equally"),
        ("a.nii b.nii", "id,diagnosis a,NC b,AD a,AD", "rows 2 and 4 of people.csv disagree"),
        ("a/b.nii b.nii", "id,diagnosis a,NC b,AD", "IDs of both a and b"),
        ("001.nii 002.nii", "id,diagnosis 1,NC 2,AD", "001.nii, its path holds no ID"),
        ("a.nii b.nii", "id,diagnosis,age a,NC,70 b,AD,old", "people.csv, row 3: age is 'old'"),
        ("a_ses-x.nii a_ses-y.nii b.nii", "id,diagnosis a,NC b,AD", "which scan of a came first"),
        ("a_20100101.nii", "id,date,diagnosis a,3/4/2010,NC", "row 2: date is '3/4/2010'"),
        ("a.nii", None, "holds no table"),
        ("a.zip", None, "holds no NIfTI"),
    ],
)
def test_doubt_is_named(folder, scans, table, message):
    with pytest.raises(MorphodxError, match=message):
        load_cohort(folder(scans, table))


def test_doubt_about_someone_who_is_left_out_stops_nothing(folder):
    root = folder("a_x.nii a_y.nii b.nii c.nii", "id,diagnosis a,NC a,AD b,AD c,NC")
    assert labels(root, where="participant_id != a") == {"b.nii": "AD", "c.nii": "NC"}


@pytest.mark.parametrize("name", ["1.dcm", "IM1", "MR.1.2.840.7"])
def test_dicom_is_found_however_its_files_are_named(folder, name):
    root = folder(f"P1/{name} P2/{name} P3/README", "id,diagnosis P1,NC P2,AD P3,AD")
    for person in ("P1", "P2"):
        (root / person / name).write_bytes(bytes(128) + b"DICM")

    assert labels(root) == {"P1": "NC", "P2": "AD"}


def test_the_summary_says_who_was_eligible_and_names_no_one(table_of):
    table = table_of(cdr=[0, 1, 0.5, 0, 1], age=[70] * 5, surname=[*"ABCD", "Secret"])
    where = ["age>=60", "surname != Secret", "participant_id != p3"]

    by_cdr = load_cohort(table, label="cdr", classes="NC=0 AD=0.5,1", where=where).summary()
    by_id = load_cohort(table, label="participant_id", classes="NC=p0 AD=p1").summary()

    assert (by_cdr["label"], by_cdr["class_values"]) == ("cdr", {"NC": ["0"], "AD": ["0.5", "1"]})
    withheld = ["a condition on surname", "a condition on participant_id"]
    assert by_cdr["where"] == ["age >= 60", *withheld]
    assert by_id["class_values"] == {}


def test_rows_of_a_table_must_agree(table_of):
    people = ["a", "a", "b"]
    with pytest.raises(MorphodxError, match="row 3: sex of a is M, but row 2 says F"):
        load_cohort(table_of(participant_id=people, sex=["F", "M", "F"]))
    with pytest.raises(MorphodxError, match="is AD, but row 2 says NC for the same visit"):
        load_cohort(table_of(participant_id=people, visit=["1", "01", "1"]))
    assert len(load_cohort(table_of(participant_id=["V1", "V1", "V2"])).scans) == 3


def test_a_full_stop_or_wide_letters_make_no_new_class(table_of):
    table = table_of(diagnosis=["NC", "NC", "NC.", "\uff2e\uff23", "AD"])
    assert load_cohort(table).people_by_class() == {"NC": 4, "AD": 1}


def test_first_visits_of_a_table(table_of):
    table = table_of(participant_id=["a", "a", "b"], date=["1/13/2011", "12/1/2010", "1/1/2010"])
    assert load_cohort(table, visits="first").scans["row"].tolist() == [3, 4]


def test_dates_are_read_only_where_their_order_is_settled():
    assert days_of(["3/4/2010", "13/4/2010"])[0] == day_in("2010-04-03")
    assert days_of(["3/4/2010", "4/13/2010"])[0] == day_in("2010-03-04")
    assert days_of(["3/4/2010", ""]) == [None, None]


@pytest.mark.parametrize("text", ["2010/4/3", "3-Apr-2010", "03APR2010:00:00", "April 3, 2010"])
def test_a_date_that_has_one_reading_is_read(text):
    assert days_of([text, "Apr 2010", "3-Apr-10"]) == [day_in("2010-04-03"), None, None]


def test_a_missing_age_does_not_make_a_visit_the_first(table_of):
    table = table_of(participant_id="aab", diagnosis="xyy", age=[70, -4, 70], visit=[1, 2, 1])
    assert load_cohort(table, visits="first").scans["row"].tolist() == [2, 4]


def test_a_missing_cdr_is_not_suggested_as_dementia(table_of):
    with pytest.raises(MorphodxError, match=r"--classes 'NC=0 AD=0\.5,1' "):
        morphodx.inspect(table_of(cdr=[0, -1, 0.5, 1, "pending"], diagnosis=None))


def test_a_link_back_is_not_followed(folder):
    root = folder("a/b/x.nii")
    (root / "a/b/up").symlink_to(root)
    (root / "other").symlink_to(folder("y.nii", name="elsewhere"))
    assert Tree.of(root).images == ["a/b/x.nii", "other/y.nii"]


def test_the_suggested_command_gives_the_same_cohort(folder):
    people = [f"p{i}" for i in range(14)]
    rows = " ".join(f"{p},{'' if i > 1 else i},70" for i, p in enumerate(people))
    root = folder(" ".join(f"{p}.nii" for p in people), f"id,cdr,age {rows}", name="it's $x")
    with pytest.raises(MorphodxError, match="Found 14 people") as error:
        morphodx.inspect(root, where="age > 60")
    words = shlex.split(str(error.value).splitlines()[-1])
    account = json.loads(CliRunner().invoke(main, ["inspect", *words[2:-2], "--json"]).stdout)
    assert (account["classes"], len(account["excluded"])) == ({"NC": 1, "AD": 1}, 12)
    assert shlex.split(account["command"]) == words
    assert "12 times: cdr is unknown" in messages.cohort(morphodx.inspect(root, label="cdr"))


def test_the_suggested_command_has_folds_that_the_classes_can_fill(folder):
    rows = " ".join(f"p{i},{'AD' if i < 6 else 'NC'}" for i in range(14))
    root = folder(" ".join(f"p{i}.nii" for i in range(14)), f"id,diagnosis {rows}")
    assert morphodx.inspect(root).command.endswith(" --folds 6 --out study")


def test_only_the_users_own_columns_are_offered_as_the_label(folder):
    with pytest.raises(MorphodxError, match=r"The table of people .* --label: id, arm\.\n"):
        morphodx.inspect(folder("a.nii b.nii", "id,arm a,x b,y"))


def test_inspect_loads_no_imaging_library(folder):
    root = folder("a.nii b.nii", "id,diagnosis a,NC b,AD")
    code = "import morphodx, sys; morphodx.inspect(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, root], text=True).split()
    assert not {"scipy", "numba", "nibabel"} & set(loaded)


@pytest.mark.parametrize(
    "table", ["oasis1_slabs/oasis_cross-sectional.csv", "tables/oasis_cross-sectional.xls"]
)
@pytest.mark.parametrize(
    ("name", "classes", "where"),
    [
        ("mild_ad", "NC=0 AD=1", "age >= 60"),
        ("any_dementia", "NC=0 AD=0.5,1,2", "age >= 62"),
        ("three_stages", "NC=0 MCI=0.5 AD=1,2", "age >= 60"),
    ],
)
def test_the_oasis_table_gives_the_published_cohorts(data_dir, table, name, classes, where):
    root, shown = data_dir / "oasis1_slabs", ["participant_id", "scan", "label", "sex", "age"]
    options = {"label": "cdr", "classes": classes, "where": where}
    found = load_cohort(root, participants=data_dir / table, **options)
    assert found.scans[shown].equals(load_cohort(root / f"{name}.tsv").scans[shown])
    assert len(found.scans) + len(found.excluded) == 436
