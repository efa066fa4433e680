"""The files that SPM and CAT12 write beside a raw head, which are no further heads."""

import re
import sys
from collections.abc import Container
from pathlib import Path

from morphodx.cohort.map_names import parse_name
from morphodx.image.names import IMAGE_SUFFIX
from morphodx.preprocess.sources import Source

# What they put before a head's name, as in c1, y_, p0, wm and smwc1.
_PREFIX = re.compile(r"(?:s[\d.]*_?)?(?:m0?|w|r|[cp][0-6]|i?y_|[uj]_)+")


def without_products(sources: list[Source], named: Container[Path]) -> list[Source]:
    """Pass over what was made of a head that is there too, unless it is `named` itself."""
    places = [_place(source.path) for source in sources]
    mapped = {
        (folder, name.after_tissue)
        for folder, stem in places
        if (name := parse_name(stem)) and name.producer.startswith(("SPM", "CAT12"))
    }
    heads = mapped.intersection(places)

    def is_product(folder: Path, stem: str) -> bool:
        cuts = (cut for cut in range(len(stem)) if (folder, stem[cut:]) in heads)
        return (folder, stem) not in heads and any(_PREFIX.fullmatch(stem, 0, cut) for cut in cuts)

    kept = [
        source
        for source, place in zip(sources, places, strict=True)
        if Path(source.path) in named or not is_product(*place)
    ]
    if count := len(sources) - len(kept):
        print(f"Passed over: what SPM or CAT12 made of the heads ({count}).", file=sys.stderr)
    return kept


def _place(scan: str) -> tuple[Path, str]:
    """Return a file's folder and stem. CAT12 writes in mri/, below the head."""
    folder, stem = Path(scan).parent, IMAGE_SUFFIX.sub("", Path(scan).name)
    return folder.parent if folder.name == "mri" else folder, stem
