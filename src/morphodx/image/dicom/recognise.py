"""Tell a DICOM file from others, without importing a reader."""

import os
from pathlib import Path

from morphodx.image.names import DICOM_SUFFIXES, IMAGE_SUFFIX


def is_dicom(file: Path) -> bool:
    """Scanners often export files with no suffix, so those are known by their first bytes."""
    if IMAGE_SUFFIX.search(file.name) or not os.path.isfile(file):  # noqa: PTH113 (never raises)
        return False
    if file.suffix.lower() in DICOM_SUFFIXES or not os.access(file, os.R_OK):
        return file.suffix.lower() in ("", *DICOM_SUFFIXES)
    with file.open("rb") as stream:
        return stream.read(132)[128:] == b"DICM"
