"""The errors that a user can cause and mend."""

from collections.abc import Iterable


class MorphodxError(Exception):
    """A mistake in the input or the request. The message says what to do about it."""


class ScanError(MorphodxError):
    """One scan cannot be used. The message is the cause; whoever reports it names the scan."""


class Unavailable(MorphodxError):
    """This input cannot feed a step. What needs it is skipped; the message is the reason."""


def unknown_name(kind: str, name: object, valid: Iterable[object]) -> MorphodxError:
    """Return the error for a wrong name, which lists the right ones."""
    return MorphodxError(f"Unknown {kind} {name!r}. Choose from: {', '.join(map(str, valid))}.")
