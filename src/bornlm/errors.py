"""What bornlm raises on purpose, and how its messages show a file and a piece of input."""

import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from numbers import Integral, Real
from typing import Any

# A file's path, or "-" for standard input.
Source = str | os.PathLike[str]
_NOT_IN_PATHS = "[\0\ud800-\udc7f\udd00-\udfff]"  # the other surrogates stand for bytes that are not UTF-8


class BornlmError(ValueError):
    """A problem that the user can fix. The message is one line: what was wrong, where, and what to do."""


class TooLargeError(BornlmError):
    """A computation was refused, because of the time or the memory that it would take."""


class BornlmWarning(UserWarning):
    """A result is valid, but is less than what was asked for."""


def whole_number(name: str, value: object, least: int, most: int = 2**63 - 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == 2**63 - 1 else f"from {least} to {most:,}"
        subject = f"`{name}`" if name.isidentifier() else name  # an argument, or a description
        raise BornlmError(f"{subject} must be a whole number {limits}, not {value!r}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise BornlmError(f"{name} must be a finite number, not {value!r:.40}")
    return float(value)


def yes_or_no(name: str, value: object) -> bool:
    try:
        return {True: True, False: False, None: False}[value]  # type: ignore[index]
    except (KeyError, TypeError):
        raise BornlmError(f"`{name}` must be True or False, not {type(value).__name__}") from None


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        shown = quote(value) if isinstance(value, str) else type(value).__name__
        raise BornlmError(f"`{name}` is one of {', '.join(choices)}, not {shown}")


def check_type(name: str, value: object, kind: Any, description: str) -> None:
    """`kind` is what `isinstance` takes, and `description` says it in words."""
    if not isinstance(value, kind):
        raise BornlmError(f"{name} must be {description}, not {type(value).__name__}")


def as_iterator(name: str, items: Any, description: str) -> Iterator[Any]:
    try:
        return iter(items)
    except TypeError:
        raise BornlmError(f"{name} must be {description}, not {type(items).__name__}") from None


def as_list(name: str, items: Any, description: str) -> list[Any]:
    return list(as_iterator(name, items, description))


def source_name(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if not isinstance(name, str) or re.search(_NOT_IN_PATHS, name):
        raise BornlmError(f'expected the path of a file, or "-" for standard input, not {source!r:.40}')
    return "standard input" if name == "-" else name


def error_at(source: Source, line: int, problem: str) -> BornlmError:
    return BornlmError(f"{source_name(source)}, line {line}: {problem}")


def quote(text: str) -> str:
    """A piece of input as a message shows it: short, on one line, with nothing invisible."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:30])
    return f'"{shown}..."' if len(text) > 30 else f'"{shown}"'


def visible(symbol: str) -> str:
    """A symbol as a list or a label shows it, even if it is a space or a lone accent."""
    if symbol == " ":
        return "<space>"
    shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in symbol[:20])
    base = "◌" if unicodedata.category(symbol[0]).startswith("M") else ""
    return base + shown + "..." * (len(symbol) > 20)
