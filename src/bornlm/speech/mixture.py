"""Interpolating a model with an n-gram, token by token."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, check_type, finite_number, source_name
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.model.evaluation import Evaluation, sequence_totals
from bornlm.speech.ngram import Ngram, load_ngram
from bornlm.text import Corpus, Source, Vocabulary


@dataclass(frozen=True, eq=False)
class Mixture:
    """P(w | history) = weight * P_model(w | history) + (1 - weight) * P_ngram(w | history)."""

    model: LanguageModel
    ngram: Ngram
    weight: float

    def __post_init__(self) -> None:
        check_type("`model`", self.model, LanguageModel, "a language model")
        check_type("`ngram`", self.ngram, Ngram, "an n-gram that `mix` has read")
        if not 0 <= finite_number("`weight`", self.weight) <= 1:
            raise BornlmError(f"the model's weight in a mixture must be from 0 to 1, not {self.weight}")

    @property
    def vocabulary(self) -> Vocabulary:
        return self.model.vocabulary

    def interpolate(self, model_logprobs: Any, ngram_logprobs: Any) -> Any:
        if self.weight in (0, 1):
            return model_logprobs if self.weight else ngram_logprobs
        return np.logaddexp(model_logprobs + math.log(self.weight), ngram_logprobs + math.log1p(-self.weight))

    def token_logprobs(self, corpus: Corpus, device: str = "cpu") -> Array:
        """The log-probability of each entry of `corpus.symbols`."""
        return self.interpolate(self.model.token_logprobs(corpus, device), self.ngram.token_logprobs(corpus))

    def logprob(self, sequences: Sequences) -> Array:
        """The log-probability of each sequence. A blank line is the empty sequence."""
        corpus = encode(sequences, self.vocabulary, keep_empty=True)
        return sequence_totals(corpus, self.token_logprobs(corpus))

    def evaluate_parts(
        self, sequences: Sequences, *, keep_empty: bool = False, device: str = "cpu"
    ) -> dict[str, Evaluation]:
        """The evaluations of the "mixture", the "model" and the "ngram"."""
        corpus = encode(sequences, self.vocabulary, keep_empty)
        model, ngram = self.model.token_logprobs(corpus, device), self.ngram.token_logprobs(corpus)
        parts = {"mixture": self.interpolate(model, ngram), "model": model, "ngram": ngram}
        return {name: Evaluation.of(corpus, logprobs) for name, logprobs in parts.items()}

    def perplexity(self, sequences: Sequences, *, keep_empty: bool = False) -> float:
        return self.evaluate_parts(sequences, keep_empty=keep_empty)["mixture"].perplexity


def mix(
    model: LanguageModel,
    ngram: Source,
    *,
    weight: float | None = None,
    dev: Sequences | None = None,
    space: str | None = None,
) -> Mixture:
    """The model mixed with an ARPA or KenLM file. The model's `weight` is given, or is the best one for `dev`.

    `space` is the n-gram's word for a character model's space, if it is not one of the usual ones.
    """
    if (weight is None) == (dev is None):
        raise BornlmError("a mixture needs either a weight or dev sequences to fit one on")
    check_type("`model`", model, LanguageModel, "a language model")
    check_type("`space`", space, str | None, "a str")
    source_name(ngram)  # refuses what is no path
    loaded = load_ngram(ngram, model.vocabulary, space)
    if weight is None:
        corpus = encode(() if dev is None else dev, model.vocabulary, keep_empty=False)
        if not len(corpus):
            raise BornlmError("there are no dev sequences to fit the mixture's weight on")
        counts = np.repeat(corpus.weights, np.diff(corpus.offsets))
        weight = best_weight(model.token_logprobs(corpus), loaded.token_logprobs(corpus), counts)
    return Mixture(model, loaded, weight)


def best_weight(first: Array, second: Array, counts: Array) -> float:
    """The L that maximises sum counts * log(L p + (1 - L) q), from log p and log q, to four decimals.

    The sum is concave, so bisection on its slope finds it. It stays off 0 and 1, where a symbol that only the
    other part knows would be impossible.
    """
    possible = np.maximum(first, second) > -np.inf
    p, q, counts = np.exp(first[possible]), np.exp(second[possible]), counts[possible]
    low, high = 1e-4, 1 - 1e-4
    while high - low > 1e-5:
        middle = (low + high) / 2
        rising = (counts * (p - q) / (q + middle * (p - q))).sum() > 0
        low, high = (middle, high) if rising else (low, middle)
    return round((low + high) / 2, 4)
