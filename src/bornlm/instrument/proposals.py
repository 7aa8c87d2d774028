"""Choosing the next symbol of a sample, given the memory as a pure state v, already multiplied by `left`.

Symbol w has the probability weight(c, w) v^H E v, where E is its operator's effect. A small alphabet is scanned, with
the likely symbols first. A large one is sampled by rejection, at a cost that does not grow with its size: w is
proposed in proportion to a ceiling on that probability, which holds for every v and so is summed once in advance.

An ARPA file's contexts need not sum to one. Either way of choosing rescales each of them, as queries do.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import dot, trace
from bornlm.compute.bisection import first_above
from bornlm.compute.jit import helper, kernel
from bornlm.compute.pure import uniform
from bornlm.instrument.arpa.ngram import row_sums
from bornlm.instrument.contexts import ContextAutomaton, find_entry
from bornlm.instrument.core import Instrument
from bornlm.instrument.step import InstrumentArrays

MOST_TO_SCAN = 200  # symbols
_LEAST_TOTAL = 1e-12  # a smaller one may be lost to rounding; one that is too large only costs more tries


class Proposals(NamedTuple):
    """The first two arrays serve the scan, and the others rejection. Those that are not used are empty."""

    likely_first: Array  # each context's entries, by falling typical probability
    totals: Array  # of each context's probabilities, for an n-gram; any other instrument's are 1
    ceilings: Array  # of each entry: at least its weight times the norm of E, and at least the ceiling that backs off
    running_sums: Array  # along each row, of what the ceilings add to those that back off
    masses: Array  # for each context, the sum of all its symbols' ceilings


def proposals_for(instrument: Instrument) -> Proposals:
    automaton, effects, unused = instrument.automaton, instrument.effects, np.empty(0)
    if automaton.alphabet <= MOST_TO_SCAN:
        typical = automaton.weights * np.trace(effects, axis1=1, axis2=2)[automaton.operators]
        likely_first = np.lexsort([-typical, automaton.entry_contexts()]).astype(np.int32)
        totals = row_sums(automaton._replace(weights=typical)).clip(_LEAST_TOTAL) if instrument.is_ngram else unused
        return Proposals(likely_first, totals, unused, unused, unused)
    ceilings, running_sums = np.empty((2, len(automaton.symbols)))
    proposals = Proposals(np.empty(0, np.int32), unused, ceilings, running_sums, np.empty(len(automaton.parents)))
    _sum_ceilings(proposals, automaton, np.sqrt(np.einsum("nij,nij->n", effects, effects)))
    return proposals


@kernel
def _sum_ceilings(proposals: Proposals, automaton: ContextAutomaton, norms: Array) -> None:
    for context, parent in enumerate(automaton.parents):
        backoff, total = automaton.backoffs[context], 0.0
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            backed_off = 0.0 if parent < 0 else backoff * proposals.ceilings[automaton.shorter[entry]]
            proposals.ceilings[entry] = max(automaton.weights[entry] * norms[automaton.operators[entry]], backed_off)
            total += proposals.ceilings[entry] - backed_off
            proposals.running_sums[entry] = total
        proposals.masses[context] = total + (0.0 if parent < 0 else backoff * proposals.masses[parent])


@helper
def try_symbol(
    model: InstrumentArrays, proposals: Proposals, context: int, projector: Array, counter: np.uint64, offered: Array
) -> tuple[np.uint64, int, float]:
    """One try, for the packed `projector` v v^H. Returns the random counter, and an entry or -1 to try again.

    The third result is uniform below v^H E v, for the entry's E. `offered` is scratch space, with a place a symbol.
    """
    counter, draw = uniform(counter)
    if len(proposals.likely_first):
        draw *= proposals.totals[context] if len(proposals.totals) else 1.0
        entry, rest = _scan(model, proposals.likely_first, context, projector, draw, offered, counter)
        return counter, entry, rest
    automaton = model.automaton
    entry = _propose(automaton, proposals, context, draw)
    if entry < 0:
        return counter, -1, 0.0
    if not automaton.rows[context] <= entry < automaton.rows[context + 1]:
        entry = find_entry(automaton, context, automaton.symbols[entry])[0]
    counter, draw = uniform(counter)
    rest = draw * trace(projector) * proposals.ceilings[entry] / automaton.weights[entry]
    return counter, entry if rest < dot(projector, model.effects[automaton.operators[entry]]) else -1, rest


@helper
def _scan(
    model: InstrumentArrays, likely_first: Array, context: int, projector: Array, draw: float,
    offered: Array, stamp: np.uint64,
) -> tuple[int, float]:  # fmt: skip
    """A symbol that has been passed over is stamped in `offered`, so that a parent does not offer it again."""
    automaton, backoff = model.automaton, 1.0
    while context >= 0:
        for entry in likely_first[automaton.rows[context] : automaton.rows[context + 1]]:
            if offered[automaton.symbols[entry]] != stamp:
                offered[automaton.symbols[entry]] = stamp
                weight = backoff * automaton.weights[entry]
                probability = weight * dot(projector, model.effects[automaton.operators[entry]])
                if draw < probability:
                    return entry, draw / weight
                draw -= probability
        backoff, context = backoff * automaton.backoffs[context], automaton.parents[context]
    return -1, 0.0


@helper
def _propose(automaton: ContextAutomaton, proposals: Proposals, context: int, draw: float) -> int:
    """An entry of the context or of an ancestor, such that each symbol comes in proportion to its ceiling."""
    draw *= proposals.masses[context]
    while context >= 0:
        first, stop = automaton.rows[context], automaton.rows[context + 1]
        own = proposals.running_sums[stop - 1] if first < stop else 0.0
        if draw < own:
            return first_above(proposals.running_sums, first, stop, draw)
        draw, context = (draw - own) / automaton.backoffs[context], automaton.parents[context]
    return -1
