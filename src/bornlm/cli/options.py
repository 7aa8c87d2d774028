"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from bornlm.fitting.settings import settings_of
from bornlm.text import Format, Layout

CommandFunction = Callable[..., None]

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
InputPath = Annotated[str, Argument(metavar="FILE", help="The sequences; - is standard input.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where to compute.")]
Resume = Annotated[bool, Option("--resume", help="Go on from MODEL.checkpoint after a stopped or killed run.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _column(meaning: str) -> Any:
    return Annotated[str | None, Option(metavar="COLUMN", help=meaning)]


_LAYOUT_OPTIONS = {
    "format": Annotated[Format | None, Option(help="The input format. [default: by extension, else text]")],
    "ids": Annotated[bool, Option("--ids", help="Each line starts with an id or a word, as in Kaldi's files.")],
    "column": _column("The TSV or CSV column with the sequences: a name, or a number from 1."),
    "header": Annotated[bool, Option("--header", help="Skip a header, when columns are given by number.")],
    "counts": _column("The column that says how many times each row counts."),
    "log_counts": Annotated[bool, Option("--log-counts", help="Count a row log(1 + n) times.")],
    "keep_empty": Annotated[bool, Option("--keep-empty", help="Read a blank line as the empty sequence.")],
    "group": _column("Rows that share this column's value stay on one side of the automatic dev split."),
}


def with_layout(*extra: str) -> Callable[[CommandFunction], CommandFunction]:
    """Turn a command's `layout` parameter into the input options: those that all commands have, and `extra`."""
    names = ["format", "ids", "column", "header", *extra]
    return _gathering("layout", Layout, [_option(name, _LAYOUT_OPTIONS[name], getattr(Layout, name)) for name in names])


def with_settings(settings_class: Any, *left_out: str) -> Callable[[CommandFunction], CommandFunction]:
    """Turn a command's `settings` parameter, a dict of keywords, into a flag for each setting not `left_out`."""
    options = []
    for setting in settings_of(settings_class):
        if setting.name not in left_out:
            flags = ["--" + setting.flag.replace("/", "/--")] if setting.flag else []
            flag = Option(*flags, metavar=setting.metavar, help=setting.help)
            options.append(_option(setting.name, Annotated[setting.type, flag], setting.default))
    return _gathering("settings", dict, options)


def _option(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _gathering(
    parameter: str, gather: Callable[..., Any], options: list[inspect.Parameter]
) -> Callable[[CommandFunction], CommandFunction]:
    """A decorator that shows `options` in place of a command's `parameter`, which gets `gather` of their values."""

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            gathered = gather(**{option.name: values.pop(option.name) for option in options})
            command(**values, **{parameter: gathered})

        shown = []
        for own in inspect.signature(command).parameters.values():
            shown += options if own.name == parameter else [own]
        wrapper.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {value.name: value.annotation for value in shown}
        return wrapper

    return decorate
