"""What the name of an image file says. No reader is imported, so that listing a cohort is quick."""

import re
from pathlib import Path

IMAGE_SUFFIX = re.compile(r"(\.nifti)?\.((nii|hdr|img)(\.gz|\.bz2)?|mg[hz])$", re.IGNORECASE)
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
HALF_OF_PAIR = re.compile(r"(?<=\.)(hdr|img)(?=(\.gz|\.bz2)?$)", re.IGNORECASE)


def halves_of(path: Path) -> tuple[Path, Path]:
    """Return the files for the header and for the voxels, which are one unless it is a pair."""
    return path.parent / half_named(path.name, "hdr"), path.parent / half_named(path.name, "img")


def half_named(name: str, half: str) -> str:
    """Return the name of a pair's `hdr` or `img` file; any other name stays as it is."""
    return HALF_OF_PAIR.sub(lambda old: half.upper() if old[0].isupper() else half, name)
