"""Importing the libraries that only some features need."""

from importlib import import_module
from typing import Any

from bornlm.errors import BornlmError


def require(module: str, extra: str) -> Any:
    """The module, or an error that says how to install the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise BornlmError(
            f'this needs the {extra} extra ({reason}); run pip install ".[{extra}]" in a clone of bornlm'
        ) from None
