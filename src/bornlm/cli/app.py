"""The list of commands, and how an error becomes a line and an exit status."""

import errno
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from bornlm import __version__
from bornlm.cli.command import Command
from bornlm.cli.output import note
from bornlm.cli.streams import fail
from bornlm.errors import BornlmError, BornlmWarning

# Each command's module, which has a function of the same name, or an `app` of subcommands.
COMMANDS = {
    "train": "train",
    "eval": "evaluate",
    **{name: name for name in ("score", "sample", "prob", "best", "fill", "stats", "decode", "rescore")},
    "inspect": "inspect",
    "circuit": "circuit",
    "export": "export",
    "match": "match",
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


def run(arguments: list[str]) -> int:
    warnings.simplefilter("always", BornlmWarning)
    warnings.showwarning = lambda message, *_: note(f"bornlm: {message}")
    arguments = arguments or ["--help"]
    try:
        status = make_app(arguments[0])(arguments, prog_name="bornlm", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        return fail(error.format_message(), 2)
    except BornlmError as error:
        return fail(str(error))
    except MemoryError as error:
        return fail("out of memory" + (f" ({error})" if str(error) else "") + "; ask for less, or free some memory")
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 1
    except OSError as error:
        return fail(_describe(error))
    return status or 0


def _describe(error: OSError) -> str:
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
        return f"cannot write the results: {error.strerror}"
    return error.strerror or str(error)
