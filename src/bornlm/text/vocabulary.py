"""What a symbol is, which symbols a model knows, and their ids."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornlm.errors import BornlmError, check_type
from bornlm.phonetics.accents import can_merge
from bornlm.phonetics.segments import split_segments

Unit = Literal["token", "char", "segment"]

END = 0
UNKNOWN = "<unk>"
SEPARATORS = {"token": " ", "char": "", "segment": ""}
WHITESPACE = " \t\n\r\f\v"
TOKEN = re.compile(r"\S+", re.ASCII)

# What the lookup tables give for a symbol that is not in them.
UNSEEN = -1


@dataclass(frozen=True)
class Vocabulary:
    """Id 0 is the end of a sequence, 1 to n are `symbols`, and n + 1 is the unknown symbol."""

    symbols: tuple[str, ...]
    unit: Unit
    saw_unknown: bool = False

    def __post_init__(self) -> None:
        checked_unit(self.unit)

    def __len__(self) -> int:
        return len(self.symbols) + 2

    @property
    def unknown(self) -> int:
        return len(self.symbols) + 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("</s>", *self.symbols, UNKNOWN)

    @cached_property
    def token_ids(self) -> dict[bytes, int]:
        """The id of each name, by its UTF-8 bytes."""
        return {name.encode(): index for index, name in enumerate(self.names)}

    @cached_property
    def char_ids(self) -> NDArray[np.int32]:
        """The id of each code point. A line feed is the end, NUL is <unk>, and the last entry is UNSEEN."""
        points = [ord(symbol) for symbol in ("\n", *self.symbols, "\0")]
        table = np.full(max(points) + 2, UNSEEN, np.int32)
        table[points] = np.arange(len(self))
        return table

    @cached_property
    def has_marks(self) -> bool:
        return any(map(can_merge, self.symbols))

    def knows(self, token: str) -> bool:
        """Whether a token is one of the symbols or, unless the unit is the token, is spelled with them."""
        return all(
            piece.encode() in self.token_ids
            for piece in ([token] if self.unit == "token" else split_symbols(token, self.unit))
        )

    def decode(self, ids: ArrayLike, offsets: ArrayLike) -> list[str]:
        """Line i spells ids[offsets[i]:offsets[i + 1]], which hold no END."""
        pieces = np.array(self.names, object)[np.asarray(ids, np.intp)].tolist()
        join = SEPARATORS[self.unit].join
        return [join(pieces[start:stop]) for start, stop in pairwise(np.asarray(offsets).tolist())]


def split_symbols(text: str, unit: Unit) -> list[str]:
    """The symbols of a text in NFC."""
    return TOKEN.findall(text) if unit == "token" else list(text) if unit == "char" else split_segments(text)


def checked_unit(unit: Unit) -> Unit:
    if not isinstance(unit, str) or unit not in SEPARATORS:
        raise BornlmError(f'the unit is "token", "char" or "segment", not {unit!r}')
    return unit


def choose_unit(unit: Unit | None, vocabulary: Vocabulary | None, default: Unit = "token") -> Unit:
    """The vocabulary's unit, else the one asked for, else the default."""
    if vocabulary is None:
        return checked_unit(default if unit is None else unit)
    check_type("`vocabulary`", vocabulary, Vocabulary, "a model's .vocabulary")
    if unit is not None and checked_unit(unit) != vocabulary.unit:
        raise BornlmError(f'the unit of the model is {vocabulary.unit}, so it cannot read with `unit="{unit}"`')
    return vocabulary.unit
