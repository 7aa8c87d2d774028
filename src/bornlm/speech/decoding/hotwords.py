"""Words and phrases that earn a bonus, as an Aho-Corasick automaton over letters.

Each phrase has a break before and after it, so only whole words match. The search is promised part of the bonus at each
letter, which keeps the phrase in the beam, and loses that again if the text turns away.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper
from bornlm.errors import BornlmError, as_list
from bornlm.speech.decoding.alphabet import BREAK, NO_SYMBOL, Alphabet, Kind
from bornlm.speech.decoding.language import Language
from bornlm.speech.decoding.letter_trie import OUTSIDE, ROOT, Branches, LetterTrie, descend
from bornlm.speech.decoding.lexicon import HOTWORD_UNIGRAM, warn_of_unspelled, words_in

FULL_LENGTH = 6  # a shorter hotword gets less of the bonus, since it is more easily heard by mistake
# A common one gets less too, since the model favours it already. Its share falls from 1 at HOTWORD_UNIGRAM, in a line
# towards 0 at this unigram probability, and stops at the least share.
COMMON_UNIGRAM, LEAST_SHARE = 1e-4, 0.25
AFTER_BREAK = 1  # the state at the start of a word, when no phrase is under way


class HotwordArrays(NamedTuple):
    """Bonuses are in units of the hotword bonus. ROOT is the state inside a word that is in no phrase."""

    branches: Branches
    fallbacks: Array  # the state of the longest proper suffix that has one
    gains: Array  # of the phrases that end on entering each state
    promises: Array
    symbols: Array  # in a state after a whole word of a phrase, the word's symbol
    raises: Array  # and what its log-probability is above that symbol's, if the lexicon lacks it
    unigram: float  # the look-ahead of such a word


@dataclass(frozen=True, eq=False)
class Hotwords:
    words: dict[int, str]  # that which each state after a whole word has just read
    largest_step: float  # that one letter adds to the promise
    arrays: HotwordArrays


def checked_phrases(phrases: Iterable[str] | None, name: str = "`hotwords`") -> tuple[str, ...]:
    if isinstance(phrases, str):
        raise BornlmError(f"{name} must be a list of words or phrases, not one str")
    listed = [] if phrases is None else as_list(name, phrases, "a list of words or phrases")
    for wrong in (phrase for phrase in listed if not isinstance(phrase, str)):
        raise BornlmError(f"each of {name} must be a str, not {type(wrong).__name__}")
    return tuple(listed)


def make_hotwords(phrases: tuple[str, ...], alphabet: Alphabet, language: Language, graded: bool) -> Hotwords:
    """Unless the bonus is `graded`, each phrase earns all of it."""
    cased = (alphabet.in_model_case(" ".join(words_in(phrase, "each of `hotwords`"))) for phrase in phrases)
    # Where the text has no breaks at all, a phrase matches anywhere.
    texts = [" ", *(f" {text} " if alphabet.has_words else text for text in dict.fromkeys(cased) if text)]
    letters, starts, kept = alphabet.encode(texts)
    warn_of_unspelled([texts[index].strip() for index in sorted(set(range(len(texts))) - set(kept))], "`hotwords`")
    trie = LetterTrie.of(letters, starts)
    gains, promises = np.zeros(len(trie)), np.zeros(len(trie))
    words: dict[int, str] = {}
    for index, start, stop in zip(kept[1:].tolist(), starts[1:], starts[2:], strict=False):
        text, states = texts[index], trie.visits[start:stop]
        gain = gains[states[-1]] = _share(text.split(), alphabet, language) if graded else 1.0
        promises[states[:-1]] = np.maximum(promises[states[:-1]], gain * np.arange(len(text) - 1) / len(text))
        words |= dict(zip(states[letters[start:stop] == BREAK][1:].tolist(), text.split(), strict=False))
    fallbacks = _fallbacks(trie)
    for state, fallback in enumerate(fallbacks[1:], 1):
        gains[state] += gains[fallback]
        promises[state] = max(promises[state], promises[fallback])
    symbols, raises, unigram = np.full(len(trie), NO_SYMBOL, np.int32), np.zeros(len(trie)), 0.0
    if alphabet.kind in (Kind.WORDS, Kind.OTHER_PIECES):
        unigram, unknown = float(np.log(HOTWORD_UNIGRAM)), language.vocabulary.unknown
        symbols[list(words)] = list(map(alphabet.symbol_of, words.values()))
        raises[symbols == unknown] = unigram - language.unigrams[unknown]
    fallback_array = np.array(fallbacks, np.int32)
    arrays = HotwordArrays(trie.branches, fallback_array, gains, promises, symbols, raises, unigram)
    return Hotwords(words, float((promises + gains - promises[trie.parents])[1:].max()), arrays)


@helper
def follow(hotwords: HotwordArrays, state: int, letter: int) -> int:
    while True:
        after = descend(hotwords.branches, state, letter)
        if after != OUTSIDE:
            return after
        if state == ROOT:
            return ROOT
        state = hotwords.fallbacks[state]


def _share(words: list[str], alphabet: Alphabet, language: Language) -> float:
    share = sum(min(1, len(word) / FULL_LENGTH) for word in words)
    if alphabet.kind != Kind.WORDS:  # then there is no telling whether it is common
        return share / 2
    symbols = list(map(alphabet.symbol_of, words))
    if language.vocabulary.unknown in symbols:
        return share
    rarity = (language.unigrams[symbols].sum() - np.log(COMMON_UNIGRAM)) / np.log(HOTWORD_UNIGRAM / COMMON_UNIGRAM)
    return share * min(1, max(LEAST_SHARE, rarity))


def _fallbacks(trie: LetterTrie) -> list[int]:
    edges = list(zip(trie.parents.tolist(), trie.branches.letters.tolist(), strict=True))
    children, fallbacks = {edge: node for node, edge in enumerate(edges)}, [ROOT] * len(edges)
    for node, (parent, letter) in enumerate(edges):
        if parent > ROOT:
            state = fallbacks[parent]
            while state != ROOT and (state, letter) not in children:
                state = fallbacks[state]
            fallbacks[node] = children.get((state, letter), ROOT)
    return fallbacks
