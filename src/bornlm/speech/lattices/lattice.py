"""A recogniser's lattice: an acyclic acceptor over words, with costs and perhaps times."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.ordering import longest_paths, useful_states
from bornlm.errors import BornlmError

NO_WORD = -1
_NULLS = frozenset(["", "!NULL", "!SENT_START", "!SENT_END", "!ENTER", "!EXIT", "<s>", "</s>", "<eps>", "#0"])


class WordArcs(NamedTuple):
    sources: Array
    targets: Array
    labels: Array  # the word that each arc adds to a text, or NO_WORD
    spoken: Array  # the word that is heard during it: the same, unless a file's times are those of its words' starts
    costs: Array

    def take(self, rows: Array) -> "WordArcs":
        return WordArcs(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """Every state is on a path from the first to the last. Arcs lead to later states, and are in order of source."""

    utterance: str
    source: str  # for messages
    words: tuple[str, ...]
    arcs: WordArcs
    times: Array | None  # of each state, in seconds
    lm_scale: float = 1.0  # with which the first pass's language model is in the costs
    usual_weight: float = 1.0  # of a language model beside these costs

    def __post_init__(self) -> None:
        """Kernels check no bounds."""
        arcs = self.arcs
        if not (
            isinstance(arcs, WordArcs)
            and all(isinstance(column, Array) and column.shape == (len(arcs.costs),) for column in arcs)
            and [column.dtype for column in arcs] == [np.int64] * 4 + [np.float64]
            and len(arcs.costs)
            and arcs.sources[0] == 0
            and np.isin(np.diff(arcs.sources), (0, 1)).all()
            and ((arcs.sources < arcs.targets) & (arcs.targets < self.states)).all()
            and all(NO_WORD <= column.min() <= column.max() < len(self.words) for column in (arcs.labels, arcs.spoken))
            and (self.times is None or np.shape(self.times) == (self.states,))
        ):
            raise BornlmError("these arrays are no lattice; read one with read_kaldi_lattices or read_slf")

    def __repr__(self) -> str:
        return f"Lattice({self.utterance!r}, states={self.states}, arcs={len(self.arcs.costs)})"

    @classmethod
    def of(
        cls,
        utterance: str,
        source: str,
        words: Sequence[str],
        arcs: WordArcs,
        ends: tuple[int, int],
        times: Array | None,
    ) -> "Lattice":
        """From arcs in any order, between any states. What lies on no path between the two `ends` is left out."""
        count = max(*ends, arcs.sources.max(initial=0), arcs.targets.max(initial=0)) + 1
        arcs = arcs.take(np.flatnonzero(arcs.costs < np.inf))
        useful = useful_states(count, arcs.sources, arcs.targets, *ends)
        if not useful.any():
            raise utterance_error(source, utterance, "no path leads from its start to a final state; decode it again")
        kept = np.flatnonzero(useful[arcs.sources] & useful[arcs.targets])
        arcs = arcs.take(kept[np.argsort(arcs.sources[kept], kind="stable")])
        if (depths := longest_paths(count, arcs.sources, arcs.targets)) is None:
            remedy = "give the lattices that a decoder wrote, not a grammar or a decoding graph"
            raise utterance_error(source, utterance, f"it has a cycle; {remedy}")
        states, numbers = np.flatnonzero(useful), np.empty(count, np.int64)
        states = states[np.argsort(depths[states], kind="stable")]
        numbers[states] = np.arange(len(states))
        arcs = arcs._replace(sources=numbers[arcs.sources], targets=numbers[arcs.targets])
        arcs = arcs.take(np.argsort(arcs.sources, kind="stable"))
        return cls(utterance, source, tuple(words), arcs, None if times is None else times[states]).renamed(words)

    @property
    def states(self) -> int:
        return int(self.arcs.sources[-1]) + 2

    def with_arcs(self, arcs: WordArcs, last: int, times: Array | None) -> "Lattice":
        """The same utterance with other arcs, from state 0 to state `last`."""
        other = Lattice.of(self.utterance, self.source, self.words, arcs, (0, last), times)
        return replace(self, words=other.words, arcs=other.arcs, times=other.times)

    def renamed(self, names: Iterable[str]) -> "Lattice":
        """With a new name for each word. Words of one name become one, and a name such as "" makes an arc empty."""
        words, numbers = numbered(["", *("" if name in _NULLS else name for name in names), ""])
        numbers = numbers[1:] - 1
        arcs = self.arcs._replace(labels=numbers[self.arcs.labels], spoken=numbers[self.arcs.spoken])
        return replace(self, words=tuple(words[1:]), arcs=arcs)

    def text(self, labels: Iterable[int]) -> str:
        return " ".join(self.words[label] for label in labels if label != NO_WORD)

    def error(self, problem: str) -> BornlmError:
        return utterance_error(self.source, self.utterance, problem)


def utterance_error(source: str, utterance: str, problem: str) -> BornlmError:
    return BornlmError(f"{source}, utterance {utterance}: {problem}")


def numbered(names: Iterable[str]) -> tuple[list[str], Array]:
    """The distinct names, and each one's place among them."""
    names = list(names)
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    return list(places), np.fromiter(map(places.__getitem__, names), np.int64, len(names))
