"""The paper transducer that users hold: prepare, evolve by U = exp(-iH), decode."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray as Array

from bornlm import storage
from bornlm.arrays import finite_array
from bornlm.errors import BornlmError, check_type, whole_number
from bornlm.rewrite.paper.decoder import THRESHOLDS, decode
from bornlm.rewrite.paper.preparation import Preparation, Preparer
from bornlm.rewrite.sentences import Sentence, Words, known_words, text_of, words_of
from bornlm.rewrite.transducer import MOST_OUTPUTS, Hypothesis, RewriteResult, Transducer
from bornlm.text import Vocabulary


def basis_of(source: Vocabulary, target: Vocabulary) -> tuple[str, ...]:
    return tuple(sorted({*known_words(source), *known_words(target)}))


@dataclass(frozen=True, eq=False, repr=False)
class PaperTransducer(Transducer):
    """A state is a vector over `basis`, followed by the extra states, which are never measured."""

    family = "paper"

    hamiltonian: Array
    preparation: Preparation

    def __post_init__(self) -> None:
        super().__post_init__()
        check_type("`preparation`", self.preparation, Preparation, "a Preparation")
        object.__setattr__(self, "hamiltonian", finite_array("`hamiltonian`", self.hamiltonian, 2))
        if not len(self.basis) <= len(self.hamiltonian) == self.hamiltonian.shape[1]:
            raise BornlmError("the Hamiltonian does not fit the vocabularies")

    @cached_property
    def basis(self) -> tuple[str, ...]:
        return basis_of(self.source, self.target)

    @cached_property
    def unitary(self) -> Array:
        """U = exp(-iH). It acts on column vectors."""
        energies, vectors = np.linalg.eigh(self.hamiltonian)
        return (vectors * np.exp(-1j * energies)) @ vectors.conj().T

    @cached_property
    def _preparer(self) -> Preparer:
        return Preparer(self.preparation, self.basis)

    @property
    def longest_source(self) -> int:
        return self.preparation.longest

    def reversed(self) -> "PaperTransducer":
        """The transducer from targets to sources, whose operator is the inverse of U."""
        return replace(self, source=self.target, target=self.source, hamiltonian=-self.hamiltonian)

    def prepare(self, sentence: Sentence) -> Array:
        """The normalised state of a source sentence."""
        words = words_of(sentence, self.source.unit)
        if problem := self._refusal(words) if words else "an empty sentence has no state":
            raise BornlmError(problem)
        return np.pad(self._preparer.state(words), (0, len(self.hamiltonian) - len(self.basis)))

    def read_out(self, state: Array, k: int = 1) -> RewriteResult:
        """Chen's decoder, on the measured part of a state."""
        state = finite_array("`state`", state, 1)
        if len(state) not in (len(self.basis), len(self.hamiltonian)):
            raise BornlmError(f"`state` must have {len(self.hamiltonian)} amplitudes, not {len(state)}")
        return self._read_out(state[: len(self.basis)], whole_number("`k`", k, 1, MOST_OUTPUTS))

    def _read_out(self, measured: Array, k: int) -> RewriteResult:
        if (norm := np.linalg.norm(measured)) < 1e-9:
            return RewriteResult((), "the amplitudes cancel, and leave no state to measure")
        found = decode(measured / norm, self._preparer, k)
        if not found:
            return RewriteResult(
                (), f"no threshold up to {THRESHOLDS[-1]} leaves from 1 to {self.longest_source} words"
            )
        texts = (text_of((self.basis[i] for i in candidate.words), self.target.unit) for candidate in found)
        return RewriteResult(tuple(map(Hypothesis, texts, (min(candidate.score, 1.0) for candidate in found))))

    def _decode(self, sentences: Sequence[Words], k: int) -> list[RewriteResult]:
        operator = np.ascontiguousarray(self.unitary[: len(self.basis), : len(self.basis)])
        return [self._read_out(operator @ self._preparer.state(words), k) for words in sentences]

    def _can_output(self, words: Words) -> bool:
        return len(self._preparer.index.keys() & words) == len(words) <= self.preparation.longest

    def _contents(self) -> storage.Contents:
        planes = np.stack([self.hamiltonian.real, self.hamiltonian.imag])
        return storage.Contents({"preparation": asdict(self.preparation)}, {"hamiltonian": planes})
