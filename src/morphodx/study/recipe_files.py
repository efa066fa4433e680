"""Find a recipe and read its TOML."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from morphodx.runtime.errors import MorphodxError

RecipeSource = str | PathLike[str] | Mapping[str, Any]

MAX_BYTES = 100_000
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}


def read_recipe(source: RecipeSource) -> tuple[str, dict[str, Any]]:
    """Return the name and content of a built-in recipe, a TOML file or a dictionary."""
    if isinstance(source, Mapping):
        return "custom", dict(source)
    path = BUILT_IN.get(str(source), Path(source))
    if not path.is_file():
        raise MorphodxError(
            f"Unknown recipe {str(source)!r}. Choose from: {', '.join(BUILT_IN)}; "
            "or give the path of a TOML file."
        )
    if path.stat().st_size > MAX_BYTES:
        raise MorphodxError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a recipe.")
    try:
        return path.stem, tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise MorphodxError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MorphodxError(
            f'{path} is not valid TOML: {error}. Text needs straight quotes, as in plane = "axial".'
        ) from error
