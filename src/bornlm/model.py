"""The language model that users hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bornlm import storage
from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.evaluation import Evaluation, sequence_totals
from bornlm.generation import sample_blocks
from bornlm.instrument import Instrument, scoring
from bornlm.instrument.sampling import Sampler
from bornlm.text import END, Corpus, Vocabulary, make_corpus

KIND = "language model"

# Lines, or lists of symbols, or what `read_corpus` gives.
Sequences = Iterable[str | Sequence[str]] | Corpus


@dataclass(frozen=True, eq=False, repr=False)
class LanguageModel:
    """A distribution over sequences of symbols. It never changes, so threads and processes can share it.

    Logarithms are natural, and a sequence's probability includes that of its end.
    """

    vocabulary: Vocabulary
    instrument: Instrument
    training: dict[str, Any] = field(default_factory=dict)  # the settings, and each epoch's perplexities

    def __repr__(self) -> str:
        instrument = self.instrument
        return (
            f"LanguageModel({len(self.vocabulary.symbols)} symbols, unit={self.vocabulary.unit!r}, "
            f"memory={instrument.memory}, rank={instrument.rank}, contexts={instrument.contexts})"
        )

    def logprob(self, sequences: Sequences) -> np.ndarray:
        """The log-probability of each sequence. A blank line is the empty sequence."""
        corpus = encode(sequences, self.vocabulary, keep_empty=True)
        return sequence_totals(corpus, self.token_logprobs(corpus))

    def surprisal(self, sequences: Sequences) -> list[np.ndarray]:
        """For each sequence, -log P of each symbol given those before it, and then of the end."""
        corpus = encode(sequences, self.vocabulary, keep_empty=True)
        return np.split(-self.token_logprobs(corpus), corpus.offsets[1:])[:-1]

    def token_logprobs(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of each entry of `corpus.symbols`."""
        return scoring.token_logprobs(self.instrument, corpus.symbols, corpus.offsets[:-1], corpus.offsets[1:])

    def evaluate(self, sequences: Sequences, *, keep_empty: bool = False) -> Evaluation:
        """Perplexity and its parts, pooled over the sequences. Blank lines are skipped unless `keep_empty`."""
        corpus = encode(sequences, self.vocabulary, keep_empty)
        return Evaluation.of(corpus, self.token_logprobs(corpus))

    def perplexity(self, sequences: Sequences, *, keep_empty: bool = False) -> float:
        return self.evaluate(sequences, keep_empty=keep_empty).perplexity

    def next_probabilities(self, prefix: str | Sequence[str] = ()) -> dict[str, float]:
        """The probability of each symbol after `prefix`, with "</s>" for the end and "<unk>" for any other."""
        symbols = encode([prefix], self.vocabulary, keep_empty=True).symbols[:-1]
        probabilities = scoring.next_probabilities(self.instrument, symbols)
        return dict(zip(self.vocabulary.names, probabilities.tolist(), strict=True))

    def sample(
        self,
        n: int = 1,
        *,
        seed: int | None = None,
        unique: bool = False,
        exclude: Sequences = (),
        max_length: int | None = None,
    ) -> list[str]:
        """`n` random sequences, as lines. None of them is in `exclude`, and with `unique` none is repeated.

        A sequence is cut, with a warning, at `max_length` symbols: by default ten times the longest in training.
        """
        blocks = self.sample_blocks(n, seed=seed, unique=unique, exclude=exclude, max_length=max_length)
        return [line for block in blocks for line in block]

    def sample_blocks(
        self, n: int, *, seed: int | None, unique: bool, exclude: Sequences, max_length: int | None
    ) -> Iterator[list[str]]:
        """`sample`, a block of lines at a time."""
        known = encode(exclude, self.vocabulary, keep_empty=False)
        offsets = known.offsets - np.arange(len(known) + 1)
        excluded = set(self.vocabulary.decode(known.symbols[known.symbols != END], offsets))
        if max_length is None:
            max_length = max(100, 10 * self.training.get("longest", 1000))
        return sample_blocks(self._sampler, self.vocabulary, n, seed, max_length, unique, excluded)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.instrument, -1 if self.vocabulary.saw_unknown else self.vocabulary.unknown)

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self.vocabulary, self.instrument, self.training)

    def save(self, path: storage.PathLike) -> None:
        instrument, vocabulary, memory = self.instrument, self.vocabulary, self.instrument.memory
        header = {
            "vocabulary": {
                "symbols": vocabulary.symbols,
                "unit": vocabulary.unit,
                "saw_unknown": vocabulary.saw_unknown,
            },
            "start_context": instrument.start_context,
            "training": self.training,
        }
        arrays = {
            "operators": instrument.operators[..., :memory, :memory],
            "next_context": instrument.next_context,
            "start_state": planes.to_planes(instrument.start_state, np.float64)[:, :memory, :memory],
        }
        storage.write(path, KIND, header, arrays)


def load(path: storage.PathLike) -> LanguageModel:
    """Read a model file, and check that it holds a normalised model."""
    with storage.read(path, KIND) as (header, arrays):
        words, memory = header["vocabulary"], arrays["operators"].shape[-1]
        vocabulary = Vocabulary(tuple(words["symbols"]), words["unit"], words["saw_unknown"])
        start = planes.pack(planes.from_planes(arrays["start_state"], memory))
        operators = planes.pad(arrays["operators"])
        instrument = Instrument(operators, arrays["next_context"], int(header["start_context"]), start, memory)
        instrument.check()
        if instrument.symbols != len(vocabulary):
            raise BornlmError("the vocabulary does not fit the operators")
        return LanguageModel(vocabulary, instrument, header["training"])


def encode(sequences: Sequences, vocabulary: Vocabulary, keep_empty: bool) -> Corpus:
    if not isinstance(sequences, Corpus):
        return make_corpus(sequences, vocabulary=vocabulary, keep_empty=keep_empty)
    if sequences.vocabulary != vocabulary:
        raise BornlmError("the corpus has another vocabulary; pass the model's to read_corpus(vocabulary=...)")
    return sequences
