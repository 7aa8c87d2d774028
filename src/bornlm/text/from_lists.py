"""From Python lists to a Corpus. They are taken at their word, and each sequence is read without regard to others."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import Any
from unicodedata import normalize

import numpy as np

from bornlm.errors import BornlmError, quote, yes_or_no
from bornlm.phonetics.segments import BOUNDARY
from bornlm.text.corpus import Corpus
from bornlm.text.encoding import CorpusBuilder
from bornlm.text.readers.lines import split_lines
from bornlm.text.vocabulary import SEPARATORS, TOKEN, UNKNOWN, WHITESPACE, Unit, Vocabulary, choose_unit, split_symbols

_BLOCK = 4096
_SURROGATE = re.compile("[\ud800-\udfff]")


def make_corpus(
    sequences: Iterable[str | Sequence[str]],
    *,
    unit: Unit | None = None,
    vocabulary: Vocabulary | None = None,
    weights: Iterable[float] | None = None,
    groups: Iterable[Hashable] | None = None,
    keep_empty: bool = False,
) -> Corpus:
    """A sequence is a line or a list of symbols. Blank lines are dropped unless `keep_empty`; [] stays."""
    chosen, items = choose_unit(unit, vocabulary), list_of_sequences(sequences)
    values = None if weights is None else _checked_weights(weights)
    keys = None if groups is None else _checked_groups(groups)
    for name, given in (("weights", values), ("groups", keys)):
        if given is not None and len(given) != len(items):
            raise BornlmError(f"{len(given)} {name} for {len(items)} sequences")
    builder = CorpusBuilder(chosen, vocabulary, "sequences[{}]".format)
    for start in range(0, len(items), _BLOCK):
        block = items[start : start + _BLOCK]
        lines = _as_lines(block, chosen, start)
        rows: Sequence[int] = range(start, start + len(block))
        if not yes_or_no("keep_empty", keep_empty) and not all(filled := [line.strip(WHITESPACE) for line in lines]):
            kept = [text or not isinstance(item, str) for text, item in zip(filled, block, strict=True)]
            rows, lines = list(compress(rows, kept)), list(compress(lines, kept))
        builder.add(lines, rows, values and map(values.__getitem__, rows), keys and map(keys.__getitem__, rows))
    return builder.finish()


def list_of_sequences(sequences: Iterable[str | Sequence[str]]) -> list[str | Sequence[str]]:
    if isinstance(sequences, str | bytes | os.PathLike) or not np.iterable(sequences):
        problem = f"expected a list of lines or of lists of symbols, not one {type(sequences).__name__}"
        raise BornlmError(f"{problem}; for one line, write [line]")
    return list(sequences)


def _as_lines(block: list[Any], unit: Unit, start: int) -> list[str]:
    try:
        text = "\n".join(block) + "\n"
    except TypeError:
        lines = _as_lines(_join_symbols(block, unit, start), unit, start)
        if unit != "token":  # reading a whole line would merge a list's letter with the accent after it
            for index, item in enumerate(block):
                if not isinstance(item, str) and not lines[index].isascii():
                    lines[index] = (BOUNDARY * (unit == "segment")).join(normalize("NFC", symbol) for symbol in item)
        return lines
    if text.count("\n") != len(block) or "\0" in text or (not text.isascii() and _SURROGATE.search(text)):
        # Lines from an open file still have their ends.
        block = [line.removesuffix("\n") for line in block]
        for index, line in enumerate(block, start):
            if match := re.search("[\n\0]", line) or _SURROGATE.search(line):
                raise BornlmError(f"sequences[{index}] holds {quote(match[0])}; a sequence is one line of text")
        text = "\n".join(block) + "\n"
    return split_lines(text)


def _join_symbols(block: list[Any], unit: Unit, start: int) -> list[str]:
    """Lists of symbols as lines. Each distinct symbol is checked to come back from a line as itself."""
    for index, item in enumerate(block):
        if not isinstance(item, str | list | tuple):
            if not np.iterable(item) or isinstance(item, bytes | set | dict):
                raise BornlmError(f"sequences[{start + index}] is {item!r:.40}, not a line or a list of symbols")
            block[index] = list(item)
    lists = {index: item for index, item in enumerate(block, start) if not isinstance(item, str)}
    with suppress(TypeError):  # an unhashable symbol, which the search below finds
        if not any(_symbol_problem(symbol, unit) for symbol in set(chain.from_iterable(lists.values()))):
            return [item if isinstance(item, str) else SEPARATORS[unit].join(item) for item in block]
    symbols = ((index, symbol) for index, item in lists.items() for symbol in item)
    index, symbol = next((index, symbol) for index, symbol in symbols if _symbol_problem(symbol, unit))
    raise BornlmError(f"sequences[{index}]: the symbol {symbol!r:.40} {_symbol_problem(symbol, unit)}")


def _symbol_problem(symbol: object, unit: Unit) -> str | None:
    if not isinstance(symbol, str):
        return "is not a str; convert symbols with str()"
    if unit == "token":
        return None if TOKEN.fullmatch(symbol) else 'is empty or holds white space, which only `unit="char"` allows'
    if symbol == "\n":
        return "is a line break; a sequence is one line of text"
    if len(split_symbols(normalize("NFC", symbol), unit)) != 1 and symbol not in (UNKNOWN, "<s>", "</s>"):
        return f'is not one {"code point" if unit == "char" else unit}, as `unit="{unit}"` needs'
    return None


def _checked_weights(weights: Iterable[float]) -> list[float]:
    try:
        values = np.fromiter(weights, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise BornlmError("weights must be numbers, one for each sequence") from None
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise BornlmError(f"weights[{bad[0]}] is {values[bad[0]]}; a weight is finite and not negative")
    if len(values) and not values.any():
        raise BornlmError("every weight is zero")
    return values.tolist()


def _checked_groups(groups: Iterable[Hashable]) -> list[Hashable]:
    try:
        keys = list(groups)
        set(keys)
    except TypeError:
        raise BornlmError("groups must be keys such as strings or numbers, one for each sequence") from None
    return keys
