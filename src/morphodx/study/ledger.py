"""Keep the little that a study needs of each prepared scan, as they stream past."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32
from morphodx.study.scans import Prepared


class Pictures(Mapping[str, NDArray[np.uint8]]):
    """By scan. They are mostly black, and a large study has thousands, so they are kept packed."""

    def __init__(self) -> None:
        self._packed: dict[str, tuple[tuple[int, ...], bytes]] = {}

    def __setitem__(self, scan: str, picture: NDArray[np.uint8]) -> None:
        self._packed[scan] = picture.shape, isal_zlib.compress(picture.tobytes(), 1)

    def __getitem__(self, scan: str) -> NDArray[np.uint8]:
        shape, packed = self._packed[scan]
        return np.frombuffer(isal_zlib.decompress(packed), np.uint8).reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


class Ledger:
    """Every scan has a row and, if it can, a picture. Only those that are used count otherwise."""

    def __init__(self) -> None:
        self._qc: list[dict[str, Any]] = []
        self._volumes: list[dict[str, Any]] = []
        self._step_sums: dict[str, Floats32] = {}
        self._by_skull: Counter[bool | None] = Counter()
        self._keeps_head_size = False
        self.pictures = Pictures()
        self.failures: dict[str, str] = {}
        self.brain_fractions: list[float] = []
        self._fingerprints: dict[str, Floats] = {}

    def add(self, person: str, scan: str, prepared: Prepared) -> None:
        verdict, names = prepared.verdict, {"participant_id": person, "scan": scan}
        self._qc.append(names | vars(verdict) | {"notes": prepared.notes})
        if (picture := prepared.outline().picture) is not None:
            self.pictures[scan] = picture
        if verdict.qc == "fail":
            self.failures[scan] = str(verdict.reason)
            self._volumes.append(names)
            return
        self._volumes.append(names | prepared.volumes_ml)
        self._by_skull[prepared.has_skull] += 1
        self._keeps_head_size |= prepared.keeps_head_size
        self.brain_fractions.append(prepared.brain_fraction)
        if prepared.fingerprint is not None:
            self._fingerprints[scan] = prepared.fingerprint
        for name, step in prepared.steps.items():
            self._step_sums[name] = self._step_sums.get(name, np.float32(0)) + step

    def fingerprints(self, places: Mapping[str, str]) -> dict[str, Floats]:
        """Return those of the scans used, by their names in messages."""
        return {places[scan]: each for scan, each in self._fingerprints.items()}

    def cautions(self, test: "Ledger | None" = None) -> list[str]:
        """Return what in the scans used, a test cohort's included, could pass for disease."""
        found = []
        by_skull = self._by_skull + test._by_skull if test else self._by_skull
        stripped, whole = by_skull[False], by_skull[True]
        if stripped and whole:
            mixes = "The two cohorts mix" if test else "The cohort mixes"
            names = "qc.tsv and test_qc.tsv name" if test else "qc.tsv names"
            found.append(
                f"{mixes} stripped brains ({stripped}) with whole heads ({whole}). Stripping "
                f"changes the measured tissue, which can pass for disease; {names} the stripped "
                "scans."
            )
        if self._keeps_head_size:
            found.append(
                "Head size could not be removed from the grey-matter maps, since not every one "
                "has an intracranial volume beside it. If they are modulated, a difference in "
                "head size can pass for disease."
            )
        return found

    def qc(self) -> pd.DataFrame:
        return pd.DataFrame(self._qc)

    def volumes(self) -> pd.DataFrame | None:
        table = pd.DataFrame(self._volumes)
        return table if "icv_ml" in table else None

    def mean_steps(self) -> dict[str, Floats32]:
        used = np.float32(len(self.brain_fractions))
        return {name: total / used for name, total in self._step_sums.items()}
