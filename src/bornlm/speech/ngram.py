"""An n-gram model, as a distribution over a bornlm model's symbols."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, pairwise, repeat
from operator import itemgetter
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, BornlmWarning, quote
from bornlm.extras import require
from bornlm.speech.arpa import open_kenlm
from bornlm.text import UNKNOWN, Corpus, Source, Vocabulary

# How an n-gram over characters usually spells the space.
SPACES = ("▁", "|", "<space>", "<sp>", "_")
LN10 = math.log(10)
ROUNDING = 1e-6  # what single precision leaves of a sum of probabilities
EXCESS = 0.01  # a file may sum to this much over one


@dataclass(frozen=True, eq=False)
class Ngram:
    """The vocabulary's symbols that the n-gram lacks share its <unk> equally with the unknown symbol.

    If the n-gram has words that the vocabulary lacks, the unknown symbol takes all the probability that the other
    symbols leave. Either way each context sums to one. A history is a `kenlm.State`, never changed once it is made.
    """

    kenlm: Any
    words: tuple[str, ...]  # the n-gram's word for each id
    has_other_words: bool = False

    @cached_property
    def _log_shares(self) -> Array:
        lacking = np.array(self.words, object) == UNKNOWN
        return -np.log(lacking.sum()) * lacking

    def start(self) -> Any:
        history = _new_history()
        self.kenlm.BeginSentenceWrite(history)
        return history

    def step(self, history: Any, symbol: int) -> tuple[Any, float]:
        after = _new_history()
        logprob = LN10 * self.kenlm.BaseScore(history, self.words[symbol], after) + self._log_shares[symbol]
        if self.has_other_words and symbol == len(self.words) - 1:
            logprob = self.logprobs(history)[-1]
        return after, float(logprob)

    def logprobs(self, history: Any) -> Array:
        """The log-probability of each next symbol."""
        scores = map(self.kenlm.BaseScore, repeat(history), self.words, repeat(_new_history()))
        logprobs = LN10 * np.fromiter(scores, float, len(self.words)) + self._log_shares
        if self.has_other_words and (left := 1 - np.exp(logprobs[:-1]).sum()) > 0:
            logprobs[-1] = max(logprobs[-1], math.log(left))
        return logprobs

    def token_logprobs(self, corpus: Corpus) -> Array:
        """The log-probability of each entry of `corpus.symbols`."""
        words = np.array(self.words, object)[corpus.symbols].tolist()
        lines = (" ".join(words[start : stop - 1]) for start, stop in pairwise(corpus.offsets.tolist()))
        scores = map(itemgetter(0), chain.from_iterable(map(self.kenlm.full_scores, lines)))
        logprobs = LN10 * np.fromiter(scores, float, len(words)) + self._log_shares[corpus.symbols]
        if self.has_other_words:
            unknown_after = cache(lambda history: self.logprobs(history)[-1])
            places = np.flatnonzero(corpus.symbols == corpus.vocabulary.unknown)
            starts = corpus.offsets[np.searchsorted(corpus.offsets, places, "right") - 1]
            for start, place in zip(starts.tolist(), places.tolist(), strict=True):
                logprobs[place] = unknown_after(self._history(words[max(start, place - self.kenlm.order) : place]))
        return logprobs

    def _history(self, words: list[str]) -> Any:
        history = self.start()
        for word in words:
            before, history = history, _new_history()
            self.kenlm.BaseScore(before, word, history)
        return history


def load_ngram(path: Source, vocabulary: Vocabulary, space: str | None = None) -> Ngram:
    """Refuses an n-gram that is plainly over other symbols. `space` is its word for a character model's space."""
    kenlm = open_kenlm(path)
    spellings = {symbol: (symbol, normalize("NFD", symbol)) for symbol in vocabulary.symbols}
    if " " in spellings:
        spellings[" "] = (_space_word(kenlm, vocabulary, space, path),) * 2
    elif space is not None:
        raise BornlmError("`space` is for a model that has the space among its symbols, and this one does not")
    words = {symbol: next((word for word in both if word in kenlm), UNKNOWN) for symbol, both in spellings.items()}
    lacking = [symbol for symbol, word in words.items() if word == UNKNOWN]
    ngram = Ngram(kenlm, ("</s>", *words.values(), UNKNOWN))

    no_history = _new_history()
    kenlm.NullContextWrite(no_history)
    unigrams = np.exp(ngram.logprobs(no_history))
    if (total := max(unigrams.sum(), np.exp(ngram.logprobs(ngram.start())).sum())) > 1 + EXCESS:
        raise BornlmError(f"{path} is not a distribution: its probabilities sum to {total:.3f}")
    other, shared = 1 - unigrams.sum(), unigrams[1:][np.array(ngram.words[1:], object) != UNKNOWN].sum()
    examples = ", ".join(map(quote, lacking[:5]))
    if other >= shared or len(lacking) == len(words):
        cause = f"it lacks the model's {examples}" if lacking else "most of its words are unknown to the model"
        unit = "characters, with spaces between them" if vocabulary.unit == "char" else "tokens"
        raise BornlmError(f"{path} is over other symbols: {cause}; train the n-gram on the same {unit}")
    if lacking:
        message = f"{path} lacks {len(lacking):,} of the model's symbols, such as {examples}; they share its <unk>"
        warnings.warn(message, BornlmWarning, stacklevel=3)
    return replace(ngram, has_other_words=bool(other > ROUNDING))


def _space_word(kenlm: Any, vocabulary: Vocabulary, given: str | None, path: Source) -> str:
    if given in vocabulary.symbols:
        raise BornlmError(f"`space` {quote(given)} is also one of the model's symbols; spell the space otherwise")
    tried = SPACES if given is None else (given,)
    found = [word for word in tried if word in kenlm and word not in vocabulary.symbols]
    if len(found) == 1:
        return found[0]
    if found:
        raise BornlmError(f"{path}: the space could be {' or '.join(map(quote, found))}; choose with `space`")
    raise BornlmError(
        f"{path} has no word for the model's space (tried {', '.join(map(quote, tried))}); name it with "
        "`space`, or train the n-gram on characters with ▁ for the space"
    )


def _new_history() -> Any:
    return _history_type()()


@cache
def _history_type() -> Any:
    return require("kenlm", "kenlm").State
