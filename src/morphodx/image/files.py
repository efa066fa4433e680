"""Read and write volumes: NIfTI-1 and 2, Analyze and MGZ."""

import copy
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError, SpatialImage

from morphodx.image.volume import Floats32, Grid, Volume
from morphodx.runtime.errors import ScanError

# A whole head with neck at 0.5 mm is about 512³ = 134 million voxels.
MAX_VOXELS = 200_000_000

_SUFFIX = re.compile(r"\.((nii|hdr|img)(\.gz|\.bz2)?|mg[hz])$", re.IGNORECASE)
_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}  # metres, microns


def read_volume(path: Path) -> Volume:
    """Return a scan as float32 on its own grid, scaled, with non-finite voxels set to zero."""
    with _unreadable_as_scan_error():
        image = _open(path)
        grid = _grid_of(image)
        data = _voxels_of(image).reshape(grid.shape)
    return Volume(np.where(np.isfinite(data), data, np.float32(0)), grid)


def files_of(path: Path) -> list[Path]:
    """Return the files that hold a scan: one, or a header and its image."""
    with _unreadable_as_scan_error():
        holders = _open(path).file_map.values()
    return [file for holder in holders if (file := Path(holder.filename)).exists()]


def to_nifti(volume: Volume, *, space_code: int | str = "aligned") -> nib.Nifti1Image:
    """Return a volume as a NIfTI image in millimetres, with nothing of its source's header."""
    data = volume.data.astype(np.uint8) if volume.data.dtype == bool else volume.data
    image = nib.Nifti1Image(data, volume.grid.vox_to_mm, dtype=data.dtype)
    image.set_sform(volume.grid.vox_to_mm, space_code)
    image.set_qform(volume.grid.vox_to_mm, space_code)
    image.header.set_xyzt_units("mm")
    return image


@contextmanager
def _unreadable_as_scan_error() -> Iterator[None]:
    try:
        # Absurd numbers in a header overflow on the way to the checks that refuse them.
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise ScanError(f"its other half, {missing}, is missing. Keep the two together") from error
    except PermissionError as error:
        raise ScanError("you have no permission to read it") from error
    except (ImageFileError, HeaderDataError, MGHError, KeyError, TypeError) as error:
        # nibabel lets the last two through from MGZ headers.
        raise ScanError(
            "it is not a NIfTI, Analyze or MGZ image, or its header is damaged. "
            "Convert or copy it again"
        ) from error
    except (OSError, EOFError, ValueError, OverflowError, zlib.error) as error:
        raise ScanError("the file is cut short or damaged. Copy it again") from error


def _open(path: Path) -> Any:
    if not path.exists():
        raise ScanError("there is no such file. Check the path")
    if path.is_dir():
        raise ScanError("it is a folder. Name the image file in it")
    if path.stat().st_size == 0:
        raise ScanError("the file is empty. Copy it again")
    if not _SUFFIX.search(path.name):
        raise ScanError("it is not named .nii, .nii.gz, .hdr, .img or .mgz. Convert it to NIfTI")
    header = path.with_name(re.sub(r"\.img(?=(\.gz|\.bz2)?$)", ".hdr", path.name))
    header.open("rb").close()  # nibabel calls a missing or forbidden header an unknown file type
    image = nib.load(path, mmap=False)
    if not isinstance(image, SpatialImage):
        raise ScanError("it holds no volume. Give a NIfTI, Analyze or MGZ image")
    return image


def _voxels_of(image: Any) -> Floats32:
    proxy = copy.copy(image.dataobj)
    with ImageOpener(proxy.file_like) as stream:
        proxy.file_like = stream
        data = np.asarray(proxy, dtype=np.float32)
        # nibabel stops at the last voxel. gzip tests its checksum only at the end of the file,
        # and until then a damaged one can yield wrong voxels with no error.
        while stream.read(1 << 20):
            pass
    return data


def _grid_of(image: Any) -> Grid:
    shape = (*map(int, image.shape), 1, 1)
    if math.prod(shape[3:]) > 1:
        raise ScanError(f"it is a series of {math.prod(shape[3:])} volumes. Give one T1 volume")
    if min(shape) < 1 or math.prod(shape) > MAX_VOXELS:
        raise ScanError(
            f"its header claims {'×'.join(map(str, shape[:3]))} voxels, and the limit is "
            f"{MAX_VOXELS:,} in all. Check the header, or resample the scan"
        )
    if image.get_data_dtype().kind not in "iuf":
        raise ScanError("its voxels are colours or complex numbers. Give a magnitude T1 image")
    vox_to_mm = np.array(image.affine, dtype=np.float64)
    if isinstance(image.header, nib.Nifti1Header):
        vox_to_mm[:3] *= _MM_PER_NIFTI_UNIT.get(int(image.header["xyzt_units"]) & 7, 1.0)
    if not np.isfinite(vox_to_mm).all() or np.linalg.matrix_rank(vox_to_mm[:3, :3]) < 3:
        raise ScanError("its header gives no usable voxel size or orientation. Convert it again")
    return Grid(shape[:3], vox_to_mm)
