"""The scans that `preprocess` and `predict` are given: by name, in a table or in a layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from morphodx.image.names import IMAGE_SUFFIX
from morphodx.preprocess.sources import Source, find_sources
from morphodx.runtime.arguments import Location
from morphodx.runtime.errors import MorphodxError

Given = Location | Sequence[Location]
Facts = dict[str, Any]  # by column; what is not known is absent


@dataclass(frozen=True, eq=False)
class GivenScan:
    source: Source
    facts: Facts = field(default_factory=dict)
    is_of_layout: bool = False  # which has joined it with its row of --participants already

    def with_facts(self, facts: Facts, origin: str) -> "GivenScan":
        for name in sorted(facts.keys() & self.facts.keys() - {"participant_id"}):
            if facts[name] != self.facts[name]:
                raise MorphodxError(
                    f"The {name} of {self.source.path} is {self.facts[name]} in its table, but "
                    f"{facts[name]} in {origin}. Give it once."
                )
        return replace(self, facts=facts | self.facts)


def paths_of(scans: Given) -> list[Location]:
    return [scans] if isinstance(scans, str | PathLike) else list(scans)


def given_scans(
    scans: Given, *, raw: bool, columns: Sequence[str] = (), participants: Location | None = None
) -> list[GivenScan]:
    """Return each scan once, with what its table says in `columns`.

    With `raw`, a layout that has both gives its raw heads, and not its aligned images.
    """
    once: dict[Path, GivenScan] = {}
    for scan in _all_scans(paths_of(scans), raw, columns, participants):
        place = Path(scan.source.path).resolve()
        once[place] = once.get(place, scan).with_facts(scan.facts, "another row")
    if not once:
        raise MorphodxError("No scan was given. Name image files, DICOM folders or a table.")
    return list(once.values())


def _all_scans(
    paths: list[Location], raw: bool, columns: Sequence[str], participants: Location | None
) -> Iterator[GivenScan]:
    lists = {}
    for path in paths:
        if not IMAGE_SUFFIX.search(Path(path).name):
            # Only now, since it brings in pandas, which the first image should not wait for.
            from morphodx.study.given_lists import listed_in

            lists[path] = listed_in(Path(path), columns, participants, raw=raw)
    sources = find_sources(path for path in paths if not lists.get(path))
    if raw and lists:
        from morphodx.study.given_products import without_products

        sources = without_products(sources, set(map(Path, paths)))
    yield from map(GivenScan, sources)
    for path, listed in lists.items():
        is_layout = Path(path).is_dir()
        yield from (GivenScan(source, facts, is_layout) for source, facts in listed)
