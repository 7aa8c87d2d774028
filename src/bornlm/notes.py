"""Lines for the person who is waiting, on standard error."""

import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

# How a note is reworded before it is shown. The command line uses it to name its flags.
wording: ContextVar[Callable[[str], str]] = ContextVar("wording", default=str)


def note(text: str) -> None:
    """Show a line. If standard error is closed or full, the line is dropped and the work goes on."""
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            print(wording.get()(text), file=sys.stderr, flush=True)
