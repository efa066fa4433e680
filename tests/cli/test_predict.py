"""`predict`, with the stored model of simulated slabs, which needs age and sex."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import morphodx
from morphodx import MorphodxError
from morphodx.cli import main
from morphodx.cohort.simulate import simulate_cohort
from morphodx.preprocess import process
from morphodx.runtime.cache import Cache
from morphodx.study.model_file import pack
from morphodx.study.predict_requests import find_requests
from morphodx.study.predict_start import analyse_ahead
from morphodx.study.raw import RawHeads

MODEL = Path(__file__).parents[1] / "data" / "version1.morphodx"


@pytest.fixture(scope="module")
def model():
    return morphodx.load_model(MODEL)


@pytest.fixture(scope="module")
def table(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    return simulate_cohort(folder, people_per_class=2, grid=model.input.grid, seed=7)


@pytest.fixture(scope="module")
def rows(table):
    rows = pd.read_csv(table, sep="\t")
    return rows.assign(scan=[str(table.parent / scan) for scan in rows["scan"]])


def command(*arguments):
    return CliRunner().invoke(main, ["predict", str(MODEL), *map(str, arguments)])


def saved(rows, path):
    rows.to_csv(path, index=False)
    return path


def test_a_table_gets_a_row_and_a_page_for_each_scan(model, table, rows, tmp_path):
    result = command(table, "--out", tmp_path)

    assert result.exit_code == 0
    assert "simulated data" in result.stdout
    assert "not for diagnosis" in result.stdout
    written = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert list(written)[:5] == ["scan", "predicted", "p_NC", "p_AD", "qc"]
    assert list(written["scan"]) == list(rows["scan"])
    assert set(written["qc"]) == {"pass"}
    np.testing.assert_allclose(written["p_NC"] + written["p_AD"], 1, atol=1e-5)
    np.testing.assert_allclose(written["p_AD"], model.predict(table)["p_AD"], rtol=1e-5)
    for person, page in zip(rows["participant_id"], written["page"], strict=True):
        assert person in (tmp_path / page).read_text()


def test_a_score_depends_on_no_other_scan_or_cache(model, table, rows, tmp_path):
    together, last = model.predict(table, jobs=2), rows.iloc[-1]

    alone = model.predict(last["scan"], age=last["age"], sex=last["sex"], cache=tmp_path, jobs=1)

    assert alone["score"].item() == together["score"].iloc[-1]


@pytest.mark.parametrize(
    ("pipeline", "classes"), [("auto", ["NC", "AD"]), ("displacement+pca+tsvm", ["A", "B", "AD"])]
)
def test_the_score_is_the_one_inside_a_study(model, table, tmp_path, pipeline, classes):
    training = simulate_cohort(tmp_path, people_per_class=6, grid=model.input.grid)
    labelled = pd.read_csv(training, sep="\t").assign(diagnosis=np.resize(classes, 12))
    training = saved(labelled, tmp_path / "labelled.csv")
    (recipe := tmp_path / "private-name.toml").write_text(f'pipelines = ["{pipeline}"]')
    new = pd.read_csv(table, sep="\t")
    new = new.assign(participant_id=list("abcd"), diagnosis=np.resize(classes, 4))
    test = saved(new, table.with_name("others.csv"))
    options = {"recipes": recipe, "folds": 2, "repeats": 1, "adjust": "age", "test": test}
    results = morphodx.run(training, tmp_path / "study", **options)

    scored = morphodx.load_model(tmp_path / "study" / "model.morphodx").predict(test)

    inside = results.test_predictions.query("pipeline == @results.headline")
    np.testing.assert_allclose(scored[["score", "p_AD"]], inside[["score", "p_AD"]], atol=1e-6)
    assert list(scored["predicted"]) == list(inside["predicted"])
    assert b"private-name" not in (tmp_path / "study" / "model.morphodx").read_bytes()


def test_a_raw_head_that_is_analysed_ahead_is_not_read_again(raw_head, tmp_path, monkeypatch):
    (model := tmp_path / "raw").write_bytes(pack({"input": {"kind": "raw-t1"}}, {}))

    analyse_ahead(model, raw_head, Cache())

    monkeypatch.setattr(process, "read_source", lambda _: pytest.fail("it was read again"))
    assert RawHeads(Cache()).prepare(str(raw_head)).verdict.qc == "pass"


def test_a_bad_scan_gets_a_reason_and_no_probability(rows, raw_head, tmp_path):
    good, rejected = rows["scan"][:2]
    (cut := tmp_path / "cut.nii.gz").write_bytes(Path(good).read_bytes()[:999])
    overrides = saved(pd.DataFrame({"scan": [rejected], "qc": ["fail"]}), tmp_path / "qc.csv")
    scans = [good, cut, tmp_path / "absent.nii", raw_head, rejected]
    options = ["--age", 70, "--sex", "female", "--qc-overrides", overrides]

    result = command(*scans, *options, "--out", tmp_path / "out")

    assert result.exit_code == 1
    assert result.stderr.count("Failed: ") == 4
    written = pd.read_csv(tmp_path / "out" / "predictions.tsv", sep="\t")
    assert list(written["qc"]) == ["pass"] + 4 * ["fail"]
    assert written.loc[1:, ["predicted", "p_AD", "p_NC", "score"]].isna().all(axis=None)
    assert "The model needs T1 images aligned" in written["reason"][3]
    assert written["reason"][1:].notna().all()
    assert len(list((tmp_path / "out" / "pages").iterdir())) == 5


def test_another_kind_of_input_is_refused(raw_head, tmp_path):
    result = command(raw_head, "--age", 70, "--sex", "F", "--out", tmp_path)

    assert result.exit_code == 1
    assert "The model needs T1 images aligned to MNI space" in result.stderr
    assert not list(tmp_path.iterdir())


def test_what_is_missing_is_named(model, rows, tmp_path):
    gap = saved(rows.assign(age=[70, None, 71, 72]), tmp_path / "gap.csv")

    scored = model.predict(gap)

    assert list(scored["p_AD"].isna()) == [False, True, False, False]
    assert "needs the person's age" in scored["reason"][1]
    for options, message in [
        ({"age": 70}, "each person's sex.*--sex"),
        ({"age": 700, "sex": "F"}, "age must be"),
        ({"age": 70, "sex": "2"}, "sex must be F or M"),
        ({"participants": gap, "age": 20}, "is 70.0 in its table, but 20.0"),
    ]:
        with pytest.raises(MorphodxError, match=message):
            model.predict(rows["scan"][0], **options)


def test_a_row_of_participants_is_found_by_the_id_in_a_path(tmp_path):
    ids = ["sub-1", "sub-10", "OAS1_0001_MR1", "OAS1_0001_MR2", "2", "twice", "twice"]
    people = saved(pd.DataFrame({"ID": ids, "Age": range(60, 67)}), tmp_path / "people.csv")
    age_by_scan = {
        "sub-10/anat/T1w.nii": 61,
        "sub-1_run-2_T1w.nii": 60,
        "OAS1_0001_MR2_mpr.img": 63,
        "2/T1.nii": 64,
        "sub-100_run-2.nii": None,
    }

    requests = find_requests(list(age_by_scan), ["age"], participants=people)

    assert {r.source.path: r.facts.get("age") for r in requests} == age_by_scan
    with pytest.raises(MorphodxError, match=r"Rows 7 and 8 .* differ"):
        find_requests("twice.nii", [], participants=people)
    with pytest.raises(MorphodxError, match="No row"):
        find_requests("other.nii", [], participants=people)


def test_scans_of_one_name_get_their_own_pages(model, rows, tmp_path):
    for folder, scan in zip("ab", rows["scan"], strict=False):
        (tmp_path / folder).mkdir()
        shutil.copy(scan, tmp_path / folder / "T1.nii.gz")
    listed = saved(rows[:2].assign(scan=["a/T1.nii.gz", "b/T1.nii.gz"]), tmp_path / "list.csv")

    pages = morphodx.predict(model, listed, tmp_path / "out")["page"]

    assert list(pages) == ["pages/a_T1.html", "pages/b_T1.html"]


def test_it_replaces_its_own_results(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("NA").mkdir()  # someone's initials, and no missing value
    shutil.copy(rows["scan"][0], "NA")
    listed = saved(rows[:1].assign(scan="./NA"), Path("list.csv"))

    assert [command(listed, "--out", "new").exit_code for _ in range(2)] == [0, 0]


def test_an_earlier_score_is_not_lost(rows, tmp_path):
    first, second = (
        command(scan, "--age", 75, "--sex", "F", "--out", tmp_path) for scan in rows["scan"][:2]
    )

    assert (first.exit_code, second.exit_code) == (0, 1)
    assert "would be lost" in second.stderr
    assert rows["scan"][0] in (tmp_path / "predictions.tsv").read_text()


def test_an_age_outside_the_training_ages_is_a_warning_in_the_table(model, rows):
    row = model.predict(rows["scan"][0], age=7, sex="F", progress=False).iloc[0]
    assert (row["qc"], "outside the training ages" in row["reason"]) == ("warn", True)
