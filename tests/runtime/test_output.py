import signal
from pathlib import Path

import pytest

from morphodx import MorphodxError
from morphodx.runtime.output import check_output_folder, output_folder


def write(folder, files, *, interrupt=False):
    with output_folder(folder, last=["report"]) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
        if interrupt:
            raise KeyboardInterrupt


def contents(folder):
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_a_second_run_replaces_the_first_and_nothing_else(tmp_path):
    write(tmp_path, {"report": "1", "maps/old": "1"})
    (tmp_path / "maps/notes").write_text("mine")
    write(tmp_path, {"report": "2", "maps/new": "2"})
    assert contents(tmp_path) == {"report": "2", "maps/new": "2", "maps/notes": "mine"}


def test_an_interrupted_run_leaves_the_earlier_one_whole(tmp_path):
    write(tmp_path, {"report": "1"})
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"report": "2", "table": "2"}, interrupt=True)
    assert contents(tmp_path) == {"report": "1"}


@pytest.mark.parametrize("edited", [False, True])
def test_the_users_own_file_is_never_replaced(tmp_path, edited):
    if edited:
        write(tmp_path, {"report": "1"})
    (tmp_path / "report").write_text("mine")
    with pytest.raises(MorphodxError, match="did not write it"):
        check_output_folder(tmp_path, ["report"])
    with pytest.raises(MorphodxError, match="did not write it"):
        write(tmp_path, {"report": "2"})
    assert contents(tmp_path) == {"report": "mine"}


def test_an_earlier_result_is_safe_while_it_is_an_input(tmp_path):
    write(tmp_path, {"warped": "1"})
    with pytest.raises(MorphodxError, match="input"):
        check_output_folder(tmp_path, ["warped"], [tmp_path / "warped"])


def test_the_results_of_another_command_are_never_replaced(tmp_path):
    write(tmp_path, {"table": "1", "maps/old": "1"})

    check_output_folder(tmp_path, ["report", "table", "maps/new"])
    with pytest.raises(MorphodxError, match="another command, such as maps"):
        check_output_folder(tmp_path, ["table", "pages/a"])


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MorphodxError, match="is a file"):
        check_output_folder(tmp_path / "file" / "study", [])


def test_an_interrupt_waits_until_all_files_are_in_place(tmp_path, monkeypatch):
    write(tmp_path, {"report": "1", "table": "1"})
    unlink = Path.unlink
    monkeypatch.setattr(Path, "unlink", lambda p: (unlink(p), signal.raise_signal(signal.SIGINT)))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"report": "2", "table": "2"})
    signal.signal(signal.SIGINT, previous)
    assert [(tmp_path / name).read_text() for name in ("report", "table")] == ["2", "2"]
