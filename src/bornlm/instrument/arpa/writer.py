"""Writing an instrument with a memory of 1 as an ARPA file."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.errors import BornlmError
from bornlm.instrument.arpa.histories import ContextHistories, contexts_by_length, find_context_histories, with_parents
from bornlm.instrument.arpa.ngram import folded, has_unknown_in_longer_ngrams
from bornlm.instrument.arpa.source import ARPA_FILE, GZIP_FORMAT
from bornlm.instrument.arpa.spelling import UNKNOWN_COMMENTS, written_words
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.core import Instrument
from bornlm.replacing import PathLike, as_path, replace_file
from bornlm.text import END, Vocabulary

LOG_OF_ZERO = -99.0  # as ARPA files write it
DECIMALS = 7  # about all that the readers' single precision holds

_BLOCK_BYTES = 1 << 20
_NUMBER_BYTES = 16
_GZIP_LEVEL = 3  # gzip's default takes three times as long, for a file that is a tenth smaller
_TAB, _LINE_FEED, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


class _Listing(NamedTuple):
    """What is written."""

    automaton: ContextAutomaton  # whose weights are the probabilities
    histories: ContextHistories
    text: Array  # each symbol's word, and then <s>
    starts: Array  # of each word in `text`, and then its length


def write_arpa(path: PathLike, vocabulary: Vocabulary, instrument: Instrument, space: str | None) -> list[int]:
    """Returns the number of n-grams of each order. A name that ends in .gz is packed."""
    packed = as_path(path).suffix.lower() == ".gz"
    if instrument.memory != 1:
        raise BornlmError(
            f"an ARPA file has no room for this model's memory of {instrument.memory}; train with `memory=1`"
        )
    names, preamble = written_words(vocabulary, space)
    automaton = with_parents(folded(instrument), instrument.start_context)
    if (histories := find_context_histories(automaton, instrument.start_context)) is None:
        raise BornlmError("this model's contexts are not an n-gram's histories; train one with `memory=1`")
    if vocabulary.saw_unknown != has_unknown_in_longer_ngrams(automaton):
        preamble += UNKNOWN_COMMENTS[vocabulary.saw_unknown] + "\n"
    words = [name.encode() for name in (*names, "<s>")]
    ngram = _Listing(automaton, histories, np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)]))
    levels = contexts_by_length(histories)
    if len(levels) == 1:  # KenLM reads no file without a section of bigrams
        levels.append(levels[0][:0])
    counts = [int((automaton.rows[level + 1] - automaton.rows[level]).sum()) for level in levels]
    counts[0] += 1  # for <s>
    start_backoff = automaton.backoffs[instrument.start_context] if instrument.start_context else 1.0
    blocks = _blocks(ngram, levels, _header(preamble, counts), start_backoff)
    replace_file(path, _packed(blocks) if packed else blocks, ARPA_FILE)
    return counts


def _header(preamble: str, counts: list[int]) -> str:
    return f"{preamble}\\data\\\n" + "".join(f"ngram {order}={count}\n" for order, count in enumerate(counts, 1))


def _blocks(ngram: _Listing, levels: list[Array], header: str, start_backoff: float) -> Iterator[bytes]:
    yield header.encode()
    longest_line = len(levels) * (np.diff(ngram.starts).max() + 1) + 2 * _NUMBER_BYTES
    out, history = np.empty(_BLOCK_BYTES + longest_line, np.uint8), np.empty(longest_line, np.uint8)
    for order, contexts in enumerate(levels, 1):
        yield b"\n\\%d-grams:\n" % order
        if order == 1:
            log_backoff = np.log10(start_backoff) if start_backoff else LOG_OF_ZERO
            yield f"{LOG_OF_ZERO:g}\t<s>\t{log_backoff:.{DECIMALS}f}\n".encode()
        done = written = 0
        while done < len(contexts):
            done, written, size = _write_lines(ngram, contexts, done, written, out, history)
            yield out[:size].tobytes()
    yield b"\n\\end\\\n"


def _packed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(_GZIP_LEVEL, wbits=GZIP_FORMAT)
    yield from map(packer.compress, blocks)
    yield packer.flush()


@kernel
def _write_lines(
    ngram: _Listing, contexts: Array, done: int, written: int, out: Array, history: Array
) -> tuple[int, int, int]:
    """Goes on after `done` contexts and `written` entries of the next. Returns those two numbers, and the bytes."""
    automaton, size = ngram.automaton, 0
    for n in range(done, len(contexts)):
        first, stop = automaton.rows[contexts[n]], automaton.rows[contexts[n] + 1]
        history_start = _spell_history(ngram, contexts[n], history)
        for entry in range(first + written, stop):
            if size >= _BLOCK_BYTES:
                return n, entry - first, size
            # Rounding can leave a probability just above 1, which KenLM would refuse.
            size = _write_logarithm(out, size, min(automaton.weights[entry], 1.0))
            out[size], symbol = _TAB, automaton.symbols[entry]
            size = _copy(out, size + 1, history, history_start, len(history))
            size = _copy(out, size, ngram.text, ngram.starts[symbol], ngram.starts[symbol + 1])
            if ngram.histories.creates[entry]:
                out[size] = _TAB
                size = _write_logarithm(out, size + 1, automaton.backoffs[automaton.targets[entry]])
            out[size], size = _LINE_FEED, size + 1
        written = 0
    return len(contexts), 0, size


@helper
def _spell_history(ngram: _Listing, context: int, out: Array) -> int:
    """Fill the end of `out` with the context's words, each followed by a space. Returns where they start."""
    position = len(out)
    while context > 0:
        symbol = ngram.histories.last_symbols[context]
        word = len(ngram.starts) - 2 if symbol == END else symbol
        position -= ngram.starts[word + 1] - ngram.starts[word] + 1
        out[_copy(out, position, ngram.text, ngram.starts[word], ngram.starts[word + 1])] = _SPACE
        context = ngram.histories.prefixes[context]
    return position


@helper
def _copy(out: Array, position: int, text: Array, start: int, stop: int) -> int:
    for offset in range(stop - start):
        out[position + offset] = text[start + offset]
    return position + stop - start


@helper
def _write_logarithm(out: Array, position: int, value: float) -> int:
    """To base 10, with no trailing zeros. Returns the position after it."""
    units = round((np.log10(value) if value > 0 else LOG_OF_ZERO) * 10**DECIMALS)
    if units < 0:
        out[position], position, units = _MINUS, position + 1, -units
    point = position + 1 + (units >= 10 ** (DECIMALS + 1)) + (units >= 10 ** (DECIMALS + 2))
    out[point] = _POINT
    for place in range(point + DECIMALS, position - 1, -1):
        if place != point:
            out[place], units = _ZERO + units % 10, units // 10
    stop = point + DECIMALS + 1
    while out[stop - 1] == _ZERO:
        stop -= 1
    return point if stop == point + 1 else stop
