"""Interpolating two models token by token, over the union of their symbols."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.instrument.step import InstrumentArrays
from bornlm.model.evaluation import Evaluation, sequence_totals
from bornlm.model.kenlm_binary import KenlmBinary
from bornlm.model.language_model import LanguageModel, Sequences, encode
from bornlm.text import Corpus, Vocabulary


class SideArrays(NamedTuple):
    """A `MixtureSide` as kernels read it."""

    model: InstrumentArrays
    symbols: Array
    factors: Array


class MixtureArrays(NamedTuple):
    """A `Mixture` as kernels read it. Each side keeps its own states.

    P(w) = weight * first.factors[w] * P_first(first.symbols[w]) + (1 - weight) * the same for the second.
    """

    first: SideArrays
    second: SideArrays
    weight: float


@dataclass(frozen=True, eq=False)
class MixtureSide:
    """One of a mixture's models, as a distribution over the mixture's symbols.

    It reads those that it lacks as its <unk>, whose probability they and the mixture's <unk> share equally.
    """

    model: LanguageModel | KenlmBinary
    symbols: Array  # int32: the model's own id for each of the mixture's
    factors: Array  # float64: each symbol's share of the probability of that id

    @classmethod
    def of(cls, model: LanguageModel | KenlmBinary, union: Vocabulary) -> "MixtureSide":
        own = model.vocabulary
        ids = {name: index for index, name in enumerate(own.names)}
        symbols = np.array([ids.get(name, own.unknown) for name in union.names], np.int32)
        lacking = symbols == own.unknown
        return cls(model, symbols, np.where(lacking, 1 / lacking.sum(), 1.0))

    @property
    def arrays(self) -> SideArrays:
        if isinstance(self.model, KenlmBinary):
            raise BornlmError("a KenLM binary can only score and rescore; mix with the ARPA file that it came from")
        return SideArrays(self.model.instrument.arrays, self.symbols, self.factors)

    def token_logprobs(self, corpus: Corpus, device: str = "cpu") -> Array:
        """For a corpus in the mixture's vocabulary."""
        own = replace(corpus, vocabulary=self.model.vocabulary, symbols=self.symbols[corpus.symbols])
        logprobs = self.model.token_logprobs(own, device)
        return logprobs if self.factors[-1] == 1 else logprobs + np.log(self.factors[corpus.symbols])


@dataclass(frozen=True, eq=False)
class Mixture:
    """P(w | history) = weight * P_first(w | history) + (1 - weight) * P_second(w | history). `mix` makes one."""

    vocabulary: Vocabulary  # the first model's symbols, and then those that only the second has
    first: MixtureSide
    second: MixtureSide
    weight: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", checked_weight(self.weight))

    @classmethod
    def of(cls, first: LanguageModel, second: LanguageModel | KenlmBinary, weight: float) -> "Mixture":
        """For two models of the same unit."""
        union, known = first.vocabulary, set(first.vocabulary.symbols)
        if added := tuple(symbol for symbol in second.vocabulary.symbols if symbol not in known):
            union = replace(union, symbols=union.symbols + added)
        return cls(union, MixtureSide.of(first, union), MixtureSide.of(second, union), weight)

    @cached_property
    def arrays(self) -> MixtureArrays:
        """What kernels read. Raises if a side is a KenLM binary."""
        return MixtureArrays(self.first.arrays, self.second.arrays, self.weight)

    def __reduce__(self) -> tuple[type, tuple[Vocabulary, MixtureSide, MixtureSide, float]]:
        return Mixture, (self.vocabulary, self.first, self.second, self.weight)

    def with_weight(self, weight: float) -> "Mixture":
        """The same two models, with another weight for the first."""
        return replace(self, weight=weight)

    def fitted(self, dev: Sequences) -> "Mixture":
        """The same two models, with the weight that makes `dev` most probable."""
        corpus = self._encode(dev, keep_empty=False)
        if not len(corpus):
            raise BornlmError("there are no dev sequences to fit the mixture's weight on")
        counts = np.repeat(corpus.weights, np.diff(corpus.offsets))
        return self.with_weight(best_weight(*self._parts(corpus), counts))

    def token_logprobs(self, corpus: Corpus, device: str = "cpu") -> Array:
        """The log-probability of each entry of `corpus.symbols`."""
        return self.interpolate(*self._parts(self._encode(corpus, keep_empty=True), device))

    def logprob(self, sequences: Sequences) -> Array:
        """The log-probability of each sequence. A blank line is the empty sequence."""
        corpus = self._encode(sequences, keep_empty=True)
        return sequence_totals(corpus, self.token_logprobs(corpus))

    def evaluate_parts(
        self, sequences: Sequences, *, keep_empty: bool = False, device: str = "cpu"
    ) -> dict[str, Evaluation]:
        """The evaluations of the "mixture", of the first side as "model", and of the second as "ngram"."""
        corpus = self._encode(sequences, keep_empty)
        first, second = self._parts(corpus, device)
        parts = {"mixture": self.interpolate(first, second), "model": first, "ngram": second}
        return {name: Evaluation.of(corpus, logprobs) for name, logprobs in parts.items()}

    def perplexity(self, sequences: Sequences, *, keep_empty: bool = False) -> float:
        corpus = self._encode(sequences, keep_empty)
        return Evaluation.of(corpus, self.token_logprobs(corpus)).perplexity

    def _parts(self, corpus: Corpus, device: str = "cpu") -> tuple[Array, Array]:
        return self.first.token_logprobs(corpus, device), self.second.token_logprobs(corpus)

    def interpolate(self, first: Array, second: Array) -> Array:
        """The mixture's log-probabilities, from those of its two sides."""
        if self.weight in (0, 1):
            return first if self.weight else second
        return np.logaddexp(first + math.log(self.weight), second + math.log1p(-self.weight))

    def _encode(self, sequences: Sequences, keep_empty: bool) -> Corpus:
        """A corpus may also have been read with the first model's vocabulary."""
        own = self.first.model.vocabulary
        if isinstance(sequences, Corpus) and sequences.vocabulary == own != self.vocabulary:
            symbols = np.where(sequences.symbols == own.unknown, self.vocabulary.unknown, sequences.symbols)
            return replace(sequences, vocabulary=self.vocabulary, symbols=symbols)
        return encode(sequences, self.vocabulary, keep_empty)


def checked_weight(weight: object) -> float:
    if not isinstance(weight, Real) or not 0 <= float(weight) <= 1:
        raise BornlmError(f"the model's weight in a mixture must be from 0 to 1, not {weight!r:.40}")
    return float(weight)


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
