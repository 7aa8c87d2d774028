"""Pooling token log-probabilities into perplexities."""

from dataclasses import astuple, dataclass

import numpy as np

from bornlm.errors import BornlmError
from bornlm.text import Corpus


@dataclass(frozen=True)
class Evaluation:
    """Totals over sequences, each counted by its weight. As in KenLM, the end symbol is a token."""

    logprob: float = 0.0
    tokens: float = 0
    sequences: float = 0
    oov: float = 0
    known_logprob: float = 0.0  # of the tokens that are not <unk>

    @classmethod
    def of(cls, corpus: Corpus, token_logprobs: np.ndarray) -> "Evaluation":
        unknown = corpus.symbols == corpus.vocabulary.unknown
        weights = np.repeat(corpus.weights, np.diff(corpus.offsets))
        weighted = weights * np.where(weights > 0, token_logprobs, 0)
        counts = (float(part.sum()) for part in (weights, corpus.weights, weights[unknown]))
        tokens, sequences, oov = (int(count) if count.is_integer() else count for count in counts)
        return cls(float(weighted.sum()), tokens, sequences, oov, float(weighted.sum(where=~unknown)))

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def perplexity(self) -> float:
        return _perplexity(self.logprob, self.tokens)

    @property
    def perplexity_without_oov(self) -> float:
        return _perplexity(self.known_logprob, self.tokens - self.oov)

    @property
    def bits_per_token(self) -> float:
        return float(np.log2(self.perplexity))

    def summary(self) -> dict[str, float]:
        names = (
            "perplexity",
            "perplexity_without_oov",
            "bits_per_token",
            "logprob",
            "tokens",
            "sequences",
            "oov",
        )
        return {name: getattr(self, name) for name in names}


def sequence_totals(corpus: Corpus, values: np.ndarray) -> np.ndarray:
    """A value for each token, summed over each sequence."""
    return np.add.reduceat(values, corpus.offsets[:-1])


def _perplexity(logprob: float, tokens: float) -> float:
    if not tokens:
        raise BornlmError("there are no sequences to evaluate")
    return float(np.exp(-logprob / tokens))
