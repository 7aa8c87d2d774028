"""What every command does before it runs."""

from collections import Counter
from functools import partial
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from bornlm import notes
from bornlm.cli.flags import Flag, flags_of, with_flags


class Command(TyperCommand):
    """Refuses an option that is given twice, and has the library's messages name this command's flags."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        notes.wording.set(partial(self._reword, typed=list(args)))
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not option.multiple:
                names = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} is given {times} times; give it once")
        return super().parse_args(ctx, args)

    def _reword(self, message: str, typed: list[str]) -> str:
        return with_flags(message, _training_flags() | flags_of(self), typed) if "`" in message else message


def _training_flags() -> dict[str, Flag]:
    """Any command's message may say how the model should have been trained."""
    flags: dict[str, Flag] = {}
    for module in ("rewrite", "train"):
        app = typer.Typer(add_completion=False)
        app.command()(import_module(f"bornlm.cli.{module}").train)
        flags |= flags_of(typer.main.get_command(app))
    return flags
