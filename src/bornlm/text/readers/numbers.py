"""The numbers in a column of counts or costs, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, quote

NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*")

_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,])\d{3}\s*")


def decimal_marks(cells: Sequence[str], delimiter: str) -> set[str]:
    """The marks that some cells of a column show to be decimal, else the one that is usual with the delimiter."""
    clear = "".join(cell for cell in cells if NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell))
    return {mark for mark in ".," if mark in clear} or {"," if delimiter == ";" else "."}


def parse_numbers(cells: Sequence[str], marks: set[str], name: Callable[[int], str], signed: bool = True) -> Array:
    """Finite numbers. `name(i)` says where cell i is and what it means, for a message."""
    try:
        values = np.fromiter(map(float, cells), float, len(cells)) if "." in marks else None
    except ValueError:
        values = None
    if values is None:
        values = np.array([_parse(cell, marks) for cell in cells], float)
    for row in np.flatnonzero(~np.isfinite(values) | ((values < 0) & (not signed)))[:1]:
        cell = cells[row].strip()
        if _MAYBE_THOUSANDS.fullmatch(cell) and math.isnan(values[row]):
            raise BornlmError(f"{name(row)} is {quote(cell)}, which is ambiguous; write no thousands separator")
        problem = "which is negative" if values[row] < 0 and not signed else "not a finite number"
        raise BornlmError(f"{name(row)} is {quote(cell)}, {problem}" if cell else f"{name(row)} is missing")
    return values


def _parse(cell: str, marks: set[str]) -> float:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    thousands = _MAYBE_THOUSANDS.fullmatch(cell)
    if not NUMBER.fullmatch(cell) or (thousands and thousands[1] not in marks):
        return math.nan
    return float(cell.replace(",", "."))
