"""From Python lists to a Corpus, by the same rules as from a file."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, compress
from typing import Any
from unicodedata import normalize

import numpy as np

from bornlm.errors import BornlmError, quote
from bornlm.text.corpus import Corpus
from bornlm.text.encoding import CorpusBuilder
from bornlm.text.lines import TOKEN, WHITESPACE, split_lines
from bornlm.text.mistakes import check_lines, check_tokens
from bornlm.text.unknown import check_known
from bornlm.text.vocabulary import SEPARATORS, UNKNOWN, Unit, Vocabulary, choose_unit

_BLOCK = 4096
_NOT_TEXT = re.compile("[\n\0\ud800-\udfff]")
_WHERE = "the sequences"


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
    if isinstance(sequences, str | bytes | os.PathLike) or not isinstance(sequences, Iterable):
        kind = type(sequences).__name__
        raise BornlmError(
            f"expected a list of lines or of lists of symbols, not one {kind}; for one line, write [line]"
        )
    chosen = choose_unit(unit, vocabulary)
    items = list(sequences)
    all_weights = None if weights is None else _checked_weights(weights, len(items))
    all_groups = None if groups is None else _checked_groups(groups, len(items))
    builder = CorpusBuilder(chosen, vocabulary)
    for start in range(0, len(items), _BLOCK):
        block = items[start : start + _BLOCK]
        lines = _as_lines(block, chosen, start)
        if start == 0 and vocabulary is None:
            given = [line for line, item in zip(lines, block, strict=True) if isinstance(item, str)]
            check_lines(given, chosen, _WHERE)
            if unit is None:
                check_tokens(given, _WHERE)
        rows: Sequence[int] = range(start, start + len(block))
        if not keep_empty:
            kept = [
                line.strip(WHITESPACE) or not isinstance(item, str) for line, item in zip(lines, block, strict=True)
            ]
            rows, lines = list(compress(rows, kept)), list(compress(lines, kept))
        _add(builder, lines, rows, all_weights, all_groups)
    corpus = builder.finish()
    check_known(corpus, _WHERE)
    return corpus


def _add(
    builder: CorpusBuilder,
    lines: list[str],
    rows: Sequence[int],
    weights: list[float] | None,
    groups: list[Hashable] | None,
) -> None:
    builder.add(
        lines,
        lambda row: f"sequences[{rows[row]}]",
        None if weights is None else map(weights.__getitem__, rows),
        None if groups is None else map(groups.__getitem__, rows),
    )


def _as_lines(block: list[Any], unit: Unit, start: int) -> list[str]:
    try:
        text = "\n".join(block) + "\n"
    except TypeError:
        block = _join_symbols(block, unit, start)
        text = "\n".join(block) + "\n"
    if text.count("\n") != len(block) or "\0" in text or not _encodes(text):
        # Lines from an open file still have their ends.
        block = [line.removesuffix("\n") for line in block]
        for index, line in enumerate(block, start):
            if match := _NOT_TEXT.search(line):
                raise BornlmError(f"sequences[{index}] holds {quote(match[0])}; a sequence is one line of text")
        text = "\n".join(block) + "\n"
    return split_lines(text)


def _encodes(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _join_symbols(block: list[Any], unit: Unit, start: int) -> list[str]:
    """Lists of symbols as lines. Each distinct symbol is checked to come back from a line as itself."""
    for index, item in enumerate(block):
        if not isinstance(item, str | list | tuple):
            if not isinstance(item, Iterable) or isinstance(item, bytes | set | dict):
                raise BornlmError(f"sequences[{start + index}] is {item!r:.40}, not a line or a list of symbols")
            block[index] = list(item)
    lists = {index: item for index, item in enumerate(block, start) if not isinstance(item, str)}
    try:
        suspect = any(_symbol_problem(symbol, unit) for symbol in set(chain.from_iterable(lists.values())))
    except TypeError:
        suspect = True
    if suspect:
        for index, symbols in lists.items():
            for symbol in symbols:
                if problem := _symbol_problem(symbol, unit):
                    raise BornlmError(f"sequences[{index}]: the symbol {symbol!r:.40} {problem}")
    join = SEPARATORS[unit].join
    return [item if isinstance(item, str) else join(item) for item in block]


def _symbol_problem(symbol: object, unit: Unit) -> str | None:
    if not isinstance(symbol, str):
        return "is not a str; convert symbols with str()"
    if unit == "token":
        return None if TOKEN.fullmatch(symbol) else 'is empty or holds white space, which only unit="char" allows'
    if symbol == "\n":
        return "is a line break; a sequence is one line of text"
    if len(normalize("NFC", symbol)) != 1 and symbol not in (UNKNOWN, "<s>", "</s>"):
        return 'is not one code point, as unit="char" needs'
    return None


def _checked_weights(weights: Iterable[float], sequences: int) -> list[float]:
    try:
        values = np.fromiter(weights, np.float64)
    except (TypeError, ValueError):
        raise BornlmError("weights must be numbers, one for each sequence") from None
    if len(values) != sequences:
        raise BornlmError(f"{len(values)} weights for {sequences} sequences")
    bad = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if len(bad):
        raise BornlmError(f"weights[{bad[0]}] is {values[bad[0]]}; a weight is finite and not negative")
    if sequences and not values.any():
        raise BornlmError("every weight is zero")
    return values.tolist()


def _checked_groups(groups: Iterable[Hashable], sequences: int) -> list[Hashable]:
    try:
        keys = list(groups)
        set(keys)
    except TypeError:
        raise BornlmError("groups must be keys such as strings or numbers, one for each sequence") from None
    if len(keys) != sequences:
        raise BornlmError(f"{len(keys)} groups for {sequences} sequences")
    return keys
