"""Read every scan once, so that a bad file stops the study before the long work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, recognise_space, standard_grid
from morphodx.cohort import Cohort
from morphodx.features.frame import Frame, make_frame
from morphodx.image.files import read_volume
from morphodx.image.volume import Floats32, Grid, Volume
from morphodx.runtime.cache import digest
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.workers import Workers


@dataclass(frozen=True, eq=False)
class Survey:
    frame: Frame
    content_keys: dict[str, str]  # by scan
    mean_as_read: Floats32


def read_standard(scan: str | Path) -> Volume:
    volume = read_volume(Path(scan))
    return Volume(volume.data, standard_grid(volume.grid)).in_ras_order()


def survey_scans(cohort: Cohort, workers: Workers) -> Survey:
    """Check that the scans are whole, distinct and on one grid; find that grid's space."""
    places = {row.scan: f"{row.scan} (row {row.row})" for row in cohort.scans.itertuples()}

    def read(scan: str) -> tuple[str, Volume, str]:
        try:
            volume = read_standard(scan)
        except ScanError as error:
            raise MorphodxError(f"Cannot read {places[scan]}: {error}.") from error
        return scan, volume, digest(volume.data)

    keys: dict[str, str] = {}
    scan_by_key: dict[str, str] = {}
    groups: list[tuple[Grid, list[str]]] = []
    total = np.zeros(())
    for scan, volume, key in workers.map(read, list(places), title="Checking scans"):
        keys[scan] = key
        # Blank scans are all alike, and fail QC later.
        if scan_by_key.setdefault(key, scan) != scan and np.ptp(volume.data):
            raise MorphodxError(
                f"{places[scan_by_key[key]]} and {places[scan]} hold the same image, which could "
                "land on both sides of a split. Remove one of the rows, or correct its scan."
            )
        if not (group := next((group for group in groups if group[0].matches(volume.grid)), None)):
            groups.append(group := (volume.grid, []))
        group[1].append(scan)
        if group is groups[0]:
            total = total + volume.data / (np.abs(volume.data).mean() or 1)

    (grid, scans), *others = sorted(groups, key=lambda group: -len(group[1]))
    if others:
        odd_grid, odd_scans = others[0]
        raise MorphodxError(
            f"The scans are on different grids: {places[odd_scans[0]]} has {odd_grid}, but "
            f"{len(scans)} of {len(places)}, such as {scans[0]}, have {grid}. Bring them to one "
            "grid in a standard space, or remove the row."
        )
    mean = Volume((total / len(places)).astype(np.float32), grid)
    space, fit = recognise_space(mean)
    if fit < MIN_TEMPLATE_FIT:
        raise MorphodxError(
            f"The scans, such as {scans[0]}, do not look like T1 images in a standard space: their "
            f"mean fits the template by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. Align them "
            "to MNI or T88 space, and check that their headers say where they lie."
        )
    return Survey(make_frame(grid, space), keys, mean.data)
