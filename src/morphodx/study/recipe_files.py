"""Find a recipe and read its TOML."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphodx.runtime.errors import MorphodxError

RecipeSource = str | os.PathLike[str] | Mapping[str, Any]

MAX_BYTES = 100_000
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}


def read_recipe(source: RecipeSource) -> tuple[str, dict[str, Any]]:
    """Return the name and content of a built-in recipe, a TOML file or a dictionary."""
    if isinstance(source, Mapping):
        return "custom", dict(source)
    path = BUILT_IN.get(str(source), Path(source))
    if not os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises if the name is too long
        raise MorphodxError(
            f"Unknown recipe {str(source)!r}. Choose from: {', '.join(BUILT_IN)}; "
            "or give the path of a TOML file."
        )
    if path.stat().st_size > MAX_BYTES:
        raise MorphodxError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a recipe.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
        repr(content)  # messages quote values, and Python will not print an endless number
        return path.stem, content
    except OSError as error:
        raise MorphodxError(f"The recipe {path} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise MorphodxError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise MorphodxError(
            f"{path} is not valid TOML: {error}.{_faulty_line(text, error)} Write a setting as "
            'plane = "axial", with plain spaces and straight quotes.'
        ) from error


def _faulty_line(text: str, error: Exception) -> str:
    """Quote the line with escapes, since its fault may be unseen, as a no-break space is."""
    found = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    lines = text.split("\n")
    return f" That line is {lines[int(found[1]) - 1][:100]!r}." if found else ""
