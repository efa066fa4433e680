import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from morphodx.cli import main
from morphodx.cohort.simulate import PLANTED
from morphodx.evaluation import METRICS


def morphodx(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_demo_finds_what_was_planted_and_says_that_it_is_simulated(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    result = morphodx("demo", "--out", tmp_path, "--repeats", 2)

    assert result.exit_code == 0
    assert "simulated" in result.stdout.lower()
    regions = pd.read_csv(tmp_path / "regions.tsv", sep="\t")
    planted = regions[regions["region"].isin([name for name, _, _ in PLANTED])]
    assert set(planted[["region", "side", "direction"]].itertuples(index=False)) == set(PLANTED)
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results["pipelines"]) == 6
    for scores in results["pipelines"].values():
        assert all(set(scores[name]) == {"mean", "sd", "ci95"} for name in METRICS)
    assert results["pipelines"][results["headline"]]["auc"]["mean"] > 0.8
    assert (tmp_path / "notes.txt").read_text() == "mine"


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
