"""Where a training command writes, and what it leaves there."""

from collections.abc import Callable
from pathlib import Path

from typer import Exit

from bornlm import storage
from bornlm.cli.output import note
from bornlm.errors import BornlmError


def check_output(output: str, *inputs: str | None) -> None:
    target = storage.check_writable(output)
    if inputs.count("-") > 1:
        raise BornlmError("only one file can be read from standard input")
    if target.exists() and any(name and Path(name).exists() and target.samefile(name) for name in inputs):
        raise BornlmError(f"-o {output} would overwrite an input file; choose another name")


def checkpoint_of(output: str) -> Path:
    return Path(f"{output}.checkpoint")


def finish(save: Callable[[str], None], output: str, interrupted: bool) -> None:
    """Save the model. That of an interrupted run goes beside an existing file, not over it."""
    path = f"{output}.interrupted" if interrupted and Path(output).exists() else output
    save(path)
    note(f"Saved {path}." + " To go on, repeat the command with --resume." * interrupted)
    if interrupted:
        raise Exit(130)
    checkpoint_of(output).unlink(missing_ok=True)
