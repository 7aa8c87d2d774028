"""The table of `score --per-token`. It has millions of rows, so a kernel spells them, a bounded slice at a time."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.cli.output import print_header, quoted
from bornlm.compute.jit import helper, kernel
from bornlm.text import Chunk, Vocabulary

SLICE_BYTES = 1 << 20
_NUMBERS_WIDTH = 100  # more than a row's three numbers and its separators take
_TAB, _LINE_FEED, _MINUS, _POINT, _ZERO = b"\t\n-.0"
_INFINITY, _NOT_A_NUMBER = tuple(b"inf"), tuple(b"nan")


class _Cells(NamedTuple):
    """Cell i is `text[offsets[i]:offsets[i + 1]]`, in UTF-8, with the tab that follows it."""

    text: Array
    offsets: Array


class _Tokens(NamedTuple):
    symbols: Array
    logprobs: Array
    offsets: Array  # where each sequence starts; the first may have started in an earlier chunk, and be negative
    first_row: int
    ids: _Cells  # of the sequences
    names: _Cells  # of the symbols


def print_token_table(scored: Iterable[tuple[Chunk, Array]], vocabulary: Vocabulary) -> None:
    """Each chunk comes with the log-probabilities of its tokens, less the end of a sequence that is unfinished."""
    names, rows, position = _cells([name] for name in vocabulary.names), 0, 0
    for index, (chunk, logprobs) in enumerate(scored):
        id_columns = [i for i, name in enumerate(chunk.header) if name == "id"]
        if index == 0:
            print_header(
                ["row", *["id"] * len(id_columns), "position", "symbol", "surprisal"], ["row", "position", "surprisal"]
            )
        ids = (
            _cells([row[i] for i in id_columns] for row in chunk.fields) if id_columns else _no_cells(len(chunk.fields))
        )
        offsets = np.append(-position, chunk.corpus.offsets[1:])
        for text in _slices(_Tokens(chunk.corpus.symbols, logprobs, offsets, rows + 1, ids, names)):
            sys.stdout.write(text)
        rows += len(chunk.fields) - chunk.unfinished
        position = len(logprobs) - offsets[-2] if chunk.unfinished else 0


def _cells(rows: Iterable[list[str]]) -> _Cells:
    pieces = [("\t".join(map(quoted, row)) + "\t").encode() for row in rows]
    return _Cells(np.frombuffer(b"".join(pieces), np.uint8), np.cumsum([0, *map(len, pieces)]))


def _no_cells(count: int) -> _Cells:
    return _Cells(np.frombuffer(b"", np.uint8), np.zeros(count + 1, np.int64))


def _slices(tokens: _Tokens) -> Iterator[str]:
    widest = sum(np.diff(cells.offsets).max(initial=0) for cells in (tokens.ids, tokens.names)) + _NUMBERS_WIDTH
    out, token, sequence = np.empty(SLICE_BYTES + widest, np.uint8), 0, 0
    while token < len(tokens.logprobs):
        token, sequence, used = _write_rows(out, SLICE_BYTES, tokens, token, sequence)
        yield out[:used].tobytes().decode()


@kernel
def _write_rows(out: Array, enough: int, tokens: _Tokens, token: int, sequence: int) -> tuple[int, int, int]:
    """Rows from `token` on, until they fill `enough` bytes. Returns where to go on, and the number of bytes."""
    at = 0
    while token < len(tokens.logprobs) and at < enough:
        if token == tokens.offsets[sequence + 1]:
            sequence += 1
        at = _write_digits(out, at, tokens.first_row + sequence, 1, _TAB)
        at = _write_cell(out, at, tokens.ids, sequence)
        at = _write_digits(out, at, token - tokens.offsets[sequence] + 1, 1, _TAB)
        at = _write_cell(out, at, tokens.names, np.int64(tokens.symbols[token]))
        at = _write_last_decimal(out, at, -tokens.logprobs[token])
        token += 1
    return token, sequence, at


@helper
def _write_cell(out: Array, at: int, cells: _Cells, index: int) -> int:
    for place in range(cells.offsets[index], cells.offsets[index + 1]):
        out[at] = cells.text[place]
        at += 1
    return at


@helper
def _write_digits(out: Array, at: int, number: int, least: int, separator: int) -> int:
    """At least `least` digits, and then the separator."""
    width, rest = 1, number // 10
    while rest or width < least:
        width, rest = width + 1, rest // 10
    for place in range(at + width - 1, at - 1, -1):
        out[place] = _ZERO + number % 10
        number //= 10
    out[at + width] = separator
    return at + width + 1


@helper
def _write_last_decimal(out: Array, at: int, value: float) -> int:
    """With six decimals, and then the line's end."""
    if value <= -5e-7:
        out[at], at = _MINUS, at + 1
    if abs(value) < 1e12:
        millionths = round(abs(value) * 1e6)
        at = _write_digits(out, at, millionths // 1_000_000, 1, _POINT)
        return _write_digits(out, at, millionths % 1_000_000, 6, _LINE_FEED)
    out[at], out[at + 1], out[at + 2] = _NOT_A_NUMBER if np.isnan(value) else _INFINITY
    out[at + 3] = _LINE_FEED
    return at + 4
