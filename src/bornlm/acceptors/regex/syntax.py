"""The tree that a pattern is parsed into."""

import re
from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class OneOf:
    """One symbol, from these ids. A `literal` was written as the symbol itself."""

    ids: frozenset[int]
    literal: bool = False


@dataclass(frozen=True)
class Chain:
    parts: tuple["Tree", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Tree", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Tree"
    least: int
    most: int | None


class Side(Enum):
    """What lies on one side of a place in a sequence."""

    EDGE = auto()
    WORD = auto()
    OTHER = auto()


class Anchor(Enum):
    START = auto()
    END = auto()
    BOUNDARY = auto()
    INSIDE = auto()

    def holds(self, before: Side, after: Side) -> bool:
        if self in (Anchor.START, Anchor.END):
            return (before if self is Anchor.START else after) is Side.EDGE
        if self is Anchor.INSIDE and before is after is Side.EDGE:  # versions of Python differ on the empty sequence
            return re.fullmatch(r"\B", "") is not None
        return ((before is Side.WORD) != (after is Side.WORD)) == (self is Anchor.BOUNDARY)


Tree = OneOf | Chain | Choice | Repeat | Anchor
