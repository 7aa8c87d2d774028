"""What every format is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

# The number of the line on which a row starts, and its fields.
Record = tuple[int, Sequence[str]]
Cells = tuple[int, list[str]]  # the same for a table


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a file. The lists have one entry for each row."""

    header: tuple[str, ...]
    line_numbers: Sequence[int]
    fields: list[tuple[str, ...]]
    texts: list[str]
    weights: list[float] | None = None
    groups: list[str] | None = None
    unfinished: bool = False  # whether the last row's text goes on in the next block


def batches(records: Iterable[Record], size: int) -> Iterator[tuple[list[int], list[tuple[str, ...]]]]:
    """The records' line numbers and fields, about `size` characters at a time. No records give one empty batch."""
    numbers: list[int] = []
    rows: list[tuple[str, ...]] = []
    total = 0
    for number, fields in records:
        if total >= size:
            yield numbers, rows
            numbers, rows, total = [], [], 0
        numbers.append(number)
        rows.append(tuple(fields))
        total += len("".join(fields)) + 1
    yield numbers, rows
