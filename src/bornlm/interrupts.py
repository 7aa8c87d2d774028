"""Ctrl-C while there is a model to lose."""

import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

STOPPED = 130  # the exit status of a command that was told to stop

# Set from training's first step. Until then, a command that is told to stop has nothing to save.
work_to_save = threading.Event()


def despite_ctrl_c(work: Callable[[], Result]) -> tuple[Result, bool]:
    """The result of short work that is started again after one Ctrl-C, and whether that happened."""
    try:
        return work(), False
    except KeyboardInterrupt:
        return work(), True
