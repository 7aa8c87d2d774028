"""The language model that users hold."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bornlm import storage
from bornlm.appendix import Unitaries
from bornlm.errors import BornlmError, Source, whole_number, yes_or_no
from bornlm.instrument import Instrument, scoring
from bornlm.instrument.arpa.source import is_ngram_file
from bornlm.instrument.arpa.spelling import Spelling
from bornlm.instrument.sampling import Sampler, plain_sampler
from bornlm.model.evaluation import Evaluation, sequence_totals
from bornlm.model.exclusion import excluded_lines, respell_each, word_list
from bornlm.model.file import read_model, write_model
from bornlm.model.generation import sample_blocks
from bornlm.model.sketch import CorpusSketch
from bornlm.replacing import as_path
from bornlm.text import Corpus, Unit, Vocabulary, make_corpus, report_unseen, spelling_mismatch
from bornlm.text.vocabulary import choose_unit

if TYPE_CHECKING:  # otherwise imported by the first query, so that scoring starts without it
    from bornlm.acceptors import ArcTable
    from bornlm.acceptors.regex import Classes, Pattern
    from bornlm.acceptors.weighted import WeightedAcceptor
    from bornlm.inference.conditioning import ConditionedModel, Conditioner
    from bornlm.queries import Counts, Fillings, Lengths, Match
    from bornlm.queries.sampling import MatchSampler

    Condition = str | WeightedAcceptor  # the text of a pattern, or an acceptor of any kind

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
    unitaries: Unitaries | None = None  # of the `paper` family
    sketch: CorpusSketch | None = None  # of the corpus that it was trained on

    def __post_init__(self) -> None:
        if not (isinstance(self.vocabulary, Vocabulary) and isinstance(self.instrument, Instrument)):
            raise BornlmError("a LanguageModel is made of a Vocabulary and an Instrument; use train or from_operators")
        if len(self.vocabulary) != self.instrument.symbols:
            raise BornlmError(
                f"the vocabulary does not fit the operators: with the end and <unk> it has {len(self.vocabulary):,} "
                f"symbols, and they are for {self.instrument.symbols:,}"
            )
        if self.sketch is not None and (
            not isinstance(self.sketch, CorpusSketch) or len(self.sketch.frequencies) != len(self.vocabulary)
        ):
            raise BornlmError("the sketch of the corpus does not fit the vocabulary")

    def __repr__(self) -> str:
        instrument = self.instrument
        return (
            f"LanguageModel({len(self.vocabulary.symbols)} symbols, unit={self.vocabulary.unit!r}, "
            f"memory={instrument.memory}, rank={instrument.rank}, contexts={instrument.contexts})"
        )

    def logprob(self, sequences: Sequences, *, device: str = "cpu") -> np.ndarray:
        """The log-probability of each sequence. A blank line is the empty sequence."""
        corpus = encode(sequences, self.vocabulary, keep_empty=True)
        return sequence_totals(corpus, self.token_logprobs(corpus, device))

    def surprisal(self, sequences: Sequences, *, device: str = "cpu") -> list[np.ndarray]:
        """For each sequence, -log P of each symbol given those before it, and then of the end."""
        corpus = encode(sequences, self.vocabulary, keep_empty=True)
        return np.split(-self.token_logprobs(corpus, device), corpus.offsets[1:])[:-1]

    def token_logprobs(self, corpus: Corpus, device: str = "cpu") -> np.ndarray:
        """The log-probability of each entry of `corpus.symbols`. Any device but "cpu" is torch's."""
        corpus = encode(corpus, self.vocabulary, keep_empty=True)
        spans = corpus.symbols, corpus.offsets[:-1], corpus.offsets[1:]
        if device == "cpu":
            return scoring.token_logprobs(self.instrument, *spans)
        from bornlm.instrument import recurrence

        return recurrence.token_logprobs(self.instrument, *spans, device)

    def evaluate(self, sequences: Sequences, *, keep_empty: bool = False, device: str = "cpu") -> Evaluation:
        """Perplexity and its parts, pooled over the sequences. Blank lines are skipped unless `keep_empty`."""
        corpus = encode(sequences, self.vocabulary, keep_empty)
        return Evaluation.of(corpus, self.token_logprobs(corpus, device))

    def perplexity(self, sequences: Sequences, *, keep_empty: bool = False, device: str = "cpu") -> float:
        return self.evaluate(sequences, keep_empty=keep_empty, device=device).perplexity

    def next_probabilities(self, prefix: str | Sequence[str] = ()) -> dict[str, float]:
        """The probability of each symbol after `prefix`, with "</s>" for the end and "<unk>" for any other."""
        symbols = encode([prefix], self.vocabulary, keep_empty=True).symbols[:-1]
        state, _ = scoring.advance(self.instrument, scoring.start_state(self.instrument), symbols)
        probabilities = scoring.distribution(self.instrument, state)
        return dict(zip(self.vocabulary.names, probabilities.tolist(), strict=True))

    def sample(
        self,
        n: int = 1,
        *,
        pattern: "Condition | None" = None,
        seed: int | None = None,
        unique: bool = False,
        exclude: Sequences = (),
        max_length: int | None = None,
    ) -> list[str]:
        """`n` random sequences, as lines. None of them is in `exclude`, and with `unique` none is repeated.

        With a `pattern`, they follow the model's exact distribution given a match. A sequence is cut, with a warning,
        at `max_length` symbols: by default ten times the longest in training, beyond what the pattern demands.
        """
        blocks = self.sample_blocks(
            n, pattern=pattern, seed=seed, unique=unique, exclude=exclude, max_length=max_length
        )
        return [line for block in blocks for line in block]

    def sample_blocks(
        self,
        n: int,
        *,
        pattern: "Condition | None",
        seed: int | None,
        unique: bool,
        exclude: Sequences,
        max_length: int | None,
    ) -> Iterator[list[str]]:
        """`sample`, a block of lines at a time."""
        unique = yes_or_no("unique", unique)
        excluded = self._excluded(exclude)
        longest = max(100, 10 * self.training.get("longest", 1000))
        sampler: Sampler | MatchSampler
        if pattern is None:
            sampler = self._sampler
        else:
            from bornlm.queries import match_sampler

            pattern = self._acceptor(pattern)
            if unique and (matches := pattern.table.count_paths()) < whole_number("n", n, 0):
                raise BornlmError(f"the pattern has only {matches:,.0f} matches; ask for fewer, or leave out `unique`")
            sampler, longest = match_sampler(self._given(pattern), self._conditioner), longest + len(pattern.table)
        max_length = longest if max_length is None else max_length
        return sample_blocks(sampler, self.vocabulary, n, seed, max_length, unique, excluded)

    def compile(self, pattern: "str | Pattern", classes: "Classes | None" = None) -> "Pattern":
        """A pattern for the queries below, which solve its equations once however often it is used.

        `classes` defines names such as <V>: a file's path, or a dict from each name to its symbols.
        """
        from bornlm.acceptors.regex import compile_pattern

        return compile_pattern(pattern, self.vocabulary, classes)

    def acceptor(
        self,
        arcs: Iterable[Sequence[Any]],
        finals: Iterable[Hashable] | Mapping[Hashable, float],
        start: Hashable = 0,
    ) -> "WeightedAcceptor":
        """A weighted acceptor, which every query takes in place of a pattern.

        An arc is (source, target, symbol) or (source, target, symbol, cost). It reads nothing if its symbol is None.
        `finals` are the states in which a path may end, or a dict of their costs. A path's weight is exp(-cost).
        """
        from bornlm.acceptors.weighted import acceptor_of_arcs

        return acceptor_of_arcs(self.vocabulary, arcs, finals, start)

    def word_list(self, words: Sequences, costs: Iterable[float] | None = None) -> "WeightedAcceptor":
        """The acceptor of just these sequences, each with the weight 1, or else exp(-cost)."""
        from bornlm.acceptors.weighted import acceptor_of_words

        corpus = (
            word_list(words, self.vocabulary) if isinstance(words, Corpus) else respell_each(words, self.vocabulary)
        )
        report_unseen(corpus.unseen, self.vocabulary, "the word list")
        return acceptor_of_words(corpus, costs)

    def probability(self, pattern: "Condition") -> float:
        """The probability that a whole sequence matches. For a weighted acceptor, a sequence's expected weight."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.pattern_logprob(pattern)))

    def pattern_logprob(self, pattern: "Condition") -> float:
        """The logarithm of `probability`, which is right even where that underflows."""
        return self._conditioner(self._acceptor(pattern).table).logprob

    def best(
        self, pattern: "Condition", k: int = 10, *, budget: int | None = None, exclude: Sequences = ()
    ) -> "list[Match]":
        """The `k` most probable matches that are not in `exclude`, in order.

        Warns if `budget` prefixes are too few to prove that order.
        """
        from bornlm.queries import best_matches

        return best_matches(self._given(pattern), self.vocabulary, k, budget, self._excluded(exclude))

    def fill(self, pattern: "Condition", k: int = 10, *, budget: int | None = None) -> "Fillings":
        """What belongs in a sequence's gaps: `.` is one missing symbol, and `.*` any number."""
        from bornlm.queries import Fillings

        pattern = self._acceptor(pattern)
        return Fillings(self.gaps(pattern), self.best(pattern, k, budget=budget))

    def gaps(self, pattern: "Condition") -> dict[int, dict[str, float]]:
        """`fill(pattern).gaps` alone, with no search for joint fillings."""
        from bornlm.queries import gap_distributions

        pattern = self._acceptor(pattern)
        return gap_distributions(self._given(pattern), pattern)

    def lengths(self, pattern: "Condition | None" = None, *, max_length: int | None = None) -> "Lengths":
        """The distribution of a sequence's length, given a match if there is a pattern."""
        from bornlm.queries import length_distribution

        return length_distribution(self._conditioner, self._arc_table(pattern), max_length)

    def expected_counts(self, pattern: "Condition | None" = None, *, among: Iterable[str] | None = None) -> "Counts":
        """How often a sequence holds each symbol and each pair on average, given a match if there is a pattern.

        The pairs are those of the symbols in `among`, a list or a line: by default, the 256 with the highest counts.
        """
        from bornlm.queries import expected_counts

        return expected_counts(self._conditioner, self._arc_table(pattern), self.vocabulary, among)

    def _excluded(self, exclude: Sequences) -> set[str]:
        words = word_list(exclude, self.vocabulary)
        return excluded_lines(words, self.next_probabilities()) if len(words) else set()

    def _given(self, pattern: "Condition") -> "ConditionedModel":
        return self._conditioner(self._arc_table(pattern)).possible()

    def _arc_table(self, pattern: "Condition | None") -> "ArcTable":
        return self._conditioner.anything if pattern is None else self._acceptor(pattern).table

    def _acceptor(self, pattern: "Condition") -> "WeightedAcceptor":
        from bornlm.acceptors.weighted import WeightedAcceptor

        if not isinstance(pattern, WeightedAcceptor):
            return self.compile(pattern)
        if pattern.vocabulary != self.vocabulary:
            raise BornlmError("the pattern or acceptor was made for another vocabulary; make it with this model")
        return pattern

    @cached_property
    def _conditioner(self) -> "Conditioner":
        from bornlm.inference.conditioning import Conditioner

        return Conditioner(self.instrument, self.vocabulary)

    @cached_property
    def _sampler(self) -> Sampler:
        return plain_sampler(self.instrument, -1 if self.vocabulary.saw_unknown else self.vocabulary.unknown)

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self.vocabulary, self.instrument, self.training, self.unitaries, self.sketch)

    def save(self, path: storage.PathLike) -> None:
        write_model(path, self.vocabulary, self.instrument, self.training, self.unitaries, self.sketch)

    def export_arpa(self, path: storage.PathLike, *, space: str | None = None) -> list[int]:
        """Write a model with a memory of 1 as an ARPA file, and return the number of n-grams of each order.

        A name that ends in .gz is packed. `space` is the word for a character model's space, by default "▁".
        """
        from bornlm.instrument.arpa.writer import write_arpa

        return write_arpa(path, self.vocabulary, self.instrument, space)


def load(path: storage.PathLike, *, unit: Unit | None = None, space: str | None = None) -> LanguageModel:
    """Read and check a model file, or an ARPA file, which may be gzipped. Only an n-gram need not be normalised.

    An ARPA file's words are tokens, unless `unit` is "char" or the file was exported from a character model. `space`
    is then its word for the space, if that is not one of the usual ones.
    """
    if is_ngram_file(as_path(path)):
        return load_arpa(as_path(path), Spelling(unit, space))
    model = LanguageModel(*read_model(path))
    if space is not None:
        raise BornlmError(f"`space` is for reading an ARPA file, and {path} is not one")
    choose_unit(unit, model.vocabulary)
    return model


def load_arpa(source: Source, spelling: Spelling) -> LanguageModel:
    from bornlm.instrument.arpa.reader import read_arpa

    return LanguageModel(*read_arpa(source, spelling))


def encode(sequences: Sequences, vocabulary: Vocabulary, keep_empty: bool) -> Corpus:
    if not isinstance(sequences, Corpus):
        corpus = make_corpus(sequences, vocabulary=vocabulary, keep_empty=keep_empty)
        if spelling_mismatch(corpus.unseen, vocabulary):
            report_unseen(corpus.unseen, vocabulary, "the sequences", may_refuse=False)
        return corpus
    if sequences.vocabulary != vocabulary:
        raise BornlmError("the corpus has another vocabulary; pass the model's to read_corpus(vocabulary=...)")
    return sequences
