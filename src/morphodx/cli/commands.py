"""The commands. Each passes its options to the function of the same name in `morphodx`."""

import json
from typing import TYPE_CHECKING, Any

import click

import morphodx
from morphodx.cli import messages
from morphodx.cli.ending import PlainGroup
from morphodx.cli.options import (
    PATH,
    atlas_option,
    cohort_options,
    out_option,
    overrides_option,
    study_options,
    work_options,
)
from morphodx.cli.start import load_command
from morphodx.runtime.defaults import DATA_FOLDER, DEMO_FOLDER, THRESHOLD_MM

if TYPE_CHECKING:
    import pandas as pd

_scans_argument = click.argument("scans", type=PATH, nargs=-1, required=True, metavar="SCAN...")


@click.group(cls=PlainGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="morphodx")
def main() -> None:
    """Tell how well brain anatomy separates groups of people, and where the brains differ.

    Start with `morphodx demo`. For research; not for diagnosis.
    """


@main.command()
@click.option(
    "--out", type=PATH, default=DEMO_FOLDER, show_default=True, metavar="DIR", help="Where to."
)
@study_options
@work_options
def demo(out: str, **options: Any) -> None:
    """Run a whole study on a simulated cohort, offline."""
    click.echo(messages.study(morphodx.demo(out, **options), out))


@main.command()
@click.argument("data", type=PATH)
@cohort_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(data: str, as_json: bool, **options: Any) -> None:
    """Say who is in DATA, and who is left out and why."""
    cohort = morphodx.inspect(data, **options)
    if as_json:
        click.echo(json.dumps(cohort.account(), indent=2))
    else:
        click.echo(messages.cohort(cohort))


@main.command()
@click.argument("data", type=PATH)
@out_option
@cohort_options
@study_options
@overrides_option
@atlas_option
@work_options
def run(data: str, out: str, **options: Any) -> None:
    """Run a study and write its report.

    DATA is a table with a `scan` column of paths and a label, a download in a known layout (OASIS,
    ADNI, BIDS, CAPS, SPM, CAT12), or any folder of scans with --participants.
    """
    click.echo(messages.study(morphodx.run(data, out, **options), out))


@main.command()
@click.argument("model", type=PATH)
@_scans_argument
@out_option
@click.option("--age", type=float, metavar="YEARS", help="The age of the person scanned.")
@click.option("--sex", metavar="F|M", help="The sex of the person scanned.")
@click.option(
    "--participants",
    type=PATH,
    metavar="TABLE",
    help="Each person's age, sex and whatever else the model needs.",
)
@overrides_option
@work_options
def predict(model: str, scans: tuple[str, ...], out: str, **options: Any) -> None:
    """Score new scans with the model.morphodx of a study.

    A SCAN is an image file, a DICOM folder, a folder of scans, or a table with a `scan` column.
    """
    load_command("predict")
    table = morphodx.predict(model, scans, out, **options)
    _end_with_verdicts(table, messages.scores(table, out))


@main.command()
@_scans_argument
@out_option
@overrides_option
@work_options
def preprocess(scans: tuple[str, ...], out: str, **options: Any) -> None:
    """Turn raw T1 scans into tissue maps in template space.

    A SCAN is an image file, a DICOM folder, a folder of scans, or a table with a `scan` column.
    """
    load_command("preprocess")
    written = morphodx.preprocess(scans, out, **options)
    _end_with_verdicts(written.qc, messages.derivatives(written))


@main.command()
@click.argument("image", type=PATH)
@click.option("--transform", type=PATH, required=True, metavar="XFM", help="The scan's *_xfm.h5.")
@click.option(
    "--to",
    type=click.Choice(["native", "template"]),
    required=True,
    help="The scan's own grid, or the template's.",
)
@click.option("--labels", is_flag=True, help="Keep the values, as for an atlas or a mask.")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .nii or .nii.gz.")
def warp(image: str, transform: str, out: str, **options: Any) -> None:
    """Carry an image between a preprocessed scan and the template."""
    load_command("warp")
    morphodx.warp(image, transform, out=out, **options)
    click.echo(f"Result: {out}")


@main.command()
@click.argument("moving", type=PATH)
@click.argument("reference", type=PATH)
@out_option
@click.option(
    "--threshold",
    "threshold_mm",
    default=THRESHOLD_MM,
    show_default=True,
    metavar="MM",
    help="Report the points that move further.",
)
@click.option("--iterations", type=int, help="Level-set steps.  [default: to convergence]")
@atlas_option
def register(moving: str, reference: str, out: str, **options: Any) -> None:
    """Register one pair of scans: rigid, then level set."""
    load_command("register")
    click.echo(messages.pair(morphodx.register(moving, reference, out, **options), out))


@main.command()
@click.argument("name", type=click.Choice(["oasis-vbm", "talairach"]))
@click.option(
    "--out", type=PATH, default=DATA_FOLDER, show_default=True, metavar="DIR", help="Where to."
)
@click.option("--url", metavar="ADDRESS", help="A mirror that serves the same files.")
def fetch(name: str, out: str, url: str | None) -> None:
    """Download public data: OASIS-1's grey-matter maps, or the Talairach labels."""
    click.echo(morphodx.fetch(name, out, url=url))


@main.command()
@click.option(
    "--cache", "folder", type=PATH, metavar="DIR", help="The cache.  [default: your cache folder]"
)
@click.option("--clear", is_flag=True, help="Remove its entries.")
def cache(folder: str | None, clear: bool) -> None:
    """Show the size of the cache of per-scan work, or clear it."""
    click.echo(morphodx.cache(folder, clear=clear))


def _end_with_verdicts(table: "pd.DataFrame", summary: str) -> None:
    click.echo(messages.concerns(table), err=True, nl=False)
    click.echo(summary)
    if (table["qc"] == "fail").any():
        click.get_current_context().exit(1)
