"""The probability of a word that no lexicon lists.

    P(word | history) = UNKNOWN_SHARE * P(spelling) * P(<unk> | history) / P(<unk>)

Toolkits give <unk> anything from one word's probability to none at all, so only its ratio to the unigram is taken from
the model. The spelling's probability is that of a small n-gram of the letters of the lexicon's words.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.speech.decoding.alphabet import BREAK, NO_SYMBOL

UNKNOWN_SHARE = 0.005  # less than their share of running text, since a misheard word looks like a new one too
_LARGEST_TABLE = 1 << 18
_LONGEST_NGRAM = 3
_PRIOR_COUNT = 10.0  # the weight of the shorter n-gram in each context


class UnknownWords(NamedTuple):
    allowed: bool
    symbol: int  # that the model steps on
    logprob: float  # added to the model's own, for that symbol
    unigram: float  # the sum of those two when the history is not known
    spelling: Array  # (contexts, letters). Letter l takes context c to (c * letters + l) % contexts; words start in 0


def free_words(letters: int, allowed: bool) -> UnknownWords:
    """For a model that does not score whole words."""
    return UnknownWords(allowed, NO_SYMBOL, 0.0, 0.0, np.zeros((1, letters), np.float32))


def spelled_words(words: Array, starts: Array, letters: int, symbol: int, unigram: float) -> UnknownWords:
    """By the formula above, from the letters of the known words and the model's log P(<unk>)."""
    share = float(np.log(UNKNOWN_SHARE))
    return UnknownWords(True, symbol, share - unigram, share, _spelling_model(words, starts, letters))


def offset_words(words: UnknownWords, offset: float, unigram: float) -> UnknownWords:
    """Not by the formula above: any unknown word has the model's own log P(<unk> | history), plus `offset`."""
    if words.symbol == NO_SYMBOL:
        return words
    return UnknownWords(True, words.symbol, offset, float(unigram) + offset, np.zeros_like(words.spelling[:1]))


def _spelling_model(words: Array, starts: Array, letters: int) -> Array:
    text = np.insert(words.astype(np.int64), starts[1:], BREAK)
    depths = np.arange(len(text)) - np.repeat(starts[:-1] + np.arange(len(starts) - 1), np.diff(starts) + 1)
    ngrams, table = np.zeros(len(text), np.int64), np.full((1, letters), 1 / letters)
    for back in range(_LONGEST_NGRAM):
        if back and letters ** (back + 1) > _LARGEST_TABLE:
            break
        ngrams += np.where(depths >= back, np.roll(text, back), BREAK) * letters**back
        counts = np.bincount(ngrams, minlength=letters ** (back + 1)).reshape(-1, letters)
        shorter = np.tile(table, (len(counts) // len(table), 1))
        table = (counts + _PRIOR_COUNT * shorter) / (counts.sum(1, keepdims=True) + _PRIOR_COUNT)
    return np.log(table).astype(np.float32)
