"""Parsing the lines of an ARPA file's sections: a log-probability, n words, and an optional back-off weight."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel

# Why parsing stopped.
BLOCK_ENDED, SECTION_ENDED, WRONG_FIELDS, NOT_A_NUMBER, ABOVE_ONE, UNLISTED_WORD = range(6)

SCATTER = -0x61C8864680B583EB  # 2^64 over the golden ratio: the top bits of a product with it make a good hash
ROUNDING = 1e-4  # a log-probability this far above 0 is read as 0
LARGEST = 300.0  # logarithm whose power of ten is still a float

_LINE_FEED, _BACKSLASH, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n\\+-.0e"
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_TENTHS = 10.0 ** -np.arange(32)
_LOWER_CASE = 32
_SHORT = 7  # a word of up to so many bytes is its own key


class WordTable(NamedTuple):
    """A hash table from a word's bytes to its number."""

    text: Array  # the words, each followed by a line feed
    starts: Array  # of each word in `text`, and then its length
    slots: Array  # (a power of two, 2): a key, or 0 if the slot is free, and the word's number
    shift: int  # from a 64-bit hash to a slot

    @classmethod
    def of(cls, words: list[bytes]) -> "WordTable":
        text = np.frombuffer(b"\n".join([*words, b""]), np.uint8)
        bits = (2 * len(words) + 1).bit_length()
        starts = np.append(0, np.flatnonzero(text == _LINE_FEED) + 1)
        table = cls(text, starts, np.zeros((1 << bits, 2), np.int64), 64 - bits)
        _fill_table(table)
        return table


class Lines(NamedTuple):
    """Parsed lines. Logarithms are to base 10."""

    words: Array  # (lines, n): numbers in the word table. A unigram has its word's start and stop in the block instead
    logprobs: Array
    log_backoffs: Array


class Stop(NamedTuple):
    """Where and why parsing stopped."""

    cause: int
    position: int  # in the block: the start of the line or the field at fault
    parsed: int  # lines
    line_feeds: int  # that were passed


def parse_lines(block: bytes, position: int, order: int, table: WordTable) -> tuple[Lines, Stop]:
    """From `position` until the block or the section ends, or a line is wrong. The block ends in a line feed."""
    most = (len(block) - position) // (2 * order + 2) + 1
    lines = Lines(np.empty((most, max(2, order)), np.int32), np.empty(most, np.float32), np.empty(most, np.float32))
    stop = Stop(*_parse(np.frombuffer(block, np.uint8), position, order, table, lines))
    return Lines._make(array[: stop.parsed] for array in lines), stop


@kernel
def _parse(text: Array, position: int, order: int, table: WordTable, lines: Lines) -> tuple[int, int, int, int]:
    parsed = line_feeds = 0
    while position < len(text):
        start = _skip_blanks(text, position)
        if text[start] == _BACKSLASH:
            return SECTION_ENDED, start, parsed, line_feeds
        if text[start] != _LINE_FEED:
            logprob, position = _number(text, start)
            if not logprob <= ROUNDING:
                return ABOVE_ONE if logprob > 0 else NOT_A_NUMBER, start, parsed, line_feeds
            for place in range(order):
                start = _skip_blanks(text, position)
                key, position = _word_key(text, start)
                if position == start:
                    return WRONG_FIELDS, start, parsed, line_feeds
                if order == 1:
                    lines.words[parsed, 0], lines.words[parsed, 1] = start, position
                    continue
                slot = _find_slot(table, key, text, start, position)
                if table.slots[slot, 0] == 0:
                    return UNLISTED_WORD, start, parsed, line_feeds
                lines.words[parsed, place] = table.slots[slot, 1]
            log_backoff, start = 0.0, _skip_blanks(text, position)
            if text[start] != _LINE_FEED:
                log_backoff, position = _number(text, start)
                if not log_backoff <= LARGEST:
                    return NOT_A_NUMBER, start, parsed, line_feeds
                start = _skip_blanks(text, position)
                if text[start] != _LINE_FEED:
                    return WRONG_FIELDS, start, parsed, line_feeds
            lines.logprobs[parsed], lines.log_backoffs[parsed] = min(logprob, 0.0), log_backoff
            parsed += 1
        position, line_feeds = start + 1, line_feeds + 1
    return BLOCK_ENDED, position, parsed, line_feeds


@kernel
def _fill_table(table: WordTable) -> None:
    for word in range(len(table.starts) - 1):
        key, stop = _word_key(table.text, table.starts[word])
        slot = _find_slot(table, key, table.text, table.starts[word], stop)
        if table.slots[slot, 0] == 0:
            table.slots[slot, 0], table.slots[slot, 1] = key, word


@helper
def _byte(text: Array, position: int) -> int:
    """An unsigned index spares the test for a negative one."""
    return np.int64(text[np.uint64(position)])  # type: ignore[return-value]


@helper
def _ends_field(byte: int) -> bool:
    """A space, a tab, a carriage return or a line feed."""
    return byte <= 32 and (1 << byte) & (1 << 32 | 1 << 9 | 1 << 13 | 1 << _LINE_FEED) != 0


@helper
def _skip_blanks(text: Array, position: int) -> int:
    while _ends_field(_byte(text, position)) and _byte(text, position) != _LINE_FEED:
        position += 1
    return position


@helper
def _word_key(text: Array, start: int) -> tuple[int, int]:
    """A key that is not 0, and the word's end. Long words have negative keys, which two of them may share."""
    key, position = 1, start
    while not _ends_field(_byte(text, position)):
        key, position = key * 257 + _byte(text, position) + 1, position + 1
    return key if position - start <= _SHORT else key | -(1 << 63), position


@helper
def _find_slot(table: WordTable, key: int, text: Array, start: int, stop: int) -> int:
    """The slot of the word text[start:stop], or the free one where it belongs."""
    mask = len(table.slots) - 1
    slot = (key * SCATTER >> table.shift) & mask
    while table.slots[slot, 0] != 0:
        if table.slots[slot, 0] == key:
            if key > 0:
                break
            known, position = table.starts[table.slots[slot, 1]], start
            while position < stop and _byte(table.text, known) == _byte(text, position):
                known, position = known + 1, position + 1
            if position == stop and table.text[known] == _LINE_FEED:
                break
        slot = (slot + 1) & mask
    return slot


@helper
def _number(text: Array, position: int) -> tuple[float, int]:
    """The value of the field at `position`, or NaN if it is not a number, and the position after it."""
    sign, start = _sign(text, position)
    value, position = _digits(text, start, 0.0)
    digits = position - start
    if text[position] == _POINT:
        point = position + 1
        value, position = _digits(text, point, value)
        decimals = position - point
        value, digits = value * (_TENTHS[decimals] if decimals < len(_TENTHS) else 0.1**decimals), digits + decimals
    if position == start:
        while position - start < len(_INFINITY) and text[position] | _LOWER_CASE == _INFINITY[position - start]:
            position += 1
        value = np.inf if position - start in (3, len(_INFINITY)) else np.nan
    elif digits == 0:
        value = np.nan
    elif text[position] | _LOWER_CASE == _E:
        exponent_sign, start = _sign(text, position + 1)
        exponent, position = _digits(text, start, 0.0)
        value *= 10.0 ** (exponent_sign * exponent) if position > start else np.nan
    return sign * value if _ends_field(_byte(text, position)) else np.nan, position


@helper
def _sign(text: Array, position: int) -> tuple[float, int]:
    byte = _byte(text, position)
    return -1.0 if byte == _MINUS else 1.0, position + (byte in (_MINUS, _PLUS))


@helper
def _digits(text: Array, position: int, value: float) -> tuple[float, int]:
    """`value` with the digits from `position` on written after it."""
    while _ZERO <= _byte(text, position) <= _ZERO + 9:
        value, position = 10 * value + (_byte(text, position) - _ZERO), position + 1
    return value, position
