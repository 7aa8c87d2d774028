"""Standard output and standard error, which may be terminals, closed or full."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

from bornlm.notes import escape_controls, note


def fail(message: str, status: int = 1) -> int:
    """Show an error on one line, and return the exit status."""
    note("bornlm: error: " + message.replace("\n", "\\n"))
    return status


@contextmanager
def standard_streams() -> Iterator[None]:
    """Results are UTF-8. A file or a pipe gets them as they are, and a terminal with control characters escaped."""
    if sys.stderr is None:  # or the next file to be opened would take its number, and get C libraries' messages
        _discard(2)
        sys.stderr = os.fdopen(2, "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        with redirect_stdout(_Terminal(sys.stdout) if sys.stdout.isatty() else sys.stdout):
            yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            _flush_or_discard(stream)


class _Terminal(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escape_controls(text))
        return len(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):  # the terminal is gone
            self._stream.flush()


def _flush_or_discard(stream: TextIO) -> None:
    """What cannot be written is dropped now, or Python would complain of it on exit, and change the status."""
    try:
        stream.flush()
    except OSError:
        _discard(stream.fileno())


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
