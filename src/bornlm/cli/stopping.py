"""Stopping a command on Ctrl-C, on SIGTERM, and when its terminal closes.

Each becomes a KeyboardInterrupt. Python raises that only between its own instructions, so a command that is deep in
compiled code and has nothing to save is ended by a second thread instead.
"""

import _thread
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from bornlm.interrupts import STOPPED, work_to_save

SIGNALS = [signal.SIGINT, signal.SIGTERM] + ([] if sys.platform == "win32" else [signal.SIGHUP])
GRACE = 0.7  # seconds in which a command with nothing to save may stop by itself
ECHO = 1.0  # signals within this many seconds are one request: `timeout` and torchrun pass on one that all have had
RETRY = 0.05  # seconds until a signal that came at a bad moment is tried again


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """If a signal ends the block, the exit status is 130. One that is being ignored, as under nohup, stays so."""
    interrupter, usual_hook = _Interrupter(), sys.unraisablehook
    heeded = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]

    def raise_again_if_swallowed(unraisable: Any) -> None:
        """Python drops what a destructor or a callback raises."""
        if unraisable.exc_type is KeyboardInterrupt:
            interrupter.retry()
        else:
            usual_hook(unraisable)

    work_to_save.clear()
    sys.unraisablehook = raise_again_if_swallowed
    usual_handlers = {number: signal.signal(number, interrupter.on_signal) for number in heeded}
    try:
        with _watchdog():
            yield
    except BaseException as error:
        # Interrupted code may fail in its own way: an import, for one, turns Ctrl-C into an ImportError.
        if interrupter.signal_number is None and not isinstance(error, KeyboardInterrupt):
            raise
        sys.exit(STOPPED)
    finally:
        interrupter.cancel_retry()
        sys.unraisablehook = usual_hook
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)


class _Interrupter:
    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._raised_at = -math.inf
        self._timer: threading.Timer | None = None

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        self.signal_number = number
        if time.monotonic() - self._raised_at < ECHO:
            return
        if _in_compiler(frame):
            self.retry()
            return
        self.cancel_retry()
        self._raised_at = time.monotonic()
        raise KeyboardInterrupt

    def retry(self) -> None:
        self.cancel_retry()
        self._raised_at = -math.inf
        self._timer = threading.Timer(RETRY, _thread.interrupt_main, [self.signal_number or signal.SIGINT])
        self._timer.start()

    def cancel_retry(self) -> None:
        if self._timer is not None:
            self._timer.cancel()


def _in_compiler(frame: FrameType | None) -> bool:
    """LLVM calls back into Python. An exception there is lost, and leaves the kernel unusable."""
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(("numba.", "llvmlite.")):
            return True
        frame = frame.f_back
    return False


@contextmanager
def _watchdog() -> Iterator[None]:
    """Ends the process if the block goes on after a signal though there is no model to save."""
    ended = threading.Event()
    signals, wakeup = socket.socketpair()  # Python writes to it at once, whatever the main thread is doing

    def watch() -> None:
        with signals:
            while received := signals.recv(1):
                if received[0] in SIGNALS and not work_to_save.is_set() and not ended.wait(GRACE):
                    os._exit(STOPPED)

    with wakeup:
        wakeup.setblocking(False)
        threading.Thread(target=watch, daemon=True).start()
        usual = signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(usual)
            ended.set()
