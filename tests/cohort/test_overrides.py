import pandas as pd
import pytest

from morphodx import MorphodxError
from morphodx.cohort.overrides import read_overrides
from morphodx.runtime.tables import write_tsv

SCANS = ["data/a/t1.nii", "data/b/t1.nii", "data/c.nii", "=d.nii"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()

    def read(*rows):
        path = tmp_path / "data/overrides.csv"
        path.write_text("\n".join(["Scan,QC", *rows]) + "\n")
        return read_overrides(path, SCANS)

    return read


def test_an_edited_copy_of_the_qc_table_is_read(tmp_path):
    qc = pd.DataFrame({"scan": SCANS, "qc": ["fail", "warn", None, "pass"], "reason": None})
    write_tsv(qc, tmp_path / "qc.tsv")
    assert read_overrides(tmp_path / "qc.tsv", SCANS) == {SCANS[0]: "fail", SCANS[3]: "pass"}


def test_a_scan_is_named_by_any_path_that_leads_to_it(read, tmp_path):
    found = read("a\\t1.nii,PASS", f"{tmp_path}/data/b/t1.nii,Fail", "./data/c.nii,fail")
    assert found == {SCANS[0]: "pass", SCANS[1]: "fail", SCANS[2]: "fail"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["e.nii,pass"], "row 2: 'e.nii' is none of the 4 scans"),
        ([",pass"], "none of the 4 scans"),
        (["t1.nii,pass"], "could be data/a/t1.nii or data/b/t1.nii"),
        (["c.nii,good"], "must be pass or fail"),
        (["c.nii,pass", "data/c.nii,fail"], "row 3: an earlier row says the opposite"),
    ],
)
def test_a_mistake_names_its_row(read, rows, cause):
    with pytest.raises(MorphodxError, match=cause):
        read(*rows)


def test_a_file_with_no_scan_column_gets_no_advice_meant_for_data(tmp_path):
    (path := tmp_path / "qc.csv").write_text("file,qc\nc.nii,pass\n")
    with pytest.raises(MorphodxError, match=r"'scan' column; it has: file, qc\..*the column\.$"):
        read_overrides(path, SCANS)
