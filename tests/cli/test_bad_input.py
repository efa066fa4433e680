import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import morphodx
from morphodx.cli import main
from morphodx.runtime.output import output_folder

MODEL = Path(__file__).parents[1] / "data" / "version1.morphodx"
IMAGE = nib.Nifti1Image(np.zeros((2, 3, 4), np.float32), np.eye(4))
TABLE = pd.DataFrame({"scan": ["a.nii"]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with a cohort whose files exist, a model, and a file of notes."""
    (folder := tmp_path / "étude à Łódź").mkdir()
    monkeypatch.chdir(folder)
    rows = [(f"p{n}", f"p{n}.nii", ["sain", "Łagodne ≥1"][n % 2]) for n in range(24)]
    table = pd.DataFrame(rows, columns=["participant_id", "scan", "diagnosis"])
    table.to_csv("cohort.tsv", sep="\t", index=False)
    for name in (*table["scan"], "notes.txt"):
        Path(name).write_text(name)
    shutil.copy(MODEL, "model")
    return folder


def names():
    return set(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("demo --out=", 1, "out must be a path; got ''"),
        ("demo --out notes.txt/demo", 1, "notes.txt is a file"),
        ("demo --jobs 0", 1, "jobs must be"),
        ("demo --folds ten", 2, "not a valid integer"),
        ("inspect absent.tsv", 1, "absent.tsv"),
        (f"inspect {'long' * 100}.tsv", 1, "long"),
        ("run cohort.tsv", 2, "Missing option '--out'"),
        ("run cohort.tsv --out notes.txt --positive sain", 1, "notes.txt is a file"),
        ("run cohort.tsv --out o --atlas absent.nii", 1, "absent.nii"),
        ("predict notes.txt p0.nii --out o", 1, "Cannot load notes.txt"),
        ("predict absent p0.nii --out o", 1, "no model file absent"),
        ("preprocess absent.tsv --out o", 1, "absent.tsv"),
        ("warp p0.nii --transform notes.txt --to native --out o/a.nii", 1, "notes.txt"),
        ("register p0.nii . --out o", 1, "p0.nii"),
        ("cache --cache notes.txt", 1, "not a folder"),
    ],
)
def test_a_command_gives_one_message_and_writes_nothing(line, code, message):
    before = names()
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert (result.exit_code, result.stdout, result.stderr.count("Error: ")) == (code, "", 1)
    assert message in result.stderr
    assert names() == before


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("run", [TABLE], {}, "data must be a path; got DataFrame. Save it with .to_csv()"),
        ("run", [None], {}, "data must be a path; got None"),
        ("run", ["cohort.tsv"], {"folds": "ten"}, "folds must be a whole number"),
        ("run", ["cohort.tsv"], {"seed": TABLE, "progress": 0}, "; got DataFrame."),
        ("run", ["cohort.tsv"], {"jobs": 1.5}, "jobs must be a whole number"),
        ("run", ["cohort.tsv"], {"settings": "plane=axial"}, "settings must be a dictionary"),
        ("run", ["cohort.tsv"], {"estimators": [object()]}, "estimators must be a dictionary"),
        ("run", ["cohort.tsv"], {"recipes": 3}, "recipes must be a path"),
        ("demo", [], {"atlas": IMAGE}, "atlas must be a path"),
        ("inspect", ["cohort.tsv"], {"classes": {"NC": 0}}, "classes must be text; got {'NC': 0}"),
        ("inspect", ["cohort.tsv"], {"where": len}, "where must be text"),
        ("inspect", ["cohort.tsv"], {"window_days": "a year"}, "window_days must be a number"),
        ("inspect", ["a\0b"], {}, "data must be a path"),
        ("predict", [object(), "p0.nii", "o"], {}, "model must be a path"),
        ("predict", ["model", TABLE, "o"], {}, "scans must be a path; got DataFrame"),
        ("preprocess", [[IMAGE], "o"], {}, "got Nifti1Image. Save it with .to_filename()"),
        ("preprocess", [np.zeros((2, 3, 4)), "o"], {}, "scans must be a path; got ndarray"),
        ("register", [IMAGE, IMAGE], {}, "moving must be a path"),
        ("warp", ["p0.nii", "x.h5"], {"to": "native", "labels": "no"}, "must be True or False"),
        ("load_model", [b"model"], {}, "path must be a path; got b'model'"),
        ("cache", ["long" * 100], {}, "long"),
    ],
)
def test_a_function_names_the_wrong_argument(name, arguments, options, message):
    before = names()
    with pytest.raises(morphodx.MorphodxError, match=re.escape(message)):
        getattr(morphodx, name)(*arguments, **options)
    assert names() == before


@pytest.mark.parametrize(
    ("line", "earlier"),
    [
        ("preprocess p0.nii", "model.morphodx"),
        ("register p0.nii p1.nii", "model.morphodx"),
        ("predict model p0.nii --age 70 --sex F", "model.morphodx"),
        ("run cohort.tsv --positive sain", "qc.html"),
        ("demo", "pages"),
    ],
)
def test_no_command_deletes_the_results_of_another(line, earlier):
    with output_folder(Path("o"), last=()) as staging:
        (staging / earlier).write_text("hours of work")

    result = CliRunner().invoke(main, [*line.split(), "--out", "o"], catch_exceptions=False)

    assert "results of another command" in result.stderr
    assert Path("o", earlier).read_text() == "hours of work"


@pytest.mark.parametrize("days", [182.5, float("inf")])
def test_the_command_that_inspect_suggests_takes_its_window(days):
    command = morphodx.inspect("cohort.tsv", window_days=days).command
    options = command.removeprefix("morphodx run ").removesuffix(" --out study").split()
    assert command in CliRunner().invoke(main, ["inspect", *options]).stdout


def test_a_model_is_saved_in_a_new_folder_under_home_and_not_over_one(folder, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    model = morphodx.load_model("model")
    model.save("~/new/er/model")
    assert morphodx.load_model("new/er/model").summary() == model.summary()
    for path, message in [("new", "is a folder"), ("notes.txt/model", "is a file")]:
        with pytest.raises(morphodx.MorphodxError, match=message):
            model.save(path)


def test_a_console_that_lacks_a_letter_gets_its_code():
    result = CliRunner(charset="cp1252").invoke(main, ["inspect", "cohort.tsv", "--positive=sain"])
    assert result.exit_code == 0
    assert r"\u0141agodne \u22651: 12" in result.stdout


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "morphodx", "cache"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")


def stop():
    signal.raise_signal(signal.SIGTERM)


def stop_in_an_import():
    try:
        stop()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


def stop_in_a_finaliser():
    type("Finalised", (), {"__del__": lambda _: stop()})()
    for _ in range(1000):
        time.sleep(0.01)


def stop_in_a_compilation():
    type("Finalised", (), {"__del__": lambda _: stop()})()
    raise RuntimeError("no compiled object yet")


def stop_twice():
    try:
        stop()
    finally:
        stop()
        Path("notes.txt").write_text("tidied")


@pytest.mark.parametrize(
    "work", [stop, stop_in_an_import, stop_in_a_finaliser, stop_in_a_compilation, stop_twice]
)
def test_an_interrupt_is_one_message_wherever_it_lands(work, monkeypatch):
    monkeypatch.setitem(vars(morphodx), "cache", lambda *_, **__: work())
    result = CliRunner().invoke(main, ["cache"])
    assert result.exit_code == 130
    assert result.stderr.strip() == "Interrupted. Any finished scans are cached; run it again."
    assert (Path("notes.txt").read_text() == "tidied") == (work is stop_twice)


def test_a_later_second_interrupt_waits_for_no_thread():
    script = """
import morphodx, signal, threading, time
from morphodx.cli import ending, main
def work(*_, **__):
    threading.Thread(target=time.sleep, args=[100]).start()
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        ending._TIDYING_S = -1
        signal.raise_signal(signal.SIGTERM)
morphodx.cache = work
main(["cache"])
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr.count(b"Interrupted")) == (130, 1)
