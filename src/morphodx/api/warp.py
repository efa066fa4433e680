"""One image, between a scan and the template."""

from pathlib import Path

import nibabel as nib

from morphodx.image.files import read_volume, to_nifti, unreadable_as_scan_error, write_nifti
from morphodx.image.volume import Grid
from morphodx.preprocess.carry import carry
from morphodx.preprocess.transform import TEMPLATE_GRID
from morphodx.preprocess.transform_file import read_transform
from morphodx.runtime.arguments import Location
from morphodx.runtime.checks import checked
from morphodx.runtime.errors import MorphodxError, ScanError, unknown_name
from morphodx.runtime.output import check_writable, whole_file

_DIRECTIONS = ("native", "template")
_OUR_MARK = b"morphodx warp"  # in the header: such a file may be replaced


@checked
def warp(
    image: Location,
    transform: Location,
    *,
    to: str,
    labels: bool = False,
    out: Location | None = None,
) -> nib.Nifti1Image:
    """Carry an image to the scan's own grid (`native`) or the template's; write it to `out`.

    `transform` is the scan's `*_xfm.h5`. With `labels`, values are kept, not blended.
    """
    if to not in _DIRECTIONS:
        raise unknown_name("direction", to, _DIRECTIONS)
    if out is not None:
        _check_out(Path(out), [Path(image), Path(transform)])
    between = read_transform(Path(transform))
    try:
        volume = read_volume(Path(image))
        _check_direction(volume.grid, between.scan_grid, to)
        carried = carry(volume, between, to_template=to == "template", labels=labels)
    except ScanError as error:
        raise MorphodxError(f"{image} cannot be warped: {error}.") from error
    result = to_nifti(carried, space_code="mni" if to == "template" else "scanner")
    result.header["descrip"] = _OUR_MARK
    if out is not None:
        with whole_file(Path(out)) as partial:
            if partial.suffix == ".gz":
                write_nifti(result, partial)
            else:
                result.to_filename(partial)
    return result


def _check_direction(image: Grid, scan: Grid, to: str) -> None:
    """An image that is carried to where it already lies comes out wrong, and can look right."""
    if to == "template" and image.matches(TEMPLATE_GRID) and not image.matches(scan):
        raise ScanError("it already lies on the template's grid. Use --to native")
    # An upright grid can also be an atlas's, if the scan was once resampled onto it.
    if to == "native" and image.matches(scan) and not scan.is_upright:
        raise ScanError("it already lies on the scan's grid. Use --to template")


def _check_out(out: Path, inputs: list[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise MorphodxError(f"The input {out} would be replaced. Choose another output file.")
    if not out.name.endswith((".nii", ".nii.gz")):
        raise MorphodxError(f"The output must be named .nii or .nii.gz; got {out}.")
    check_writable(out.parent)
    if out.exists() and not _is_ours(out):
        raise MorphodxError(
            f"{out} would be replaced, but `morphodx warp` did not write it. Move it, or choose "
            "another output file."
        )


def _is_ours(file: Path) -> bool:
    try:
        with unreadable_as_scan_error():
            return nib.Nifti1Image.from_filename(file).header["descrip"] == _OUR_MARK
    except ScanError:
        return False
