"""Volumes that other packages ship as data, read without importing those packages."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

import nibabel as nib
import numpy as np
from isal import igzip

from morphodx.image.volume import Grid, Volume
from morphodx.runtime.errors import MorphodxError

_reading = Lock()


def packaged_file(package: str, name: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None or not (Path(spec.origin).parent / name).is_file():
        raise MorphodxError(f"{name} of the {package} package is missing. Reinstall {package}.")
    return Path(spec.origin).parent / name


def packaged_volume(package: str, name: str) -> Volume:
    """Return a volume's stored integers, read-only; each file is read once a process."""
    with _reading:
        return _read(package, name)


@cache
def _read(package: str, name: str) -> Volume:
    image = nib.Nifti1Image.from_bytes(igzip.decompress(packaged_file(package, name).read_bytes()))
    data = np.asarray(image.dataobj)
    data.flags.writeable = False
    # NIfTI stores the first axis fastest: reversing the axes gives C order without a copy.
    return Volume(data, Grid(data.shape, image.affine)).transposed()
