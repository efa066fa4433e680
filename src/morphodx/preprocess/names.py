"""Names for scans, made from their paths alone."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from morphodx.image.names import DICOM_SUFFIXES, IMAGE_SUFFIX

TEMPLATE = "MNI152NLin2009aSym"  # as the names of derivatives have it

# A file name holds 255 bytes, and outputs add their entities.
_MAX_BYTES = 120
_REPEAT = re.compile(r"(?:^|[_ .-])(?:mpr|run|rep|repeat)[_-]?(\d{1,2})(?![a-z\d])", re.IGNORECASE)


def stem_of(path: Path) -> str:
    """Return a file's name without its suffixes, or a folder's, safe in the name of a file."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (links keep their own names)
    name = Path(IMAGE_SUFFIX.sub("", path.name))  # a converter may leave x.dcm.nii
    return _safe(name.stem if name.suffix.lower() in DICOM_SUFFIXES else name.name)


def repeats_stem(images: Sequence[Path]) -> str | None:
    """Return a name for images that differ only in the number of a repeat; else None."""
    stems = [IMAGE_SUFFIX.sub("", image.name) for image in images]
    numbers = {tuple(map(int, _REPEAT.findall(stem))) for stem in stems} - {()}
    rests = {_REPEAT.sub("", stem) for stem in stems}
    if len(stems) < 2 or len(numbers) < len(stems) or len(rests) > 1:
        return None
    rest = rests.pop()
    return _safe(rest) if rest.startswith("sub-") else stem_of(images[0].parent)


def unique_names(stems_and_paths: Sequence[tuple[str, str]]) -> list[str]:
    """Put before each stem that is shared the nearest folder that tells its scans apart.

    A number is the last resort. Letter case does not count, as on macOS and Windows.
    """
    names = [stem for stem, _ in stems_and_paths]
    alike: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        alike.setdefault(name.casefold(), []).append(index)
    for indices in alike.values():
        above = [Path(stems_and_paths[i][1]).absolute().parent.parts[::-1] for i in indices]
        levels = [level for level in zip(*above, strict=False) if len(set(level)) > 1]
        if levels:
            for index, folder in zip(indices, max(levels, key=_variety), strict=True):
                names[index] = _safe(f"{folder}_{names[index]}")
    counts = Counter(name.casefold() for name in names)
    taken = set(counts)
    for index, name in enumerate(names):
        number = 0
        while counts[name.casefold()] > 1 and names[index].casefold() in taken:
            number += 1
            names[index] = f"{name}_{number}"
        taken.add(names[index].casefold())
    return names


def _safe(text: str) -> str:
    text = re.sub(r"[^\w-]+", "_", text).encode()[:_MAX_BYTES].decode(errors="ignore")
    return text.strip("_-") or "scan"


def _variety(folders: Sequence[str]) -> int:
    return len(set(folders))
