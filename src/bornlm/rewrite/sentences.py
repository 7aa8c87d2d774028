"""Sentences as words, and as rows of ids."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.text import END, TOKEN, UNKNOWN, Vocabulary
from bornlm.text.markers import check_no_markers, drop_markers

Sentence = str | Sequence[str]
Words = tuple[str, ...]
Pair = tuple[Sentence, Sentence]


class EncodedPairs(NamedTuple):
    """Pairs as ids, each row padded with END. Every target has at least one END."""

    sources: Array
    targets: Array

    def take(self, rows: Array | slice) -> "EncodedPairs":
        return EncodedPairs(self.sources[rows], self.targets[rows])

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.targets)) + len(self.targets)


def words_of(sentence: Sentence) -> Words:
    """The words of a line, or of a list of words, in NFC and without <s> and </s> at the edges."""
    try:
        line = sentence if isinstance(sentence, str) else " ".join(sentence)
    except TypeError:
        raise BornlmError(f"a sentence is a str or a list of str, not {sentence!r:.40}") from None
    line = line if line.isascii() else normalize("NFC", line.replace("\ufeff", ""))
    return tuple(TOKEN.findall(drop_markers(line)))


def word_pairs(pairs: Iterable[Pair]) -> list[tuple[Words, Words]]:
    if isinstance(pairs, str):
        raise BornlmError("give a list of (source, target) pairs; read_pairs reads them from a file")
    found = []
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, str) or len(pair) != 2:
            raise BornlmError(f"pair {number} is not a (source, target) pair: {pair!r:.40}")
        source, target = map(words_of, pair)
        if not source or not target:
            raise BornlmError(f"pair {number} has an empty {'target' if source else 'source'}")
        check_no_markers(" ".join(source + target), f"pair {number}")
        found.append((source, target))
    if not found:
        raise BornlmError("there are no pairs")
    return found


def vocabulary_of(sentences: Iterable[Words]) -> Vocabulary:
    words = set(chain.from_iterable(sentences))
    return Vocabulary(tuple(sorted(words - {UNKNOWN})), "token", UNKNOWN in words)


def known_words(vocabulary: Vocabulary) -> dict[str, int]:
    """The id, from 1, of each word that training saw."""
    names = vocabulary.names[1:] if vocabulary.saw_unknown else vocabulary.symbols
    return {word: index for index, word in enumerate(names, 1)}


def padded(sentences: Sequence[Words], ids: dict[str, int], width: int) -> Array:
    rows = np.full((len(sentences), width), END, np.int32)
    lengths = np.fromiter(map(len, sentences), int, len(sentences))
    rows[np.arange(width) < lengths[:, None]] = list(map(ids.__getitem__, chain.from_iterable(sentences)))
    return rows
