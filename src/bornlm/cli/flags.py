"""The library's messages name Python arguments in backticks. The command line shows its own flags instead."""

import ast
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from typer.core import TyperOption

Function = TypeVar("Function", bound=Callable[..., Any])

_ARGUMENT = r"(?<![\w`])`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`(?![\w`])"
_QUOTED_TEXT = r"""(?<![^\s(\[])(?P<mark>["']).+?(?P=mark)(?![^\s,;:.)\]])"""


class Flag(NamedTuple):
    name: str
    opposite: str | None = None  # as --fixed-alpha is of --learn-alpha


def flags_for(**flags: str) -> Callable[[Function], Function]:
    """Say which of a command's flags stand for library arguments of another name: `flags_for(space="--ngram-space")`.

    An argument that shares its name with the command's parameter, or with its flag, needs no entry.
    """

    def decorate(command: Function) -> Function:
        vars(command)["flags_for"] = flags
        return command

    return decorate


def flags_of(command: Any) -> dict[str, Flag]:
    """A command's flags, by the names that the library has for them."""
    flags = {}
    for option in command.params:
        if isinstance(option, TyperOption) and option.name:
            flag = Flag(max(option.opts, key=len), next(iter(option.secondary_opts), None))
            flags[option.name] = flag
            flags.setdefault(flag.name.lstrip("-").replace("-", "_"), flag)
    renamed = getattr(command.callback, "flags_for", {})
    return flags | {argument: Flag(name) for argument, name in renamed.items()}


def with_flags(message: str, flags: Mapping[str, Flag], typed: Iterable[str] = ()) -> str:
    """The message with flags for its arguments. Quoted text, and whatever the user `typed`, stays as it is."""

    def replace(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            return match[0]
        return _as_typed(flags[match["name"]], match["value"])

    kept = [re.escape(text) for text in typed if text.count("`") > 1]
    return re.sub("|".join([*kept, _QUOTED_TEXT, _ARGUMENT]), replace, message)


def _as_typed(flag: Flag, python_value: str | None) -> str:
    if python_value is None:
        return flag.name
    try:
        value = ast.literal_eval(python_value)
    except (SyntaxError, ValueError):  # a placeholder, as in `column=NAME`
        return f"{flag.name} {python_value}"
    if value is True or value is ...:
        return flag.name
    if value is False or value is None:
        return flag.opposite or f"no {flag.name}"
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return f"{flag.name} {shlex.quote(str(value))}"
