"""The numbers in a column of counts or costs, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from bornlm.errors import Source, error_at, quote

NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*")

_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,])\d{3}\s*")


def decimal_marks(cells: Sequence[str], delimiter: str) -> set[str]:
    """The marks that some cells of a column show to be decimal, else the one that is usual with the delimiter."""
    clear = "".join(cell for cell in cells if NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell))
    return {mark for mark in ".," if mark in clear} or {"," if delimiter == ";" else "."}


def parse_numbers(
    cells: list[str], marks: set[str], lines: list[int], name: Callable[[int], str], source: Source, signed: bool = True
) -> np.ndarray:
    """Finite numbers. For a message, cell i is on `lines[i]`, and `name(i)` says what it means."""
    try:
        values = np.fromiter(map(float, cells) if "." in marks else map(_parse, cells, repeat(marks)), float)
    except ValueError:
        values = np.fromiter(map(_parse, cells, repeat(marks)), float)
    for row in np.flatnonzero(~np.isfinite(values) | ((values < 0) & (not signed)))[:1]:
        cell, problem = cells[row].strip(), "which is negative" if -np.inf < values[row] < 0 else "not a finite number"
        if _MAYBE_THOUSANDS.fullmatch(cell) and np.isnan(values[row]):
            problem = "which is ambiguous; write no thousands separator"
        raise error_at(source, lines[row], f"{name(row)} is " + (f"{quote(cell)}, {problem}" if cell else "missing"))
    return values


def _parse(cell: str, marks: set[str]) -> float:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    thousands = _MAYBE_THOUSANDS.fullmatch(cell)
    if not NUMBER.fullmatch(cell) or (thousands and thousands[1] not in marks):
        return np.nan
    return float(cell.replace(",", "."))
