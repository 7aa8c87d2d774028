"""Parsing the lines of an ARPA file's sections: a log-probability, n words, and an optional back-off weight."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import prefetch

# Why parsing stopped.
BLOCK_ENDED, SECTION_ENDED, WRONG_FIELDS, NOT_A_NUMBER, ABOVE_ONE, UNLISTED_WORD = range(6)

SCATTER = -0x61C8864680B583EB  # 2^64 over the golden ratio: the top bits of a product with it make a good hash
ROUNDING = 1e-4  # a log-probability this far above 0 is read as 0
LARGEST = 300.0  # logarithm whose power of ten is still a float

_LINE_FEED, _BACKSLASH, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n\\+-.0e"
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_TENTHS = 10.0 ** -np.arange(32)
_LOWER_CASE = 32
_AHEAD = 8  # lines, by which fetching a word's slot runs ahead of reading it
_SHORT = 7  # a word of up to so many bytes is its own key


class WordTable(NamedTuple):
    """A hash table from a word's bytes to its number."""

    text: Array  # the words, each followed by a line feed
    slots: Array  # (a power of two, 2): a key, or 0 if the slot is free, and the word's start * 2^32 + its number
    shift: int  # from a 64-bit hash to a slot

    @classmethod
    def of(cls, words: list[str]) -> "WordTable":
        text = np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)
        bits = (2 * len(words) + 1).bit_length()
        table = cls(text, np.zeros((1 << bits, 2), np.int64), 64 - bits)
        _fill_table(table)
        return table


class Lines(NamedTuple):
    """Parsed lines. Logarithms are to base 10."""

    spans: Array  # (lines, n, 2): each word's start and stop in the block
    keys: Array  # (lines, n)
    words: Array  # (lines, n): numbers in the word table, which unigrams do not have yet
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
    spans, keys = np.empty((most, order, 2), np.int64), np.empty((most, order), np.int64)
    lines = Lines(spans, keys, np.empty((most, order), np.int32), *np.empty((2, most), np.float32))
    text = np.frombuffer(block, np.uint8)
    stop = Stop(*_parse(text, position, order, lines))
    lines = Lines._make(array[: stop.parsed] for array in lines)
    if order > 1 and (unlisted := _look_up(table, text, lines)) >= 0:
        stop = stop._replace(cause=UNLISTED_WORD, position=unlisted)
    return lines, stop


@kernel
def _parse(text: Array, position: int, order: int, lines: Lines) -> tuple[int, int, int, int]:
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
                lines.keys[parsed, place] = key
                lines.spans[parsed, place, 0], lines.spans[parsed, place, 1] = start, position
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
def _look_up(table: WordTable, text: Array, lines: Lines) -> int:
    """Fill in the words' numbers. Returns the position of the first word that has none, or -1."""
    count, order = lines.keys.shape
    for n in range(count):
        for place in range(order):
            prefetch(table.slots, 2 * _first_slot(table, lines.keys[min(n + _AHEAD, count - 1), place]))
            start, stop = lines.spans[n, place, 0], lines.spans[n, place, 1]
            slot = _find_slot(table, lines.keys[n, place], text, start, stop)
            if table.slots[slot, 0] == 0:
                return start
            lines.words[n, place] = table.slots[slot, 1] & 0xFFFFFFFF
    return -1


@kernel
def _fill_table(table: WordTable) -> None:
    word = start = 0
    while start < len(table.text):
        key, stop = _word_key(table.text, start)
        slot = _find_slot(table, key, table.text, start, stop)
        if table.slots[slot, 0] == 0:
            table.slots[slot, 0], table.slots[slot, 1] = key, start << 32 | word
        word, start = word + 1, stop + 1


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
def _first_slot(table: WordTable, key: int) -> int:
    return (key * SCATTER >> table.shift) & (len(table.slots) - 1)


@helper
def _find_slot(table: WordTable, key: int, text: Array, start: int, stop: int) -> int:
    """The slot of the word text[start:stop], or the free one where it belongs."""
    slot = _first_slot(table, key)
    while table.slots[slot, 0] != 0:
        if table.slots[slot, 0] == key:
            if key > 0:
                break
            known, position = table.slots[slot, 1] >> 32, start
            while position < stop and _byte(table.text, known) == _byte(text, position):
                known, position = known + 1, position + 1
            if position == stop and table.text[known] == _LINE_FEED:
                break
        slot = (slot + 1) & (len(table.slots) - 1)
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
