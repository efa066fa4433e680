"""Arguments, messages and exit codes."""

from morphodx.cli.commands import main

__all__ = ["main"]
