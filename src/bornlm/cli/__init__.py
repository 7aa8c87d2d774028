"""The `bornlm` command: a thin layer on the library.

Commands import the library inside their functions, so that each loads only what it runs.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from contextvars import copy_context
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from bornlm import __version__
from bornlm.cli.command import Command
from bornlm.cli.output import note
from bornlm.errors import BornlmError, BornlmWarning

# Each command's module, which has a function of the same name, or an `app` of subcommands.
COMMANDS = {
    "train": "train",
    "eval": "evaluate",
    **{name: name for name in ("score", "sample", "prob", "best", "fill", "stats", "rescore", "inspect", "circuit")},
    "plot": "plot",
    "rewrite": "rewrite",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bornlm {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def make_app(first_argument: str) -> typer.Typer:
    """With only the command that was asked for, if there is one, since building the others takes time."""
    app = typer.Typer(
        help="Language models built on quantum probability. Logarithms are natural unless a name says otherwise.",
        callback=_options,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        module = import_module(f"bornlm.cli.{COMMANDS[name]}")
        if hasattr(module, "app"):
            for subcommand in module.app.registered_commands:
                subcommand.cls = Command
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=Command)(getattr(module, COMMANDS[name]))
    return app


def main() -> NoReturn:
    sys.exit(copy_context().run(_run))  # so that the command's wording of notes ends with it


def _run() -> int:
    # Imports and rows make many objects and hardly any cycles, so collecting often, or at exit, only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if sys.stdout is None:
        return _fail("standard output is closed", 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    warnings.simplefilter("always", BornlmWarning)
    warnings.showwarning = lambda message, *_: note(f"bornlm: {message}")
    try:
        arguments = sys.argv[1:] or ["--help"]
        status = make_app(arguments[0])(arguments, prog_name="bornlm", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        status = _fail(error.format_message(), 2)
    except (BornlmError, MemoryError) as error:
        status = _fail(str(error) or "out of memory", 1)
    except OSError as error:  # a closed pipe or a full disk: what is still buffered can go nowhere
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1 if isinstance(error, BrokenPipeError) else _fail(error.strerror or str(error), 1)
    return status or 0


def _fail(message: str, status: int) -> int:
    note(f"bornlm: error: {message}")
    return status
