"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Annotated, Any

from typer import Argument, Option

from bornlm.errors import BornlmError
from bornlm.fitting.settings import settings_of
from bornlm.text import Format, Layout
from bornlm.text.readers.headers import find_column

CommandFunction = Callable[..., None]

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file. For a language model, an ARPA file will do.")]
InputPath = Annotated[str, Argument(metavar="FILE", help="The sequences; - is standard input.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where to compute.")]
Resume = Annotated[bool, Option("--resume", help="Go on from MODEL.checkpoint after a stopped or killed run.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _column(meaning: str) -> Any:
    return Annotated[str | None, Option(metavar="COLUMN", help=meaning)]


_LAYOUT_OPTIONS = {
    "format": Annotated[Format | None, Option(help="The input format. [default: by extension, else text]")],
    "ids": Annotated[bool, Option("--ids", help="Each line starts with an id or a word, as in Kaldi's files.")],
    "column": _column("The table's column with the sequences: a name, or a number from 1."),
    "header": Annotated[bool, Option("--header", help="Skip a header, when columns are given by number.")],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The sheet of an .xlsx file. [default: the first]")],
    "counts": _column("The column that says how many times each row counts."),
    "log_counts": Annotated[bool, Option("--log-counts", help="Count a row log(1 + n) times.")],
    "keep_empty": Annotated[bool, Option("--keep-empty", help="Read a blank line as the empty sequence.")],
    "group": _column("Rows that share this column's value stay on one side of the automatic dev split."),
}


def with_layout(*extra: str) -> Callable[[CommandFunction], CommandFunction]:
    """Turn a command's `layout` parameter into the input options: those that all commands have, and `extra`."""
    names = ["format", "ids", "column", "header", "sheet", *extra]
    return gathering(
        "layout", Layout, [keyword_option(name, _LAYOUT_OPTIONS[name], getattr(Layout, name)) for name in names]
    )


def with_settings(settings_class: Any, *left_out: str) -> Callable[[CommandFunction], CommandFunction]:
    """Turn a command's `settings` parameter, a dict of keywords, into a flag for each setting not `left_out`."""
    options = []
    for setting in settings_of(settings_class):
        if setting.name not in left_out:
            flags = ["--" + setting.flag.replace("/", "/--")] if setting.flag else []
            flag = Option(*flags, metavar=setting.metavar, help=setting.help)
            options.append(keyword_option(setting.name, Annotated[setting.type, flag], setting.default))
    return gathering("settings", dict, options)


def keyword_option(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def gathering(
    parameter: str, gather: Callable[..., Any], options: list[inspect.Parameter]
) -> Callable[[CommandFunction], CommandFunction]:
    """A decorator that shows `options` in place of a command's `parameter`, which gets `gather` of their values."""

    def decorate(command: CommandFunction) -> CommandFunction:
        def wrapper(**values: Any) -> None:
            gathered = gather(**{option.name: values.pop(option.name) for option in options})
            command(**values, **{parameter: gathered})

        return showing_options(wrapper, command, parameter, options)

    return decorate


def showing_options(
    wrapper: CommandFunction, command: CommandFunction, replaced: str | None, options: list[inspect.Parameter]
) -> CommandFunction:
    """The wrapper, with the command's help and parameters, and `options` in place of `replaced` or else at the end."""
    shown = []
    for own in inspect.signature(command).parameters.values():
        shown += options if own.name == replaced else [own]
    shown += options if replaced is None else []
    update_wrapper(wrapper, command)
    wrapper.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {value.name: value.annotation for value in shown}
    return wrapper


def input_numbers(header: tuple[str, ...], layout: Layout) -> list[str]:
    """The input's columns that may hold numbers, which are all but its sequences and ids."""
    with suppress(BornlmError):  # an empty table has no columns to find
        text = header[find_column(header, "column", layout.columns["column"], "-")] if layout.column else None
        return [name for name in header if text is not None and name not in ("id", text)]
    return []
