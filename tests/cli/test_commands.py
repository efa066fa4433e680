import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from morphodx import report
from morphodx.cli import main
from morphodx.cohort.simulate import PLANTED
from morphodx.evaluation import METRICS
from morphodx.report import STUDY_FILES


def morphodx(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_demo_finds_what_was_planted_and_says_that_it_is_simulated(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    result = morphodx("demo", "--out", tmp_path, "--repeats", 2)

    assert result.exit_code == 0
    assert "simulated" in result.stdout.lower()
    regions = pd.read_csv(tmp_path / "regions.tsv", sep="\t")
    planted = regions[regions["region"].isin([name for name, _, _ in PLANTED])]
    found = planted.set_index("source")[["region", "side", "direction"]]
    assert set(found.loc[["displacement"]].itertuples(index=False)) == set(PLANTED)
    assert found.loc[["grey_matter"]].to_numpy().tolist() == [list(PLANTED[0])]
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results["pipelines"]) == 17
    assert results["timings"]["report"] > 0
    for scores in results["pipelines"].values():
        assert all(set(scores[name]) == {"mean", "sd", "ci95"} for name in METRICS)
    assert results["pipelines"][results["headline"]]["auc"]["mean"] > 0.8
    assert (tmp_path / "notes.txt").read_text() == "mine"
    written = json.loads((tmp_path / ".morphodx-files.json").read_text())
    # These take raw heads, a third class, --test or --permutations.
    others = ("volumes", "contrast", "test_", "figures/permutation")
    assert set(written) == {n for n in STUDY_FILES if not any(word in n for word in others)}


@pytest.mark.parametrize("name", ["figures/roc.png", "maps"])
def test_a_file_in_the_way_is_named_before_the_long_work(small_table, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    result = morphodx("run", small_table, "--out", tmp_path, "--repeats", 1)

    assert result.exit_code == 1
    assert result.stderr.startswith(f"Error: {tmp_path / name} ")


def test_a_killed_run_leaves_no_files(small_table, tmp_path, monkeypatch):
    def write_and_be_killed(_, folder, _jobs):
        (folder / "results.json").touch()
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(report, "write_study", write_and_be_killed)
    least = ("--recipe", "grey-matter", "--set", "pipelines=grey+svm", "--set", "findings=")

    result = morphodx("run", small_table, "--out", tmp_path, "--folds", 2, "--repeats", 1, *least)

    assert result.exit_code == 130
    assert not list(tmp_path.iterdir())


def test_inspect_accounts_for_everyone(small_table):
    cohort = json.loads(morphodx("inspect", small_table, "--where", "age >= 70", "--json").stdout)
    kept = (pd.read_csv(small_table, sep="\t")["age"] >= 70).sum()
    assert (cohort["people"], len(cohort["excluded"]), cohort["positive"]) == (
        kept,
        24 - kept,
        "AD",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "group"], "diagnosis"),
        (["--recipe", "magic"], "Choose from: .*displacement"),
        (["--set", "plain=axial"], "Choose from: .*plane"),
        (["--set", "plane=oblique"], "Choose from: auto, sagittal"),
        (["--set", "variance=nan"], "variance must be a number"),
        (["--set", "plane"], "KEY=VALUE"),
        (["--folds", "13"], "--folds 12"),
        (["--repeats", "0"], "repeats must be"),
        (["--jobs", "0"], "jobs must be"),
    ],
)
def test_a_mistake_is_one_message_and_no_output(small_table, tmp_path, options, message):
    result = morphodx("run", small_table, "--out", tmp_path / "out", *options)
    assert result.exit_code != 0
    assert pd.Series([result.stderr]).str.contains(message).all()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("statement", "absent"),
    [("import morphodx.cli", "numpy"), ("from morphodx.learn import TwinSVM", "nibabel")],
)
def test_imports_stay_light(statement, absent):
    check = f"import sys; {statement}; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("option", [("--recipe", "gray"), ("--folds", 1), ("--set", "fwhm=6")])
def test_the_demo_refuses_a_bad_option_before_it_simulates(tmp_path, option):
    assert morphodx("demo", "--out", tmp_path, *option).exit_code == 1
    assert not any(tmp_path.iterdir())
