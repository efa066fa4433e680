"""Write a command's results all at once, beside files that are not ours."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from morphodx.runtime.cache import checksum
from morphodx.runtime.errors import MorphodxError, room_in, writing_in
from morphodx.runtime.leftovers import tidy, unfinished_prefix
from morphodx.runtime.signals import stops_held

_MANIFEST = ".morphodx-files.json"


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise MorphodxError(f"{existing} is a file. Give a folder for the results.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise MorphodxError(f"You cannot write in {existing}. Choose another output folder.")


def check_output_folder(folder: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    """Fail now, not after the long work, if writing `names` would fail or destroy something.

    New results replace all that we wrote in a folder before, so those must be of the same kind.
    """
    check_writable(folder)
    ours = _own_files(folder)
    if others := _top_names(ours) - _top_names(names):
        raise MorphodxError(
            f"{folder} holds the results of another command, such as {min(others)}, which would "
            "be lost. Choose another output folder, which may be a new one inside it."
        )
    _refuse_foreign(folder, names, ours)
    for path in {path.resolve() for path in inputs} & {(folder / n).resolve() for n in ours}:
        raise MorphodxError(f"The input {path} would be replaced. Choose another output folder.")


@contextmanager
def output_folder(folder: Path, *, last: Sequence[str]) -> Iterator[Path]:
    """Yield a staging folder, whose files then replace those of an earlier run.

    The files named in `last` mark a finished run: they are the first to go and the last to come.
    """
    with writing_in(folder, "output"):
        folder.mkdir(parents=True, exist_ok=True)
    tidy(folder)
    with _staging_in(folder) as staging:
        yield staging
        _install(staging, folder, last)


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """As `output_folder`, but a new folder appears only when it is complete."""
    with _staging_in(folder.parent) as beside:
        (staging := beside / folder.name).mkdir()
        yield staging
        if folder.exists():
            _install(staging, folder, last=())
        else:
            _claim(staging, beside, _checksums(staging))
            staging.rename(folder)


@contextmanager
def whole_file(path: Path, *, is_tidy: bool = False) -> Iterator[Path]:
    """Yield a path to write, which then replaces `path` in one step.

    Whoever writes thousands of files in a folder tidies it once, and says so.
    """
    if path.is_dir():
        raise MorphodxError(f"{path} is a folder. Give the name of a file.")
    check_writable(path.parent)
    with writing_in(path.parent, "output"):
        path.parent.mkdir(parents=True, exist_ok=True)
    if not is_tidy:
        tidy(path.parent)
    with _staging_in(path.parent) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


def withdraw(folder: Path) -> None:
    """Remove the files that we wrote in `folder`, and the folder if that is all it held."""
    if (folder / _MANIFEST).exists():
        for name in (*_own_files(folder), _MANIFEST):
            (folder / name).unlink()
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs waiting. A folder that does not exist yet has nothing to guard."""
    with ExitStack() as stack:
        # Windows and some network file systems have no such locks.
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX)
        yield


@contextmanager
def _staging_in(folder: Path) -> Iterator[Path]:
    with writing_in(folder, "output"):
        staging = tempfile.TemporaryDirectory(prefix=unfinished_prefix(), dir=folder)
    with room_in(folder, "output"), staging as name:
        yield Path(name)


def _install(staging: Path, folder: Path, last: Sequence[str]) -> None:
    new, old = _checksums(staging), _own_files(folder)
    _refuse_foreign(folder, list(new), old)
    # Claim both sets first, so that a run killed below can be repeated.
    _claim(folder, staging, {n: old.get(n, []) + new.get(n, []) for n in old | new})
    with stops_held():
        for file in sorted(old, key=lambda file: file not in last):
            (folder / file).unlink()
        for file in sorted(new, key=lambda file: file in last):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (staging / file).replace(folder / file)
        _claim(folder, staging, new)


def _checksums(folder: Path) -> dict[str, list[str]]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): [checksum(file)] for file in files}


def _own_files(folder: Path) -> dict[str, list[str]]:
    """Return the files that we wrote and no one has edited since."""
    try:
        claimed = json.loads((folder / _MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return {
        name: checksums
        for name, checksums in claimed.items()
        if (file := folder / name).is_file()
        and file.resolve().is_relative_to(folder.resolve())
        and checksum(file) in checksums
    }


def _top_names(names: Iterable[str]) -> set[str]:
    return {name.partition("/")[0] for name in names}


def _claim(folder: Path, staging: Path, checksums: dict[str, list[str]]) -> None:
    (staging / _MANIFEST).write_text(json.dumps(checksums, indent=1, sort_keys=True))
    (staging / _MANIFEST).replace(folder / _MANIFEST)


def _refuse_foreign(folder: Path, names: Sequence[str], ours: dict[str, list[str]]) -> None:
    for name in names:
        if (parent := (folder / name).parent).is_file():
            raise MorphodxError(
                f"{parent} is a file, where the results need a folder. Move it, or choose another "
                "output folder."
            )
        if (folder / name).exists() and name not in ours:
            raise MorphodxError(
                f"{folder / name} would be replaced, but morphodx did not write it, or it was "
                "edited since. Move it, or choose another output folder."
            )
