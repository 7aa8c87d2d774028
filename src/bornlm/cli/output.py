"""Results go to standard output, and everything else to standard error."""

import io
import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence

from bornlm.errors import BornlmError
from bornlm.notes import note as note

_NEEDS_QUOTES = re.compile('[\t\n\r"]')


class CapturedTable(io.StringIO):
    """Stands in for standard output while a command's table is on its way to a workbook."""

    def __init__(self, most_rows: int) -> None:
        super().__init__(newline="")
        self.numbers: Collection[str] | None = None  # the names of the columns of numbers, once there is a header
        self._most_rows, self._rows = most_rows, 0

    def write(self, text: str) -> int:
        self._rows += text.count("\n")
        if self._rows > self._most_rows:
            raise BornlmError(f"a sheet holds at most {self._most_rows:,} rows; ask for fewer, or leave out --xlsx")
        return super().write(text)


def wants_table() -> bool:
    """Whether even a plain list must be printed as a table, with a header."""
    return isinstance(sys.stdout, CapturedTable)


def print_lines(lines: Sequence[str]) -> None:
    if lines:
        sys.stdout.write("\n".join(lines) + "\n")


def print_columns(columns: Iterable[Sequence[str]]) -> None:
    """Rows of a TSV that `csv.reader` reads back. Before Python 3.13, `csv.writer` leaves a lone CR unquoted."""
    safe = (map(quoted, column) if _NEEDS_QUOTES.search("".join(column)) else column for column in columns)
    print_lines(list(map("\t".join, zip(*safe, strict=True))))


def print_header(names: Iterable[str], numbers: Collection[str] = ()) -> None:
    """`numbers` names the columns that a workbook should hold as numbers. All others are text there."""
    if isinstance(sys.stdout, CapturedTable):
        sys.stdout.numbers = numbers
    print_columns([name] for name in names)


def decimals(values: Iterable[float]) -> list[str]:
    return [f"{value:.6f}" for value in values]


def integers(values: Iterable[int]) -> list[str]:
    return list(map(str, values))


def print_summary(values: Mapping[str, float], as_json: bool) -> None:
    if as_json:
        print(json.dumps({name: None if _not_finite(value) else value for name, value in values.items()}))
        return
    width = max(map(len, values))
    for name, value in values.items():
        print(f"{name:{width}}  {value if isinstance(value, int) else format(value, '.4f')}")


def _not_finite(value: object) -> bool:
    """JSON has no way to write these."""
    return isinstance(value, float) and not math.isfinite(value)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
