"""The numbers in a --counts column."""

import math
import re

from bornlm.errors import BornlmError, quote
from bornlm.text.cells import NUMBER

_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}([.,])\d{3}\s*")


def decimal_marks(cells: list[str], delimiter: str) -> set[str]:
    """The marks that the column's first cells show to be decimal, else the one usual with the delimiter."""
    clear = "".join(cell for cell in cells if NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell))
    return {mark for mark in ".," if mark in clear} or {"," if delimiter == ";" else "."}


def parse_count(cell: str, marks: set[str]) -> float:
    if not NUMBER.fullmatch(cell):
        raise BornlmError(f"count {quote(cell)} is not a number")
    if (match := _MAYBE_THOUSANDS.fullmatch(cell)) and match[1] not in marks:
        raise BornlmError(f"count {quote(cell)} is ambiguous; write counts without a thousands separator")
    count = float(cell.replace(",", "."))
    if not 0 <= count < math.inf:
        raise BornlmError(f"count {quote(cell)} is {'negative' if count < 0 else 'too large'}")
    return count
