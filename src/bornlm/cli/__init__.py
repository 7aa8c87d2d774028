"""The `bornlm` command: a thin layer on the library.

Commands import the library inside their functions, so that each loads only what it runs.
"""

import atexit
import gc
import sys
from contextvars import copy_context
from types import TracebackType
from typing import NoReturn

from bornlm.cli.stopping import stopping_on_signals
from bornlm.cli.streams import fail, standard_streams


def main() -> NoReturn:
    # Imports and rows make many objects and hardly any cycles, so collecting often, or at exit, only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if not sys.flags.dev_mode:
        sys.excepthook = _report_unexpected
    if sys.stdout is None:
        sys.exit(fail("standard output is closed"))
    with standard_streams(), stopping_on_signals():
        from bornlm.cli.app import run  # only now, so that Ctrl-C during the import is quiet too

        status = copy_context().run(run, sys.argv[1:])  # so that the command's wording of notes ends with it
    sys.exit(status)


def _report_unexpected(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
    cause = " ".join(str(error).split())[:300]
    fail(f"unexpected {kind.__name__} ({cause}); to see where it arose, set PYTHONDEVMODE=1")
