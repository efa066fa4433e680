"""Read every scan once, so that a bad file stops the study before the long work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphodx.atlas import MIN_TEMPLATE_FIT, recognise_space, standard_grid
from morphodx.cohort import Cohort
from morphodx.features.frame import Frame, make_frame
from morphodx.image.files import read_volume
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.runtime.cache import digest
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.workers import Workers

_FINGERPRINT_VOXELS = 2048
# A copy rounded to 8 bits stays above this, and a second scan of the same person well below.
_COPY_CORRELATION = 0.9999


@dataclass(frozen=True, eq=False)
class Survey:
    frame: Frame
    content_keys: dict[str, str]  # by scan
    mean_as_read: Floats32


def read_standard(scan: str | Path) -> Volume:
    volume = read_volume(Path(scan))
    return Volume(_with_dark_background(volume.data), standard_grid(volume.grid)).in_ras_order()


def _with_dark_background(data: Floats32) -> Floats32:
    """In a z-scored brain, a background of zero or NaN would pass for grey matter."""
    lowest = data.min()
    if lowest < 0 and data.mean() < np.abs(data).mean() / 2:
        return np.where(data == 0, lowest, data) - lowest
    return data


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
    fingerprints: list[Floats] = []
    groups: list[tuple[Grid, list[str]]] = []
    total = np.zeros(())
    for scan, volume, key in workers.map(read, list(places), title="Checking scans"):
        keys[scan] = key
        fingerprints.append(_fingerprint(volume.data))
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
    _refuse_copies(np.array(fingerprints), list(places.values()))
    mean = Volume((total / len(places)).astype(np.float32), grid)
    space, fit = recognise_space(mean)
    if fit < MIN_TEMPLATE_FIT:
        raise MorphodxError(
            f"The scans, such as {scans[0]}, do not look like T1 images in a standard space: their "
            f"mean fits the template by {fit:.2f}, and {MIN_TEMPLATE_FIT} is needed. Align them "
            "to MNI or T88 space, and check that their headers say where they lie."
        )
    return Survey(make_frame(grid, space), keys, mean.data)


def _fingerprint(data: Floats32) -> Floats:
    """Return a fixed sample of voxels with mean 0 and length 1; all zero for a blank scan."""
    chosen = np.random.default_rng(0).integers(data.size, size=_FINGERPRINT_VOXELS)
    sample = data.ravel()[chosen].astype(np.float64)
    sample -= sample.mean()
    return sample / (np.linalg.norm(sample) or 1)


def _refuse_copies(fingerprints: Floats, places: list[str]) -> None:
    """Compare by correlation, since a copy may have been saved with another scale or type."""
    for later in range(1, len(places)):
        correlations = fingerprints[:later] @ fingerprints[later]
        if correlations.max() > _COPY_CORRELATION:
            raise MorphodxError(
                f"{places[correlations.argmax()]} and {places[later]} hold the same image, which "
                "could land on both sides of a split. Remove one of the rows, or correct its scan."
            )
