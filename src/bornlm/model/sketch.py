"""What a trained model keeps of its corpus: how common each symbol is, and a way to recognise its words."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.text import Corpus

LONGEST_WORD = 100  # symbols
MOST_WORDS, MOST_SYMBOLS = 2_000_000, 2000  # beyond either, a corpus is no list of words

# With these, the filter takes one new word in 120 for an old one.
_BITS_A_WORD, _PROBES = 10, 7
_LEAST_BYTES = 2048  # so that a small list has next to no such mistakes
_POWERS = np.cumprod(np.full(LONGEST_WORD + 1, 0x9E3779B97F4A7C15, np.uint64))  # modulo 2^64
_BLOCK = 1 << 14  # sequences


@dataclass(frozen=True, eq=False)
class CorpusSketch:
    """The words are in a Bloom filter, which recognises each of them but does not list them."""

    frequencies: Array  # float32: each id's share of the tokens. One that never occurs has half the smallest count
    word_filter: Array  # uint8, with the lowest bit first; empty if the corpus is no list of words

    def __post_init__(self) -> None:
        if not (self.frequencies > 0).all() or not abs(self.frequencies.sum() - 1) < 1e-3:
            raise BornlmError("the symbols' frequencies must be positive, and sum to 1")

    @classmethod
    def of(cls, corpus: Corpus, dev: Corpus | None) -> "CorpusSketch":
        """The words of a dev set are real too, so the filter has them."""
        parts = [corpus] if dev is None else [corpus, dev]
        is_list = sum(map(len, parts)) <= MOST_WORDS and len(corpus.vocabulary.symbols) <= MOST_SYMBOLS
        return cls(_frequencies(corpus), _word_filter(parts) if is_list else np.zeros(0, np.uint8))

    def may_hold(self, words: Array) -> Array:
        """For each row of symbol ids, whether it may be a word of the corpus. A false result is certain."""
        if not len(self.word_filter):
            return np.zeros(len(words), np.bool_)
        hashes = words.astype(np.uint64) @ _POWERS[: words.shape[1]]
        places = _places(hashes, 8 * len(self.word_filter))
        return ((self.word_filter[places >> 3] >> (places & 7)) & 1).all(axis=1)


def _frequencies(corpus: Corpus) -> Array:
    counts, weights = np.zeros(len(corpus.vocabulary)), corpus.weights / corpus.weights.max()
    for start in range(0, len(corpus.symbols), 1 << 20):
        symbols = corpus.symbols[start : start + (1 << 20)]
        first, last = corpus.offsets.searchsorted([start, start + len(symbols) - 1], "right")
        lengths = np.diff(corpus.offsets[first - 1 : last + 1].clip(start, start + len(symbols)))
        counts += np.bincount(symbols, np.repeat(weights[first - 1 : last], lengths), len(counts))
    counts[counts == 0] = counts[counts > 0].min() / 2
    return (counts / counts.sum()).clip(1e-30).astype(np.float32)


def _word_filter(parts: list[Corpus]) -> Array:
    blocks = (
        _hashes(part.symbols, part.offsets[at : at + _BLOCK + 1])
        for part in parts
        for at in range(0, len(part), _BLOCK)
    )
    hashes = np.unique(np.concatenate(list(blocks)))
    bits = np.zeros(8 * max(_LEAST_BYTES, len(hashes) * _BITS_A_WORD // 8), np.bool_)
    for start in range(0, len(hashes), _BLOCK):
        bits[_places(hashes[start : start + _BLOCK], len(bits))] = True
    return np.packbits(bits, bitorder="little")


def _hashes(symbols: Array, offsets: Array) -> Array:
    """sum_t symbols[t] * B^(t + 1), for each sequence that is short enough to be a word. Its end adds nothing."""
    lengths = np.diff(offsets)
    starts, lengths = offsets[:-1][lengths <= LONGEST_WORD + 1], lengths[lengths <= LONGEST_WORD + 1]
    firsts = np.cumsum(lengths) - lengths
    positions = np.arange(lengths.sum()) - np.repeat(firsts, lengths)
    terms = symbols[positions + np.repeat(starts, lengths)].astype(np.uint64) * _POWERS[positions]
    return np.add.reduceat(terms, firsts)


def _places(hashes: Array, bits: int) -> Array:
    return ((hashes[:, None] * _POWERS[:_PROBES] >> np.uint64(32)) % np.uint64(bits)).astype(np.int64)
