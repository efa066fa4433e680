"""Turn a voxelwise test into tables of named clusters and regions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphodx.atlas import regions_on
from morphodx.features.frame import Frame
from morphodx.image.volume import Floats
from morphodx.stats import GroupTest

Indices = NDArray[np.intp]

_SLIVER_MM3 = 500.0  # a smaller region ranks as if it had this size
_PEAK = {"peak_t": float, "peak_p_fdr": float, "peak_p_fwe": float}
_CLUSTER_COLUMNS = {
    **{"contrast": str, "cluster": int, "direction": str, "voxels": int, "volume_mm3": float},
    **{"peak_t": float, "peak_p": float, **_PEAK},
    **{"peak_x": float, "peak_y": float, "peak_z": float, "space": str},
    **{"peak_region": str, "peak_side": str, "regions": str},
}
_REGION_COLUMNS = {
    **{"contrast": str, "region": str, "side": str, "gyrus": str, "brodmann": str},
    **{"region_voxels": int, "voxels": int, "volume_change_percent": float, "direction": str},
    **{**_PEAK, "significant": bool},
}


class VoxelNames:
    """The atlas at the voxels of a mask. Arrays given to it have a value for each of those."""

    def __init__(self, frame: Frame, mask: NDArray[np.bool_]) -> None:
        self._frame, self._voxels = frame, np.argwhere(mask)
        self._atlas = regions_on(frame.grid, frame.space)
        self._labels = self._atlas.table.to_dict("index")
        # Less grey matter at its wall must not read as a smaller ventricle.
        index = self._atlas.index[mask]
        self._index = np.where(self._atlas.is_ventricle[index], 0, index)
        self._voxel_mm3 = 1000 * frame.grid.voxel_ml
        self._ranking_size = np.maximum(np.bincount(self._index), _SLIVER_MM3 / self._voxel_mm3)

    def clusters(self, contrast: str, test: GroupTest, numbers: NDArray[np.int32]) -> pd.DataFrame:
        rows = []
        for number, members in _members(numbers):
            peak = _peak(test, members)
            x, y, z = self._frame.grid.to_mm(self._voxels[peak]).round(1)
            at_peak = self._labels.get(self._index[peak], {"region": "n/a", "side": "n/a"})
            covered = (self._labels[region]["region"] for region in self._ranked(test, members))
            rows.append(
                {
                    "contrast": contrast,
                    "cluster": number,
                    "direction": _direction(test.t[peak]),
                    "voxels": len(members),
                    "volume_mm3": round(len(members) * self._voxel_mm3, 1),
                    "peak_p": test.p[peak],
                    **_at_peak(test, peak),
                    **{"peak_x": x, "peak_y": y, "peak_z": z, "space": self._frame.space.name},
                    **{"peak_region": at_peak["region"], "peak_side": at_peak["side"]},
                    "regions": "; ".join(dict.fromkeys(covered)) or "n/a",
                }
            )
        return _table(rows, _CLUSTER_COLUMNS)

    def regions(
        self, contrast: str, test: GroupTest, significant: NDArray[np.bool_], control_mean: Floats
    ) -> pd.DataFrame:
        rows = {}
        for number, members in _members(self._index):
            found = members[significant[members]]
            is_larger = np.sign(test.t[found]).sum() > 0
            shown = found[(test.t[found] > 0) == is_larger] if len(found) else members
            amount = control_mean[members].sum()
            change = 100 * test.difference[members].sum() / amount if amount > 0 else 0.0
            direction = _direction(change) if is_larger == (change > 0) else "mixed"
            rows[number] = {
                "contrast": contrast,
                **self._labels[number],
                "brodmann": self._atlas.brodmann_of(self._voxels[shown]),
                "region_voxels": len(members),
                "voxels": len(found),
                "volume_change_percent": change,
                "direction": direction if len(found) else "none shown",
                **_at_peak(test, _peak(test, shown)),
                "significant": len(found) > 0,
            }
        ranked = (self._ranked(test, among) for among in (significant, np.ones_like(significant)))
        order = dict.fromkeys(number for numbers in ranked for number in numbers)
        return _table([rows[number] for number in order], _REGION_COLUMNS)

    def _ranked(self, test: GroupTest, among: NDArray[Any]) -> list[int]:
        """Return the regions that some voxels touch, by their |t| spread over the whole region.

        So a small structure that is wholly affected comes before a large one that is grazed.
        """
        index = self._index[among]
        touched = np.unique(index[index > 0])
        strength = np.bincount(index, np.abs(test.t[among]))[touched] / self._ranking_size[touched]
        return list(touched[np.argsort(-strength, kind="stable")])


def _members(numbers: NDArray[Any]) -> Iterator[tuple[int, Indices]]:
    """Yield each number above 0, with the places that hold it."""
    order = np.argsort(numbers, kind="stable")
    values, starts = np.unique(numbers[order], return_index=True)
    for value, members in zip(values, np.split(order, starts[1:]), strict=True):
        if value:
            yield value, members


def _peak(test: GroupTest, members: Indices) -> int:
    return int(members[np.abs(test.t[members]).argmax()])


def _at_peak(test: GroupTest, peak: int) -> dict[str, float]:
    return dict(zip(_PEAK, (test.t[peak], test.p_fdr[peak], test.p_fwe[peak]), strict=True))


def _direction(change: float) -> str:
    return "larger" if change > 0 else "smaller"


def _table(rows: list[dict[str, Any]], columns: dict[str, type]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)
