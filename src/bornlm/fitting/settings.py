"""Declaring training's options, each once.

A kind of training lists its options as a frozen dataclass whose fields are made by `setting`. Their checks, the
keywords and docstring of its `train` function, and the command's flags all come from that list.
"""

import inspect
from collections.abc import Callable, Container, Hashable
from dataclasses import field, fields
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from bornlm.errors import BornlmError, whole_number

Function = TypeVar("Function", bound=Callable[..., Any])

LARGEST = 2**63 - 1


class Setting(NamedTuple):
    name: str
    type: Any
    default: Any
    meaning: str
    family: str | None = None  # the only family that has it
    least: int = 1  # the limits of a whole number
    most: int = LARGEST
    metavar: str | None = None  # what the command's help calls the value
    flag: str | None = None  # where it is not simply the name

    @property
    def help(self) -> str:
        return f"{self.family}: {self.meaning}" if self.family else self.meaning


def setting(default: Any, meaning: str, **details: Any) -> Any:
    """A field of a settings class. `details` are the optional fields of `Setting`."""
    return field(default=default, metadata={"meaning": meaning, **details})


def settings_of(settings_class: Any) -> list[Setting]:
    return [Setting(field.name, field.type, field.default, **field.metadata) for field in fields(settings_class)]


def check_settings(settings: Any, in_any_family: Container[str] = ()) -> None:
    """Refuse a value of the wrong type or out of range, and an option of another family. Call it in `__post_init__`."""
    for option in settings_of(settings):
        value = getattr(settings, option.name)
        if value is None and option.default is None:
            continue
        object.__setattr__(settings, option.name, _checked(option, value))
        if option.family not in (None, settings.family) and option.name not in in_any_family:
            raise BornlmError(f'`{option.name}` is an option of `family="{option.family}"`')


def _checked(option: Setting, value: Any) -> Any:
    kind = get_args(option.type)[0] if get_origin(option.type) in (Union, UnionType) else option.type
    if kind is int:
        return whole_number(option.name, value, option.least, option.most)
    if kind is bool or get_origin(kind) is Literal:
        choices = get_args(kind) or (True, False)
        if not isinstance(value, Hashable) or value not in choices:
            raise BornlmError(f"`{option.name}` is {' or '.join(map(str, choices))}, not {value!r}")
        return choices[choices.index(value)]  # a plain Python value, which a model's file can hold
    if not isinstance(value, kind):
        raise BornlmError(f"`{option.name}` must be a {kind.__name__}, not {type(value).__name__}")
    return value


def with_keywords_of(settings_class: Any) -> Callable[[Function], Function]:
    """Show the settings in the signature and the docstring of a function that takes them as `**options`."""

    def decorate(function: Function) -> Function:
        signature, options = inspect.signature(function), settings_of(settings_class)
        *own, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(
                option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=option.type
            )
            for option in options
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + keywords)
        meanings = "".join(f"\n    {option.name}: {option.help}" for option in options)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nSettings:{meanings}"
        return function

    return decorate
