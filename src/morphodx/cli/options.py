"""The options that several commands share."""

from collections.abc import Callable
from typing import Any

import click
from click.shell_completion import CompletionItem

from morphodx.runtime.defaults import FOLDS, REPEATS, WINDOW_DAYS

Decorator = Callable[[Any], Any]

# Not checked here: the study's own messages say more about a bad path than click's.
PATH = click.Path(readable=False)


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _as_settings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"write KEY=VALUE, such as plane=axial; got {text!r}.")
    return {key.strip(): value.strip() for key, value in (text.split("=", 1) for text in texts)}


def _recipes(_: click.Context, __: click.Parameter, start: str) -> list[CompletionItem]:
    from morphodx.study.recipe_files import BUILT_IN

    # Not both, since bash drops the names once it is asked for files.
    names = [CompletionItem(name) for name in BUILT_IN if name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


out_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="The folder for the results."
)

cohort_options = _together(
    click.option(
        "--participants",
        type=PATH,
        metavar="TABLE",
        help="The table for a folder of scans.  [default: the one in the folder]",
    ),
    click.option(
        "--visits",
        type=click.Choice(["first", "all"]),
        help="Which visits of each person.  [default: first for a folder, all for a table]",
    ),
    click.option(
        "--window",
        "window_days",
        type=float,
        default=WINDOW_DAYS,
        show_default=True,
        metavar="DAYS",
        help="How far a clinical visit may lie from the scan that it labels.",
    ),
    click.option("--label", metavar="COLUMN", help="What to classify.  [default: diagnosis]"),
    click.option(
        "--classes",
        multiple=True,
        metavar="NAMES",
        help='Names for the label\'s values, as in "NC=0 AD=0.5,1,2". Other rows are left out.',
    ),
    click.option("--positive", metavar="CLASS", help="The class that sensitivity refers to."),
    click.option(
        "--where",
        multiple=True,
        metavar="TEST",
        help='Keep the rows that pass, as in "age >= 60". Repeatable.',
    ),
)

study_options = _together(
    click.option(
        "--recipe",
        "recipes",
        multiple=True,
        metavar="NAME",
        shell_complete=_recipes,
        help="auto, displacement, grey-matter, literature, proposals, or a TOML file. "
        "Repeatable.  [default: the first three]",
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_as_settings,
        help="Change a setting of the recipe, as in grey.fwhm_mm=6. Repeatable.",
    ),
    click.option("--folds", default=FOLDS, show_default=True, help="Folds of cross-validation."),
    click.option(
        "--repeats", default=REPEATS, show_default=True, help="Times that it is repeated."
    ),
    click.option(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="Test this share of people, in place of folds.",
    ),
    click.option(
        "--adjust",
        multiple=True,
        metavar="COLUMNS",
        help="Confounds to remove from features and group maps, as in age,sex.",
    ),
    click.option(
        "--predictors",
        multiple=True,
        metavar="COLUMNS",
        help="Columns that the model may use beside the image.  [default: none]",
    ),
    click.option(
        "--permutations",
        default=0,
        metavar="N",
        help="Test the headline against this many shuffles of the labels.  [default: none]",
    ),
    click.option(
        "--test", type=PATH, metavar="DATA", help="A second cohort, scored once by the final model."
    ),
    click.option("--seed", default=0, show_default=True, help="Seed of folds and permutations."),
)

overrides_option = click.option(
    "--qc-overrides",
    type=PATH,
    metavar="FILE",
    help="Your own verdicts: a table with the columns scan and qc (pass or fail).",
)

atlas_option = click.option(
    "--atlas",
    type=PATH,
    metavar="FILE",
    help="Add the Talairach Daemon's labels to the tables, from its talairach.nii.",
)

work_options = _together(
    click.option("--jobs", type=int, help="Cores to use.  [default: all]"),
    click.option(
        "--scheduler",
        type=PATH,
        metavar="ADDRESS",
        help="Send the work to this Dask scheduler: its address, or its file.",
    ),
    click.option(
        "--cache",
        type=PATH,
        metavar="DIR",
        help="Where per-scan work is kept.  [default: your cache folder]",
    ),
)
