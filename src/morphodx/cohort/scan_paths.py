"""Find the files and folders that a table names, without reading them."""

import os
import re
import stat
from pathlib import Path

import pandas as pd

from morphodx.cohort.table import Table
from morphodx.cohort.values import is_missing
from morphodx.image.names import half_named


def scan_path(table: Table, cell: str) -> str | None:
    """Return a path that opens from the working folder, or None for a blank cell."""
    if is_missing(cell):
        return None
    # Path.expanduser would raise on a file whose name starts with a tilde.
    return str(table.path.parent / os.path.expanduser(cell.replace("\\", "/")))  # noqa: PTH111


def check_scans(table: Table, scans: pd.DataFrame) -> None:
    """Refuse a row with no usable file, and two rows with one file, however it is spelt."""
    paths = dict(zip(scans.index.tolist(), scans["scan"].tolist(), strict=True))
    problems, first_rows, twins, has_folders = {}, dict[object, int](), [], False
    for row, scan in paths.items():
        if isinstance(status := _status(scan), str):
            problems[row] = status
            continue
        has_folders = has_folders or stat.S_ISDIR(status.st_mode)
        if (first := first_rows.setdefault(_identity(scan, status), row)) != row:
            twins.append((first, row))
    for row, problem in problems.items():
        count = f". In all, {len(problems)} of {len(scans)} rows have no usable scan"
        raise table.error(row, problem + (count if len(problems) > 1 else ""))
    for first, row in twins:
        people = scans["participant_id"]
        raise table.error(
            row,
            f"{paths[row]} ({people[row]}) is the same file as {paths[first]} ({people[first]}) "
            f"in row {scans['row'][first]}. Correct the path, or remove one of the rows",
        )
    places = {Path(scan).resolve(): row for row, scan in paths.items() if has_folders}
    for place, row in places.items():
        for outer in (places[folder] for folder in place.parents if folder in places):
            raise table.error(
                row,
                f"{paths[row]} lies in the folder {paths[outer]} of row {scans['row'][outer]}. "
                "Correct the path, or remove one of the rows",
            )


def _status(scan: object) -> os.stat_result | str:
    """Return the status of a usable file or folder, or else what is wrong with it."""
    if not isinstance(scan, str):
        return "it names no scan. Give the scan's path, or remove the row"
    try:
        status = os.stat(scan)  # noqa: PTH116 (a Path costs more than the call)
        is_folder = stat.S_ISDIR(status.st_mode)
        is_empty = not any(Path(scan).iterdir()) if is_folder else status.st_size == 0
    except FileNotFoundError:
        if re.search(r"(^|/)[A-Za-z]:/", scan):
            return f"there is no file {scan}. Drop the drive, and start from the table's folder"
        return f"there is no file {scan}. Correct the path, which starts from the table's folder"
    except OSError as error:
        return f"{scan} cannot be opened: {error.strerror}. Check the path and its permissions"
    if not is_folder and not stat.S_ISREG(status.st_mode):
        return f"{scan} is not a file or a folder. Give the path of the image"
    return f"{scan} is empty. Copy it again, or remove the row" if is_empty else status


def _identity(scan: str, status: os.stat_result) -> object:
    if not scan.endswith((".nii.gz", ".nii")) and (image := Path(half_named(scan, "img"))).exists():
        status = image.stat()
    # Some network drives give every file the number 0.
    return (
        (status.st_dev, status.st_ino) if status.st_ino else Path(half_named(scan, "img")).resolve()
    )
