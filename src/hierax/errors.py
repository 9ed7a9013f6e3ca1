"""The errors that a user can mend. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UsageError(ValueError):
    """A mistake in the input. The message names the cause and the fix."""


class EnvironmentFault(UsageError):
    """The user's environment raised, or returned something that cannot be learned from."""


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return otherwise or f"Choose from: {', '.join(names)}."


def import_extra(module: str, extra: str, note: str = "") -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs the {extra} extra: pip install 'hierax[{extra}]'. {note}".strip()
        ) from error
