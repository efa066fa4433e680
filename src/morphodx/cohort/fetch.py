"""Download a public data set into a folder that appears only when it is whole."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from morphodx.cohort.fetch_sources import SOURCES, Download, Source
from morphodx.runtime.errors import MorphodxError, ScanError, unknown_name
from morphodx.runtime.output import check_writable, whole_folder

_RECORD = "SHA256SUMS"  # of the files as they arrived, in the form of `sha256sum`
_TIMEOUT_S = 30
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Fetched:
    folder: Path
    source: Source
    is_new: bool

    def __str__(self) -> str:
        lines = [f"Already in {self.folder}, and unchanged since it was fetched."]
        if self.is_new:
            lines = [f"Fetched into {self.folder}."]
            if unchecked := [each.name for each in self.source.downloads if not each.sha256]:
                lines.append(f"Checked by content, as no checksum is known: {', '.join(unchecked)}")
        commands = self.source.next_commands(self.folder)
        return "\n".join([*lines, "Next:", *(f"  morphodx {shlex.join(c)}" for c in commands)])


def fetch_into(name: str, parent: Path, url: str | None, progress: bool) -> Fetched:
    """Fetch into a folder of `parent`. With `url`, every file comes from there and nowhere else."""
    if name not in SOURCES:
        raise unknown_name("download", name, SOURCES)
    if url is not None and not url.lower().startswith(("http://", "https://")):
        raise MorphodxError(f"The address must start with https:// or http://; got {url!r}.")
    source = SOURCES[name]
    folder = parent / source.folder
    if folder.is_dir() and any(folder.iterdir()):
        _check_unchanged(folder)
        return Fetched(folder, source, is_new=False)
    check_writable(folder)
    print(source.terms, file=sys.stderr, flush=True)
    parent.mkdir(parents=True, exist_ok=True)
    with whole_folder(folder) as staging:
        for download in source.downloads:
            mirror = None if url is None else [f"{url.rstrip('/')}/{download.name}"]
            _get(download, mirror or list(download.addresses), staging, progress)
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        lines = [f"{pooch.file_hash(f)}  {f.relative_to(staging).as_posix()}\n" for f in files]
        (staging / _RECORD).write_text("".join(lines))
    return Fetched(folder, source, is_new=True)


def _get(download: Download, addresses: list[str], folder: Path, progress: bool) -> None:
    file = folder / download.name
    downloader = pooch.HTTPDownloader(
        progressbar=progress and sys.stderr.isatty(), chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_S
    )
    failures = []
    for address in addresses:
        try:
            downloader(address, str(file), None)
            if download.sha256 and pooch.file_hash(file) != download.sha256:
                raise ScanError("its checksum is not the published one")
            download.prepare(file)
        except (requests.RequestException, ScanError) as error:
            failures.append(f"From {address.split('?')[0]}: {_cause(error)}.")
        else:
            return
    raise MorphodxError(
        f"Could not fetch {download.name}, and nothing was kept. {' '.join(failures)} "
        "Try again, or fetch on another computer and copy the folder."
    )


def _cause(error: Exception) -> str:
    if isinstance(error, ScanError):
        return f"what arrived is not that file, as {error}"
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered with error {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "a secure connection could not be made"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke off"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "no answer. You may be offline, or need a proxy (set HTTPS_PROXY)"
    return str(error).rstrip(".")


def _check_unchanged(folder: Path) -> None:
    if not (folder / _RECORD).is_file():
        raise MorphodxError(
            f"{folder} holds files that morphodx did not fetch. If they are this data, use them "
            "as they are; else choose another output folder."
        )
    lines = (folder / _RECORD).read_text(errors="replace").splitlines()
    for line in lines or [f"  {_RECORD}"]:  # an empty record is itself the file that has changed
        checksum, _, name = line.partition("  ")
        if not (file := folder / name).is_file() or pooch.file_hash(file) != checksum:
            raise MorphodxError(
                f"{file} is missing, or has changed since it was fetched. To fetch again, move "
                f"{folder} away or choose another output folder."
            )
