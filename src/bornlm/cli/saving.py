"""Where a command writes, and what a training command leaves there."""

import errno
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from typer import Exit

from bornlm import storage
from bornlm.cli.output import note
from bornlm.errors import BornlmError
from bornlm.interrupts import STOPPED, despite_ctrl_c
from bornlm.replacing import FileKind, check_writable, replace_file


def check_output(output: str, kind: FileKind, *inputs: str | None) -> None:
    if inputs.count("-") > 1:
        raise BornlmError("only one file can be read from standard input")
    if Path(output).is_file() and any(name and Path(name).exists() and Path(name).samefile(output) for name in inputs):
        raise BornlmError(f"-o {output} would overwrite an input file; choose another name")
    check_writable(output, kind)


def check_training_output(output: str, resume: bool, *inputs: str | None) -> None:
    """Refuse, before any work, whatever would stop the model from being saved or would lose an earlier run."""
    from bornlm.fitting.checkpoint import would_be_lost

    check_output(output, storage.MODEL_FILE, *inputs)
    if Path(output).exists():
        check_writable(f"{output}.interrupted", storage.MODEL_FILE)
    # Even a complete checkpoint is work to keep here, since it is removed as soon as its model is saved.
    if check_writable(checkpoint_of(output), storage.CHECKPOINT_FILE).exists() and not resume:
        raise would_be_lost(checkpoint_of(output))


def checkpoint_of(output: str) -> Path:
    return Path(f"{output}.checkpoint")


def finish(save: Callable[[str], None], output: str, training: Mapping[str, Any]) -> None:
    """Save the model. That of a run that was cut short goes beside an existing file, not over it."""
    checkpoint, interrupted, diverged = checkpoint_of(output), training["interrupted"], training.get("diverged")
    path = f"{output}.interrupted" if (interrupted or diverged) and Path(output).exists() else output
    _, told_to_stop = despite_ctrl_c(lambda: _save_making_room(save, path, checkpoint))
    if not interrupted:
        checkpoint.unlink(missing_ok=True)
    note(f"Saved {path}." + (" To go on, repeat the command with --resume." if checkpoint.exists() else ""))
    if interrupted or told_to_stop:
        raise Exit(STOPPED)
    if diverged:
        raise Exit(1)


def _save_making_room(save: Callable[[str], None], path: str, checkpoint: Path) -> None:
    """On a full disk the model takes the checkpoint's place. If it still does not fit, the checkpoint is put back."""
    try:
        save(path)
    except BornlmError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT) or not checkpoint.exists():
            raise
        kept = checkpoint.read_bytes()
        try:
            checkpoint.unlink()
            save(path)
        except BaseException:
            replace_file(checkpoint, kept, storage.CHECKPOINT_FILE)
            raise
