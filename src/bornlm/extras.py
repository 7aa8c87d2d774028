"""Importing the libraries that only some features need."""

from importlib import import_module
from typing import Any

from bornlm.errors import BornlmError

# The extras whose libraries do not install on a later Python.
_NEWEST_PYTHON = {"flashlight": "3.12", "kenlm": "3.12"}


def require(module: str, extra: str) -> Any:
    """The module, or an error that says how to install the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        reason = " ".join(str(error).split())
        python = f", with Python {_NEWEST_PYTHON[extra]} or older" if extra in _NEWEST_PYTHON else ""
        raise BornlmError(
            f'this needs the {extra} extra ({reason}); run pip install ".[{extra}]" in a clone of bornlm{python}'
        ) from None
