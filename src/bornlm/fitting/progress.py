"""What training shows on standard error."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bornlm import notes


class Progress:
    """Notes and a line an epoch; on a terminal, a bar as well."""

    def __init__(self, shown: bool, measure: str = "perplexity") -> None:
        self._shown, self._measure = shown, measure
        self._bar: Any = None

    def note(self, text: str) -> None:
        if self._shown:
            notes.note(text)

    def epoch(self, epoch: int, epochs: int, train: float, dev: Sequence[float], seconds: float) -> None:
        measured = "".join(f"  dev {self._measure} {value:.3f}" for value in dev)
        self.note(f"epoch {epoch}/{epochs}  train {self._measure} {train:.3f}{measured}  {seconds:.1f} s")

    def advance(self, done: float) -> None:
        if self._bar is None and self._shown and sys.stderr is not None and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True, refresh_per_second=4)
            self._bar.add_task("training", total=1)
            with suppress(OSError):  # the terminal is gone
                self._bar.start()
        if self._bar is not None:
            self._bar.update(0, completed=done)

    def close(self) -> None:
        if self._bar is not None:
            with suppress(OSError):
                self._bar.stop()
            self._bar = None
