"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from bornlm.text import Format, Layout

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
InputPath = Annotated[str, Argument(metavar="FILE", help="The sequences; - is standard input.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where to compute.")]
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


def with_layout(*extra: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Turn a command's `layout` parameter into the input options: those that all commands have, and `extra`."""
    names = ["format", "ids", "column", "header", *extra]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            layout = Layout(**{name: values.pop(name) for name in names})
            command(**values, layout=layout)

        own = [value for name, value in inspect.signature(command).parameters.items() if name != "layout"]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=getattr(Layout, name),
                annotation=_LAYOUT_OPTIONS[name],
            )
            for name in names
        ]
        wrapper.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {value.name: value.annotation for value in own + added}
        return wrapper

    return decorate
