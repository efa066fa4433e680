"""One walk of a folder, which every layout reads instead of the disk."""

import filecmp
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from morphodx.image.dicom.recognise import is_dicom
from morphodx.image.names import DICOM_SUFFIXES, IMAGE_SUFFIX, half_named
from morphodx.runtime.errors import MorphodxError

TABLE_SUFFIXES = (".tsv", ".csv", ".xlsx", ".xls")
_WORD_SUFFIX = re.compile(r"\.[a-z]+$", re.IGNORECASE)
_MANIFEST = ".morphodx-files.json"
_SKIPPED = (".", "~$", "__MACOSX")  # hidden files, Excel's locks, and what a Mac adds to archives


@dataclass(frozen=True, eq=False)
class Tree:
    """Every name is relative to `root`, with `/`, and every list is sorted."""

    root: Path
    folders: dict[str, list[str]]  # the names of each folder's files; the root is ""
    results: tuple[str, ...] = ()  # folders that morphodx wrote

    @classmethod
    def of(cls, root: Path) -> "Tree":
        """Walk a folder. Links are followed, hidden files are skipped, and no scan is opened."""
        folders: dict[str, list[str]] = {}
        top, waiting, results = f"{root}/", [""], []
        while waiting:
            folder = waiting.pop()
            prefix, names = folder and folder + "/", []
            try:
                with os.scandir(top + folder) as entries:
                    for entry in entries:
                        if (name := entry.name).startswith(_SKIPPED):
                            if folder and name.startswith(".morphodx"):
                                results.append(folder)
                        elif not entry.is_dir():
                            names.append(name)
                        elif not (entry.is_symlink() and _leads_back(top, prefix + name)):
                            waiting.append(prefix + name)
            except OSError as error:
                if folder != "lost+found":
                    raise MorphodxError(
                        f"{top}{folder} cannot be opened: {error.strerror}. Check its permissions."
                    ) from error
            names.sort()
            folders[folder] = names
        for name in _results_at(root):
            folder, _, file = name.rpartition("/")
            if file in folders.get(folder, ()):
                folders[folder].remove(file)
        return cls(root, folders, tuple(results))

    @cached_property
    def files(self) -> list[str]:
        pairs = self.folders.items()
        return sorted([f"{at}/{name}" if at else name for at, names in pairs for name in names])

    @cached_property
    def images(self) -> list[str]:
        """NIfTI, Analyze and MGZ files. A pair counts once, under its header if that is there."""
        images, pairs = [], dict[str, str]()
        for file in self.files:
            if file.endswith((".nii.gz", ".nii")):
                images.append(file)
            elif not file.endswith((".json", ".dcm")) and IMAGE_SUFFIX.search(file[-16:]):
                pairs.setdefault(half_named(file, "img"), file)
        return sorted([*images, *pairs.values()])

    @cached_property
    def dicom_folders(self) -> list[str]:
        """Folders whose middle file is DICOM. It is opened only if its name does not tell."""

        def holds_dicom(at: str, name: str) -> bool:
            if _WORD_SUFFIX.search(name):
                return name.lower().endswith(DICOM_SUFFIXES)
            return name != "DICOMDIR" and is_dicom(self.root / at / name)

        pairs = self.folders.items()
        return sorted(
            at for at, names in pairs if names and holds_dicom(at, names[len(names) // 2])
        )

    @cached_property
    def scans(self) -> list[str]:
        """Images and DICOM folders, but for the results of morphodx."""
        own = tuple(f"{folder}/" for folder in self.results)
        return [name for name in (*self.images, *self.dicom_folders) if not name.startswith(own)]

    @cached_property
    def tables(self) -> list[str]:
        return [file for file in self.files if file[-5:].lower().endswith(TABLE_SUFFIXES)]

    @cached_property
    def _prefix(self) -> str:
        return str(self.root / "_")[:-1]

    def path(self, name: str) -> str:
        """Return a path that opens from the working folder."""
        return self._prefix + name

    def table(self, pattern: str) -> Path | None:
        """Return the table, at any depth, whose name without its suffix fits, in any case.

        Copies count once, and text is taken before a workbook of the same name.
        """
        fits = re.compile(rf"(?:.*/)?(?:{pattern})\.\w+", re.IGNORECASE).fullmatch
        return self.only_table([name for name in self.tables if fits(name)])

    def only_table(self, names: list[str]) -> Path | None:
        """Return the one table among `names`, as `table` does; several are an error."""
        texts = {name for name in names if name.lower().endswith((".tsv", ".csv"))}
        stems = {name.rpartition(".")[0] for name in texts}
        names = [name for name in names if name in texts or name.rpartition(".")[0] not in stems]
        paths = [self.root / name for name in names]
        if not all(filecmp.cmp(paths[0], other, shallow=False) for other in paths[1:]):
            raise MorphodxError(
                f"{self.root} holds several tables that could describe its people: "
                f"{', '.join(names[:10])}. Name one with --participants."
            )
        return paths[0] if paths else None


def _results_at(root: Path) -> list[str]:
    """Return the files that a study wrote among its own data. Those of `preprocess` are data."""
    try:
        names = list(json.loads((root / _MANIFEST).read_bytes()))
    except (OSError, ValueError):
        return []
    return names if "predictions.tsv" in names else []


def _leads_back(top: str, link: str) -> bool:
    """Return whether a link points at a folder that the walk came through, or above one."""
    target = Path(top, link).resolve()
    return any(Path(top, above).resolve().is_relative_to(target) for above in Path(link).parents)
