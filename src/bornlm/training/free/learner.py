"""What the two back ends share: the n-gram beside the blocks, its smoothing, and the model that they make together."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.jit import kernel
from bornlm.fitting.loop import State
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.gradient import Batch
from bornlm.instrument.totals import frequent_contexts, terms_of
from bornlm.training.free.backward import MOST_SHIFT, CountedText
from bornlm.training.free.blocks import Blocks
from bornlm.training.free.parameters import Parameters, bank_of
from bornlm.training.learner import Perplexity
from bornlm.training.ngram import Ngram

HEAVIER = 1.5  # the ratio between two heavinesses that are compared on the dev set
_LIGHTEST, _HEAVIEST = 0.6, 30
_CALM_PACE = 0.5  # longer steps leave the blocks noisy, which would make the n-gram look better than it is


class Structure(NamedTuple):
    """All of a model but the values of its blocks."""

    ngram: Ngram
    blocks: Blocks
    memory: int
    sets_unknown_aside: bool

    def stored_contexts(self) -> Array:
        """Fewer than in a finished model, since every step sums again those that it needs."""
        return frequent_contexts(self.ngram.histories.automaton._replace(operators=self.blocks.of_entry), 16)

    def with_counts(self, own_counts: Array) -> "Structure":
        return self._replace(ngram=self.ngram._replace(own_counts=own_counts))

    def automaton(self, heaviness: float, left_out: Array | None = None) -> ContextAutomaton:
        automaton = self.ngram.weighted(heaviness, left_out)._replace(operators=self.blocks.of_entry)
        if left_out is not None:
            sure = np.flatnonzero(automaton.weights > 1 - 1 / MOST_SHIFT)
            left_out[sure] = np.maximum(left_out[sure], 1 - MOST_SHIFT * (1 - automaton.weights[sure]))
        return automaton

    def instrument(self, operators: Array, automaton: ContextAutomaton) -> Instrument:
        """With a `Bank`'s operators."""
        start, unknown = planes.pack(np.eye(self.memory) / self.memory), None
        if self.sets_unknown_aside:
            unknown = planes.to_planes(self.unknown_operators(operators))
        context = self.ngram.histories.start_context
        return Instrument(operators, None, automaton, context, start, self.memory, unknown)

    def unknown_operators(self, operators: Array) -> Array:
        """Those of the rare words, made to keep the trace. Where there are none, they leave the memory as it is."""
        kraus = planes.from_planes(operators[self.blocks.for_rare_words].astype(np.float64), self.memory)
        if self.blocks.for_rare_words < 0:
            kraus[0] = np.eye(self.memory)
        basis = np.linalg.qr(np.hstack(list(kraus)).conj().T)  # a QR factor never fails, where a Cholesky factor might
        rows = (basis.Q * np.where(basis.R.diagonal().real < 0, -1, 1)).conj().T
        return np.array(np.hsplit(rows, len(kraus)))


class FreeLearner:
    """Before its first step, the model is the n-gram alone, so training can only improve on that.

    From then on the quantum memory is a better fall-back than a shorter history, so the n-gram is smoothed more
    heavily. How much more is chosen on the dev set, after each epoch at whose end the steps have grown short.
    """

    def __init__(self, structure: Structure, parameters: Parameters, entries: Array, heaviness: float) -> None:
        self.structure, self.parameters, self._heaviness = structure, parameters, heaviness
        self._pace = 0.0  # of the latest step, and 0 before the first
        self._stored = structure.stored_contexts()
        self._tokens = _shared_contexts(structure.ngram, self._stored, entries)
        self._text: CountedText | None = None

    def step(self, batch: Batch, count: int, pace: float) -> float:
        if self._text is None:
            left_out = np.empty(len(self.structure.blocks.of_entry))
            automaton = self.structure.automaton(self._heaviness, left_out)
            terms = terms_of(automaton, self._stored, len(self.parameters.values) + 1)
            self._text = CountedText(automaton, left_out, terms, *self._tokens)
        self._pace = pace
        return self._step(self._text, batch, count, pace)

    def state(self) -> State:
        self._store()
        blocks, powers = self.parameters.values.copy(), self.parameters.powers.copy()
        return {"blocks": blocks, "powers": powers, "pace_and_heaviness": np.array([self._pace, self._heaviness])}

    def restore(self, state: State) -> None:
        self.parameters.values[...], self.parameters.powers[...] = state["blocks"], state["powers"]
        self._pace, self._heaviness = state["pace_and_heaviness"].tolist()
        self._text = None

    def evaluate(self, perplexity: Perplexity) -> float:
        operators, heaviness = self._operators(), self._heaviness if self._pace else 1.0

        @cache
        def at(power: int) -> float:
            counted = self._text if power == 0 else None
            automaton = counted.automaton if counted else self.structure.automaton(heaviness * HEAVIER**power)
            return perplexity(self.structure.instrument(operators, automaton))

        def is_better(power: int, than: int) -> bool:
            return _LIGHTEST <= heaviness * HEAVIER**power <= _HEAVIEST and at(power) < at(than) * (1 - 1e-4)

        best = 0
        if 0 < self._pace <= _CALM_PACE:
            for direction in (-1, 1):
                while best * direction >= 0 and is_better(best + direction, than=best):
                    best += direction
        found = at(best)
        if best:
            self._heaviness, self._text = heaviness * HEAVIER**best, None
        return found

    def export(self, own_counts: Array) -> Instrument:
        """The model as it stands, with these counts for the n-gram."""
        structure, self._text = self.structure.with_counts(own_counts), None
        return structure.instrument(self._operators(), structure.automaton(self._heaviness if self._pace else 1.0))

    def _operators(self) -> Array:
        self._store()
        values = self.parameters.values if self._pace else planes.zeros(*self.parameters.values.shape)
        return bank_of(self.parameters._replace(values=values)).operators

    def _step(self, text: CountedText, batch: Batch, count: int, pace: float) -> float:
        raise NotImplementedError

    def _store(self) -> None:
        """Bring `parameters` up to date, if the back end keeps a copy of its own."""


class NgramLearner:
    """With memory 1, the n-gram is the whole model, and there is nothing to step."""

    def __init__(self, ngram: Ngram, sets_unknown_aside: bool) -> None:
        self._ngram, self._sets_unknown_aside = ngram, sets_unknown_aside

    def step(self, batch: Batch, count: int, pace: float) -> float:
        raise NotImplementedError("an n-gram has no epochs")

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass

    def evaluate(self, perplexity: Perplexity) -> float:
        return perplexity(self.export(self._ngram.own_counts))

    def export(self, own_counts: Array) -> Instrument:
        automaton = self._ngram._replace(own_counts=own_counts).weighted()
        operators = np.zeros(len(automaton.symbols), np.int32)
        operators[automaton.alphabet - 1] = self._sets_unknown_aside
        bank, one = planes.to_planes(np.array([1, 0]).reshape(2, 1, 1, 1)), planes.pack(np.eye(1))
        unknown, start_context = bank[0] if self._sets_unknown_aside else None, self._ngram.histories.start_context
        return Instrument(bank, bank[:0, 0], automaton._replace(operators=operators), start_context, one, 1, unknown)


def _shared_contexts(ngram: Ngram, stored: Array, longest_entries: Array) -> tuple[Array, Array, Array]:
    """The last three fields of `CountedText`. A context that has one token says nothing when that is left out."""
    automaton = ngram.histories.automaton
    places = np.full(len(automaton.parents), -1, np.int32)
    places[stored] = np.arange(len(stored))
    table = np.empty((len(automaton.symbols), 3), np.int32)
    _find_shared(table, automaton._replace(weights=ngram.counts()), places)
    contexts, entries, places = (column[longest_entries] for column in table.T)
    return contexts, entries, places


@kernel
def _find_shared(table: Array, automaton: ContextAutomaton, places: Array) -> None:
    """The automaton's weights are counts. `places` is completed with each context's nearest stored ancestor's."""
    for context, parent in enumerate(automaton.parents):
        first, stop = automaton.rows[context], automaton.rows[context + 1]
        places[context] = places[parent] if places[context] < 0 else places[context]
        is_shared = parent < 0 or automaton.weights[first:stop].sum() > 1
        for entry in range(first, stop):
            for column, own in enumerate((np.int32(context), np.int32(entry), places[context])):
                table[entry, column] = own if is_shared else table[automaton.shorter[entry], column]
