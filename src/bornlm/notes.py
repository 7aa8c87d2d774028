"""Lines for the person who is waiting, on standard error."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

# How a note is reworded before it is shown. The command line uses it to name its flags.
wording: ContextVar[Callable[[str], str]] = ContextVar("wording", default=str)

# All that a terminal would obey, but for tab and newline: the control characters, and those that reverse the text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def note(text: str) -> None:
    """Show a line. If standard error is closed or full, the line is dropped and the work goes on."""
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            print(escape_controls(wording.get()(text)), file=sys.stderr, flush=True)
