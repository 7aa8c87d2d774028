"""Narrowing a corpus to its frequent symbols, or to a fixed list."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bornlm.errors import BornlmError, Source, check_type, error_at, quote, source_name, whole_number
from bornlm.text.corpus import Corpus
from bornlm.text.from_lists import make_corpus
from bornlm.text.readers.lines import read_lines
from bornlm.text.readers.numbers import NUMBER
from bornlm.text.vocabulary import TOKEN, Unit, Vocabulary, checked_unit, split_symbols

_MARKER = re.compile(r"</?s>|<unk>|<eps>|#\d+")  # the last two are Kaldi's
_SPECIAL = re.compile(r"<.+>|\[.+\]")  # such as <blk> or [PAD], which no character model has
_SPACE = re.compile(r"( |<space>)(\s+\d+)?\s*")


def restrict(corpus: Corpus, min_count: int = 1, symbols: Iterable[str] | None = None) -> Corpus:
    """Symbols that occur under `min_count` times become <unk>; or those that are not among `symbols` do."""
    check_type("`corpus`", corpus, Corpus, "a Corpus")
    if whole_number("min_count", min_count, 1) == 1 and symbols is None:
        return corpus
    old = corpus.vocabulary
    weights = np.maximum(corpus.weights, corpus.weights > 0)  # a relative frequency still means one occurrence
    counts = np.bincount(corpus.symbols, np.repeat(weights, np.diff(corpus.offsets)), len(old))
    if symbols is None:
        kept = tuple(symbol for symbol, count in zip(old.symbols, counts[1:], strict=False) if count >= min_count)
    elif min_count > 1:
        raise BornlmError("give `min_count` or `vocabulary`, not both")
    elif isinstance(symbols, str) or not np.iterable(symbols):
        raise BornlmError(f"the vocabulary is a list of symbols, not one {type(symbols).__name__}")
    else:
        kept = make_corpus([[symbol] for symbol in symbols], unit=old.unit).vocabulary.symbols
    ids = {symbol: i for i, symbol in enumerate(kept, 1)}
    new_ids = np.array([0, *(ids.get(symbol, len(kept) + 1) for symbol in old.names[1:])], np.int32)
    lost = counts[1:-1][new_ids[1:-1] > len(kept)].sum()
    if 2 * lost > counts[1:].sum():
        cause = f"`min_count={min_count}`" if symbols is None else "`vocabulary`"
        raise BornlmError(f"{cause} would turn {lost / counts[1:].sum():.0%} of the corpus into <unk>")
    vocabulary = Vocabulary(kept, old.unit, old.saw_unknown or bool(lost))
    return replace(corpus, vocabulary=vocabulary, symbols=new_ids[corpus.symbols])


def read_symbols(source: Source, unit: Unit) -> list[str]:
    """One symbol a line, with or without a number after it, as in a frequency list or Kaldi's symbol tables."""
    symbols, chars = [], checked_unit(unit) != "token"
    for number, line in enumerate(read_lines(source), 1):
        symbol, *rest = [" "] if chars and _SPACE.fullmatch(line) else TOKEN.findall(line) or [""]
        if not symbol or _MARKER.fullmatch(symbol) or (chars and _SPECIAL.fullmatch(symbol)):
            continue
        if len(rest) > 1 or not all(map(NUMBER.fullmatch, rest)) or len(split_symbols(symbol, unit)) > 1:
            raise error_at(source, number, f"expected one {unit} and at most a number, not {quote(line)}")
        symbols.append(symbol)
    if not symbols:
        raise BornlmError(f"{source_name(source)} holds no symbols")
    return symbols
