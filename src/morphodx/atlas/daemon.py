"""The Talairach Daemon's five-level labels, from a file that the user supplies."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from morphodx.atlas.regions import GREY_REACH_MM
from morphodx.image.files import read_with_warnings, unreadable_as_scan_error
from morphodx.image.volume import Floats, Volume
from morphodx.runtime.errors import MorphodxError, ScanError

if TYPE_CHECKING:
    import pandas as pd

_LEVELS = ("hemisphere", "lobe", "gyrus", "tissue", "cell type")
_COLUMNS = {
    **{"talairach_x": "Int64", "talairach_y": "Int64", "talairach_z": "Int64"},
    **{"daemon_label": object, "daemon_grey": object, "daemon_range_mm": "Int64"},
}


@dataclass(frozen=True, eq=False)
class Daemon:
    """1 mm voxels in Talairach space. `names[n]` is value n's five levels, with dots between."""

    volume: Volume
    names: tuple[str, ...]

    def labels_at(self, talairach_mm: Floats) -> "pd.DataFrame":
        """Return a row for each of (n, 3) points: its label, the nearest grey one, and its range.

        Points are rounded to whole millimetres. What is not found is missing.
        """
        import pandas as pd  # here, so that preprocessing starts without it

        is_grey = np.array([name.split(".")[3] == "Gray Matter" for name in self.names])
        mm_to_vox = np.linalg.inv(self.volume.grid.vox_to_mm)
        rows = []
        for point in np.rint(talairach_mm.round(6)):  # a tie falls the same way on every processor
            voxel = np.rint(apply_affine(mm_to_vox, point)).astype(int)
            here = self._cube(voxel, 0)
            name = self.names[here[0]] if len(here) else ""
            label = name if name.strip("*.") else None
            rows.append((*point.astype(int), label, *self._nearest_grey(voxel, is_grey)))
        return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    def _nearest_grey(
        self, voxel: NDArray[np.int_], is_grey: NDArray[np.bool_]
    ) -> tuple[str, int] | tuple[None, None]:
        """Return the commonest grey label of the smallest cube that has one; all, if they tie."""
        for range_mm in range(GREY_REACH_MM + 1):
            counts = np.bincount(self._cube(voxel, range_mm), minlength=len(is_grey)) * is_grey
            if counts.any():
                commonest = np.flatnonzero(counts == counts.max())
                return "; ".join(self.names[value] for value in commonest), range_mm
        return None, None

    def _cube(self, voxel: NDArray[np.int_], range_mm: int) -> NDArray[np.int32]:
        low, high = np.maximum([voxel - range_mm, voxel + range_mm + 1], 0)
        return self.volume.data[tuple(map(slice, low, high))].ravel()


def read_daemon(path: Path) -> Daemon:
    try:
        return daemon_in(path)
    except ScanError as error:
        raise MorphodxError(
            f"Cannot use {path} as the atlas: {error}. It must be the Talairach Daemon's "
            "talairach.nii, which `morphodx fetch talairach` downloads."
        ) from error


def daemon_in(path: Path) -> Daemon:
    """As `read_daemon`, but a bad file raises `ScanError` with only the cause."""
    volume, doubts = read_with_warnings(path)
    with unreadable_as_scan_error():
        extensions = getattr(nib.load(path).header, "extensions", ())
    text = extensions[0].content.decode(errors="replace") if extensions else ""
    names = tuple(text.rstrip("\0 \r\n").splitlines())
    if not names or any(name.count(".") != len(_LEVELS) - 1 for name in names):
        raise ScanError(f"its header has no list of labels, each with {', '.join(_LEVELS)}")
    if not np.isin(np.unique(volume.data), range(len(names))).all():
        raise ScanError(f"some voxels are not the number of one of its {len(names)} labels")
    if doubts or not np.allclose(volume.grid.spacing_mm, 1, atol=1e-3):
        raise ScanError("its header does not describe 1 mm voxels of known left and right")
    return Daemon(Volume(volume.data.astype(np.int32), volume.grid), names)
