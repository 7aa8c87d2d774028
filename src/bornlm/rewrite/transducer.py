"""What every family of transducer does: check a sentence, rewrite it, be measured and be saved."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from bornlm import storage
from bornlm.errors import BornlmError, BornlmWarning, as_list, check_type, whole_number
from bornlm.rewrite.evaluation import MatchReport, tally
from bornlm.rewrite.sentences import NOUNS, Pair, Sentence, Words, known_words, never_saw, word_pairs, words_of
from bornlm.text import UNKNOWN, Vocabulary
from bornlm.text.corpus import Unseen

KIND = "sentence transducer"
MOST_OUTPUTS = 1000


class Hypothesis(NamedTuple):
    text: str
    confidence: float  # P(output | source); for routed, less if the source is odd; for paper, Chen's overlap score


class RewriteResult(NamedTuple):
    """A sentence's outputs, the best first; or none, and the reason."""

    outputs: tuple[Hypothesis, ...]
    refusal: str | None = None
    remark: str | None = None  # how a sentence with symbols that training never saw was read (joint)

    @property
    def text(self) -> str:
        return self.outputs[0].text if self.outputs else ""


@dataclass(frozen=True, eq=False, repr=False)
class Transducer(ABC):
    family: ClassVar[str]

    source: Vocabulary
    target: Vocabulary
    training: dict[str, Any]

    def __post_init__(self) -> None:
        check_type("`source`", self.source, Vocabulary, "a Vocabulary")
        check_type("`target`", self.target, Vocabulary, "a Vocabulary")
        check_type("`training`", self.training, dict, "a dict")

    def __repr__(self) -> str:
        return f"<{self.family} transducer from {len(self.source_ids)} words to {len(self.target_ids)}>"

    @cached_property
    def source_ids(self) -> dict[str, int]:
        return known_words(self.source)

    @cached_property
    def target_ids(self) -> dict[str, int]:
        return known_words(self.target)

    def best(self, sentences: Iterable[Sentence], k: int = 1) -> list[RewriteResult]:
        """Up to k outputs for each sentence. A blank sentence has none, and is not refused."""
        k = whole_number("the number of outputs", k, 1, MOST_OUTPUTS)
        if isinstance(sentences, str):
            raise BornlmError("give a list of sentences, not one string")
        sentences = as_list("`sentences`", sentences, "a list of sentences")
        return self._best([words_of(sentence, self.source.unit) for sentence in sentences], k)

    def apply(self, sentences: Iterable[Sentence]) -> list[str]:
        """The best output of each sentence. A refusal raises, and a remark warns; `best` reports them instead."""
        results = self.best(sentences)
        for number, result in enumerate(results, 1):
            if result.refusal:
                raise BornlmError(f"sentence {number}: {result.refusal}")
        if remarks := [f"sentence {n}: {result.remark}" for n, result in enumerate(results, 1) if result.remark]:
            more = f" (and {len(remarks) - 1:,} more sentences have such symbols)" * (len(remarks) > 1)
            warnings.warn(remarks[0] + more, BornlmWarning, stacklevel=2)
        return [result.text for result in results]

    def evaluate(self, pairs: Iterable[Pair]) -> MatchReport:
        checked = word_pairs(pairs, self.source.unit, self.target.unit)
        results = self._best([source for source, _ in checked], 1)
        outputs = [None if result.refusal else result.text for result in results]
        expressible = [self._can_output(target) for _, target in checked]
        return tally(checked, outputs, expressible, sum(bool(result.remark) for result in results), self.target.unit)

    def unseen_in(self, pairs: Iterable[Pair]) -> Unseen:
        """The symbols of both sides that training never saw."""
        total = Unseen()
        sides = zip(*word_pairs(pairs, self.source.unit, self.target.unit), strict=True)
        for side, (sentences, known) in enumerate(zip(sides, (self.source_ids, self.target_ids), strict=True)):
            symbols = self._as_read(tuple(chain.from_iterable(sentences)), side)
            unknown = [symbol for symbol in symbols if symbol not in known and symbol != UNKNOWN]
            total += Unseen(len(unknown), tuple(unknown), len(symbols))
        return total

    def save(self, path: storage.PathLike) -> None:
        header, arrays = self._contents()
        vocabularies = {"source": asdict(self.source), "target": asdict(self.target)}
        storage.write(path, KIND, {"family": self.family, **vocabularies, "training": self.training, **header}, arrays)

    def _best(self, sentences: Sequence[Words], k: int) -> list[RewriteResult]:
        results = {words: RewriteResult((), self._refusal(words)) for words in dict.fromkeys(sentences)}
        if accepted := [words for words, result in results.items() if words and not result.refusal]:
            results.update(zip(accepted, self._decode(accepted, k), strict=True))
        return [results[words] for words in sentences]

    def _as_read(self, words: Words, side: int) -> Words:
        """The symbols that the model has for a source (side 0) or a target (side 1)."""
        return words

    def _refusal(self, words: Words) -> str | None:
        noun = NOUNS[self.source.unit]
        if not all(map(self.source_ids.__contains__, words)):
            return never_saw([word for word in words if word not in self.source_ids], self.source.unit)
        if len(words) > self.longest_source:
            return f"the sentence has {len(words)} {noun}s, and this model handles up to {self.longest_source}"
        return None

    @property
    @abstractmethod
    def longest_source(self) -> float: ...

    @abstractmethod
    def _decode(self, sentences: Sequence[Words], k: int) -> list[RewriteResult]: ...

    @abstractmethod
    def _can_output(self, words: Words) -> bool:
        """Whether any values of the parameters could make this the output."""

    @abstractmethod
    def _contents(self) -> storage.Contents: ...
