"""Taking the first pass's n-gram out of a lattice's costs.

A word's cost in it depends on the words before, so each state is split by the contexts in which it is reached.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.errors import TooLargeError, quote
from bornlm.inference.beam import KeyTable, find_or_add, new_key_table
from bornlm.instrument.contexts import ContextAutomaton, find_entry
from bornlm.model import LanguageModel
from bornlm.speech.lattices.lattice import NO_WORD, Lattice, WordArcs
from bornlm.speech.lattices.words import is_silence
from bornlm.text import END

MAX_ARCS = 1 << 23
_PASSED_OVER = -1


class _Split(NamedTuple):
    """A lattice that is being built. Its states 0 and 1 are the first and the last."""

    table: KeyTable
    states: Array  # the old state of each new one
    contexts: Array
    originals: Array  # the old arc of each new one
    sources: Array
    targets: Array
    probabilities: Array


def without_ngram(lattice: Lattice, ngram: LanguageModel) -> Lattice:
    """Each path's cost falls by `lattice.lm_scale` times the n-gram's cost for its text."""
    instrument, vocabulary, arcs = ngram.instrument, ngram.vocabulary, lattice.arcs
    ids = vocabulary.token_ids
    symbols = [
        ids.get(word.encode(), _PASSED_OVER if is_silence(word) else vocabulary.unknown) for word in lattice.words
    ]
    read = np.array([*symbols, _PASSED_OVER])[arcs.labels]
    effects = instrument.effects[:, 0, 0].astype(float)
    bounds, room, used = np.searchsorted(arcs.sources, np.arange(lattice.states + 1)), len(arcs.costs), -1
    while used < 0:
        if room > MAX_ARCS:
            raise TooLargeError(f"the lattice has over {MAX_ARCS:,} arcs once it is split by the old n-gram's contexts")
        room *= 3
        states, contexts, originals, sources, targets = np.zeros((5, room + 2), np.int64)
        split = _Split(new_key_table(room + 2), states, contexts, originals, sources, targets, np.empty(room))
        states[1], contexts[0] = lattice.states - 1, instrument.start_context
        used = _split(instrument.automaton, effects, instrument.arrays.unknown, bounds, arcs.targets, read, split)
    arcs, probabilities = arcs.take(split.originals[:used]), split.probabilities[:used]
    for label in arcs.labels[probabilities == 0][:1]:
        word = "the end" if label == NO_WORD else quote(lattice.words[label])
        raise lattice.error(f"`old_ngram` gives no probability to {word}; give the n-gram that it was decoded with")
    costs = arcs.costs + lattice.lm_scale * np.log(probabilities)
    arcs = WordArcs(split.sources[:used], split.targets[:used], arcs.labels, arcs.spoken, costs)
    return lattice.with_arcs(arcs, 1, None if lattice.times is None else lattice.times[split.states])


@kernel
def _split(
    automaton: ContextAutomaton, effects: Array, aside: int, bounds: Array, targets: Array, symbols: Array, out: _Split
) -> int:
    """Breadth first. Returns the number of arcs, or -1 if there is no room for them."""
    source, found, used = 0, 2, 0
    while source < found:
        for arc in range(bounds[out.states[source]], bounds[out.states[source] + 1]):
            if used == len(out.probabilities):
                return -1
            context, probability, last = out.contexts[source], 1.0, targets[arc] == out.states[1]
            for symbol in (symbols[arc], END if last else _PASSED_OVER):
                if symbol != _PASSED_OVER:
                    entry, backoff = find_entry(automaton, context, symbol)
                    effect = 1.0 if symbol == aside else effects[automaton.operators[entry]]
                    context, probability = (
                        automaton.targets[entry],
                        probability * backoff * automaton.weights[entry] * effect,
                    )
            target = 1 if last else find_or_add(out.table, np.uint64(targets[arc] << 32 | context), found)
            if target == found:
                out.states[found], out.contexts[found], found = targets[arc], context, found + 1
            out.originals[used], out.sources[used], out.targets[used] = arc, source, target
            out.probabilities[used], used = probability, used + 1
        source += 1
    return used
