"""One pair of scans."""

from pathlib import Path
from typing import TYPE_CHECKING

from morphodx.runtime.arguments import Location
from morphodx.runtime.checks import checked
from morphodx.runtime.defaults import THRESHOLD_MM
from morphodx.runtime.output import check_output_folder, output_folder
from morphodx.runtime.tables import write_tsv

if TYPE_CHECKING:
    from morphodx.study.findings import PairFindings

_PAIR_IMAGES = ("field", "transform", "warped", "points")
_PAIR_FILES = ("regions.tsv", "registration.png", *(f"{n}.nii.gz" for n in _PAIR_IMAGES))


@checked
def register(
    moving: Location,
    reference: Location,
    out: Location | None = None,
    *,
    threshold_mm: float = THRESHOLD_MM,
    iterations: int | None = None,
    atlas: Location | None = None,
) -> "PairFindings":
    """Register two scans, rigidly and then by level-set motion; write into `out` if given."""
    from morphodx.atlas.daemon import read_daemon
    from morphodx.features.steps.displacement import Displacement
    from morphodx.image.files import write_nifti
    from morphodx.report import pair_figure
    from morphodx.study.daemon_labels import label_pair
    from morphodx.study.pair import pair_images, register_pair
    from morphodx.study.points import Points

    # The steps of a study hold the rules for these.
    threshold_mm = Points(threshold_mm).threshold_mm
    iterations = Displacement(iterations=iterations).iterations
    daemon = None if atlas is None else read_daemon(Path(atlas))
    if out is not None:
        check_output_folder(Path(out), _PAIR_FILES, [Path(moving), Path(reference)])
    found = register_pair(Path(moving), Path(reference), threshold_mm, iterations)
    if daemon:
        found = label_pair(found, daemon)
    if out is not None:
        with output_folder(Path(out), last=["regions.tsv"]) as staging:
            for name, image in pair_images(found).items():
                write_nifti(image, staging / f"{name}.nii.gz")
            pair_figure(found).savefig(staging / "registration.png")
            write_tsv(found.regions, staging / "regions.tsv")
    return found
