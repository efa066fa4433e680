"""Listing opens no image, so the files hold one byte."""

from dataclasses import replace
from pathlib import Path

import pytest

import morphodx
from morphodx.atlas import MNI
from morphodx.features.head import HEAD_GRID
from morphodx.features.images import Kind
from morphodx.study.given_scans import given_scans
from morphodx.study.inputs import Input

MODEL = Path(__file__).parents[1] / "data" / "version1.morphodx"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")


@pytest.fixture
def discs(tmp_path):
    """The second person lacks the raw repeats, and the third was not downloaded."""
    root, one, two = tmp_path / "discs", "OAS1_0001_MR1", "OAS1_0002_MR1"
    stems = [f"{one}/RAW/{one}_mpr-{repeat}_anon" for repeat in (1, 2)]
    stems += [f"{v}/T88_111/{v}_mpr_n4_anon_111_t88_masked_gfc" for v in (one, two)]
    touch(root, *(f"{stem}.{half}" for stem in stems for half in ("hdr", "img")))
    rows = ["ID,M/F,Age", f"{one},F,74", f"{two},M,80", "OAS1_0003_MR1,F,73"]
    (root / "oasis_cross-sectional.csv").write_text("\n".join(rows))
    return root


def test_a_model_gets_the_kind_of_image_that_it_takes(discs, tmp_path):
    aligned = morphodx.load_model(MODEL)
    raw = replace(aligned, input=Input(Kind.RAW, HEAD_GRID, MNI))

    assert aligned.predict(discs)["scan"].str.contains("t88_masked").tolist() == [True, True]
    for table in (raw.predict(discs), morphodx.predict(raw, discs, tmp_path / "out")):
        assert [Path(scan).name for scan in table["scan"]] == ["RAW"]
        assert table["age"][0] == 74


def test_what_a_layout_passes_over_is_told_but_is_no_failure(discs, capsys):
    assert len(given_scans(discs, raw=True)) == 1

    told = capsys.readouterr().err
    assert "lacks the image" in told
    assert "no scan was found" not in told


@pytest.mark.parametrize("map_name", ["mwc1anna.nii", "mri/mwp1anna.nii"])
def test_maps_beside_a_raw_head_do_not_hide_it(tmp_path, map_name):
    touch(tmp_path, "anna.nii", map_name)

    def names(raw):
        return [Path(scan.source.path).name for scan in given_scans(tmp_path, raw=raw)]

    assert names(raw=True) == ["anna.nii"]
    assert names(raw=False) == [Path(map_name).name]


def test_what_a_tool_made_of_a_head_is_not_taken_for_another_head(tmp_path, capsys):
    heads = ["anna.nii", "hanna.nii", "other/manna.nii", "ranna.nii"]
    made = ("mri/mwp1", "mri/p0", "mri/wm", "c1", "m", "y_", "smwc1", "mwc1r")
    touch(tmp_path, *heads, *(f"{prefix}anna.nii" for prefix in made))

    def names(*paths):
        given = given_scans(paths, raw=True)
        return [Path(scan.source.path).relative_to(tmp_path).as_posix() for scan in given]

    assert names(tmp_path) == heads
    assert "SPM or CAT12 made of the heads (8)" in capsys.readouterr().err
    assert "manna.nii" in names(tmp_path, tmp_path / "manna.nii")
    assert len(names(tmp_path / "mri")) == 3  # each then says why it is no head


def test_a_test_cohort_gets_the_kind_of_image_that_the_first_has(tmp_path, monkeypatch):
    class SeenError(Exception):
        pass

    def see(*arguments):
        raise SeenError(*arguments[-1].scans["scan"])

    rows = ["ID,CDR"]
    for n in range(4):
        visit = f"OAS1_000{n}_MR1"
        stems = [f"RAW/{visit}_mpr-{repeat}_anon" for repeat in (1, 2)]
        stems += [f"T88_111/{visit}_mpr_n4_anon_111_t88_masked_gfc"]
        touch(tmp_path, *(f"discs/{visit}/{s}.{half}" for s in stems for half in ("hdr", "img")))
        touch(tmp_path, f"dicom/{n}/1.dcm")
        rows.append(f"{visit},{n % 2}")
    (tmp_path / "discs/oasis_cross-sectional.csv").write_text("\n".join(rows))
    (table := tmp_path / "lab.csv").write_text(
        "id,scan,cdr\n" + "".join(f"p{n},dicom/{n},{n % 2}\n" for n in range(4))
    )
    monkeypatch.setattr("morphodx.study.run.run_study", see)

    with pytest.raises(SeenError) as seen:
        morphodx.run(table, label="cdr", classes="NC=0 AD=1", test=tmp_path / "discs")

    assert [Path(scan).name for scan in seen.value.args] == ["RAW"] * 4


def test_a_scan_counts_once_and_a_cell_is_read_only_if_it_is_wanted(tmp_path):
    touch(tmp_path, "a.nii")
    rows = ["scan,sex,age", "a.nii,2,n/a", ",2,", "gone.nii,2,", "./a.nii,2,"]
    (table := tmp_path / "list.csv").write_text("\n".join(rows))

    given = given_scans([table, tmp_path / "a.nii"], raw=True)

    assert [Path(scan.source.path).name for scan in given] == ["a.nii", "gone.nii"]
    with pytest.raises(morphodx.MorphodxError, match="row 2"):
        given_scans(table, raw=True, columns=["sex"])
    table.write_text("scan,age\na.nii,n/a")
    assert given_scans(table, raw=True, columns=["age"])[0].facts == {}


def test_a_table_without_a_scan_is_refused(tmp_path):
    (table := tmp_path / "list.csv").write_text("scan,age\n,70")
    with pytest.raises(morphodx.MorphodxError, match="names no scan"):
        given_scans(table, raw=False)
