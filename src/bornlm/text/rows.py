"""What every format is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a file. All but `header` have one entry for each row."""

    header: tuple[str, ...]
    line_numbers: Sequence[int]
    fields: list[tuple[str, ...]]
    texts: list[str]
    weights: list[float] | None = None
    groups: list[str] | None = None


def batches(sized_items: Iterable[tuple[int, T]], size: int) -> Iterator[list[T]]:
    """The items, in lists whose sizes add up to about `size`. No items give one empty list."""
    batch: list[T] = []
    total = 0
    for item_size, item in sized_items:
        if total >= size:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += item_size + 1
    yield batch
