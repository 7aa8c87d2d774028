"""Sentences as words, and as rows of ids. On a side of characters or segments, each of them counts as a word."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, as_list, quote
from bornlm.text import END, TOKEN, UNKNOWN, Vocabulary
from bornlm.text.markers import check_no_markers, drop_markers
from bornlm.text.vocabulary import SEPARATORS, Unit, split_symbols

Sentence = str | Sequence[str]
Words = tuple[str, ...]
Pair = tuple[Sentence, Sentence]

NOUNS = {"token": "word", "char": "character", "segment": "segment"}  # for messages
_ENOUGH_TO_JUDGE = 8  # distinct sentences


class EncodedPairs(NamedTuple):
    """Pairs as ids, each row padded with END. Every target has at least one END."""

    sources: Array
    targets: Array

    def take(self, rows: Array | slice) -> "EncodedPairs":
        return EncodedPairs(self.sources[rows], self.targets[rows])

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.targets)) + len(self.targets)


def words_of(sentence: Sentence, unit: Unit) -> Words:
    """The words of a line, or of a list of words, in NFC and without <s> and </s> at the edges."""
    try:
        line = sentence if isinstance(sentence, str) else text_of(sentence, unit)
    except TypeError:
        raise BornlmError(f"a sentence is a str or a list of str, not {sentence!r:.40}") from None
    line = line if line.isascii() else normalize("NFC", line.replace("\ufeff", ""))
    words = TOKEN.findall(drop_markers(line))
    return tuple(words if unit == "token" else split_symbols(" ".join(words), unit))


def text_of(words: Iterable[str], unit: Unit) -> str:
    return SEPARATORS[unit].join(words)


def word_pairs(pairs: Iterable[Pair], source_unit: Unit, target_unit: Unit) -> list[tuple[Words, Words]]:
    if isinstance(pairs, str):
        raise BornlmError("give a list of (source, target) pairs; read_pairs reads them from a file")
    found = []
    for number, pair in enumerate(as_list("the pairs", pairs, "a list of (source, target) pairs"), 1):
        if isinstance(pair, str | Mapping | set) or not isinstance(pair, Collection) or len(pair) != 2:
            raise BornlmError(f"pair {number} is not a (source, target) pair: {pair!r:.40}")
        source, target = map(words_of, pair, (source_unit, target_unit))
        if not source or not target:
            raise BornlmError(f"pair {number} has an empty {'target' if source else 'source'}")
        check_no_markers(f"{text_of(source, source_unit)} {text_of(target, target_unit)}", f"pair {number}")
        found.append((source, target))
    if not found:
        raise BornlmError("there are no pairs")
    return found


def check_segmented(sentences: Iterable[Words], side: str, distinct_sources: int) -> None:
    """Refuse a side on which nearly every pair has one word of its own, as in a list of spellings.

    A model could only learn such pairs by heart. One-word targets that many sources share are labels, and pass.
    """
    distinct = dict.fromkeys(sentences)
    whole = [words[0] for words in distinct if len(words) == 1]
    if len(whole) >= max(_ENOUGH_TO_JUDGE, 0.75 * len(distinct), distinct_sources / 2):
        example = next((word for word in whole if len(word) > 1), None)
        if example is not None:
            raise BornlmError(
                f"most {side}s are one word, such as {quote(example)}, so a model could only learn them by heart; "
                f'give `{side}_unit="char"` to read their characters, or `{side}_unit="token"` to keep them whole'
            )


def never_saw(symbols: Iterable[str], unit: Unit) -> str:
    unknown = list(dict.fromkeys(symbols))
    listing = ", ".join(map(quote, unknown[:5])) + ", ..." * (len(unknown) > 5)
    return f"training never saw the source {NOUNS[unit]}{'s' * (len(unknown) > 1)} {listing}"


def vocabulary_of(sentences: Iterable[Words], unit: Unit) -> Vocabulary:
    words = set(chain.from_iterable(sentences))
    return Vocabulary(tuple(sorted(words - {UNKNOWN})), unit, UNKNOWN in words)


def known_words(vocabulary: Vocabulary) -> dict[str, int]:
    """The id, from 1, of each word that training saw."""
    names = vocabulary.names[1:] if vocabulary.saw_unknown else vocabulary.symbols
    return {word: index for index, word in enumerate(names, 1)}


def padded(sentences: Sequence[Words], ids: dict[str, int], width: int) -> Array:
    rows = np.full((len(sentences), width), END, np.int32)
    lengths = np.fromiter(map(len, sentences), int, len(sentences))
    rows[np.arange(width) < lengths[:, None]] = list(map(ids.__getitem__, chain.from_iterable(sentences)))
    return rows
