"""A context's *total*: the sum, over every symbol, of its weight times its operator's effect sum_a X_a X_a^H.

That is the parent's total times the back-off weight, plus a term or two for each of the context's own entries. So it
costs no more than those entries, however large the alphabet is. Totals are stored only for frequent contexts.
Any other is summed when it is needed, from its nearest stored ancestor.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, clear
from bornlm.compute.jit import helper, kernel
from bornlm.compute.threads import in_parallel, share_out
from bornlm.instrument.contexts import ContextAutomaton

# A context with no more entries than this is summed when it is needed. A model of words has far more contexts to store.
FEW_ENTRIES, FEW_ENTRIES_OF_WORDS = 6, 12
WORDS = 500  # an alphabet of more symbols than this is one of words or subwords


class Terms(NamedTuple):
    """The totals of some contexts, which include their own ancestors. A context's *place* is its rank among them.

    total[p] = backoffs[p] total[parents[p]] + the sum of coefficients[i] effect[operators[i]], for i in row p.
    """

    places: Array  # (all contexts), or -1
    parents: Array  # (places): a place, or -1
    backoffs: Array  # (places)
    rows: Array  # (places + 1)
    operators: Array  # (terms), each at most once in a row
    coefficients: Array  # (terms)


def frequent_contexts(automaton: ContextAutomaton, few_entries: int | None = None) -> Array:
    """Those whose totals are worth storing: with many entries, or with a stored parent and operators of their own.

    A parent lists all that its children do, so every ancestor of such a context is one too.
    """
    frequent = np.zeros(len(automaton.parents), np.bool_)
    usual = FEW_ENTRIES if automaton.alphabet <= WORDS else FEW_ENTRIES_OF_WORDS
    _mark_frequent(frequent, automaton, few_entries or usual)
    return np.flatnonzero(frequent)


def terms_of(automaton: ContextAutomaton, contexts: Array, operators: int) -> Terms:
    """For `contexts`, which rise and include their own ancestors, and a bank of so many operators."""
    places = np.full(len(automaton.parents) + 1, -1, np.int32)  # the last stands for "no parent"
    places[contexts] = np.arange(len(contexts))
    most = int(np.minimum(2 * (automaton.rows[contexts + 1] - automaton.rows[contexts]), operators).sum())
    parents, backoffs = places[automaton.parents[contexts]], automaton.backoffs[contexts]
    rows = np.zeros(len(contexts) + 1, np.int64)
    terms = Terms(places[:-1], parents, backoffs, rows, np.empty(most, np.int32), np.empty(most))
    _merge_terms(automaton, contexts, terms, np.full(operators, -1))
    return terms._replace(operators=terms.operators[: rows[-1]], coefficients=terms.coefficients[: rows[-1]])


def fill_totals(totals: Array, terms: Terms, effects: Array, threads: int, places: Array | None = None) -> None:
    """The totals at `places`, which rise and include their own ancestors; by default, all."""
    chosen = np.arange(len(terms.parents)) if places is None else places
    parts = divide_places(terms, chosen, threads)
    in_parallel(lambda i: _sum_own_terms(totals, terms, effects, parts[i]), threads)
    _inherit(totals, terms, chosen)


def divide_places(terms: Terms, places: Array, parts: int) -> list[Array]:
    """Into runs with about equal numbers of terms."""
    bounds = share_out(terms.rows[places + 1] - terms.rows[places] + 1, parts)
    return [places[bounds[i] : bounds[i + 1]] for i in range(parts)]


@helper
def entry_terms(automaton: ContextAutomaton, context: int, entry: int) -> tuple[int, float, int, float]:
    """What an entry adds to its context's total: an operator and its coefficient, then another such pair.

    The second pair takes away the parent's entry that this one replaces. Its coefficient is 0 if the first has done so.
    """
    operator, weight, shorter = automaton.operators[entry], automaton.weights[entry], automaton.shorter[entry]
    if shorter < 0:
        return operator, weight, operator, 0.0
    replaced, backed_off = automaton.operators[shorter], automaton.backoffs[context] * automaton.weights[shorter]
    if replaced == operator:
        return operator, weight - backed_off, operator, 0.0
    return operator, weight, replaced, -backed_off


@helper
def add_total(
    matrix: Array, factor: float, automaton: ContextAutomaton, context: int,
    effects: Array, places: Array, totals: Array, transposed: bool,
) -> tuple[int, float]:  # fmt: skip
    """matrix += factor * the context's total, which is a sum over some of `effects` and one of the stored `totals`.

    `transposed` is the way back for a gradient: each of those gets `matrix` added, times its coefficient in that sum.
    Returns the place of the stored total, and the product of the back-off weights on the way to it.
    """
    backoff = 1.0
    while places[context] < 0:
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            operator, coefficient, replaced, removal = entry_terms(automaton, context, entry)
            _add_either_way(matrix, effects[operator], factor * backoff * coefficient, transposed)
            if removal != 0:
                _add_either_way(matrix, effects[replaced], factor * backoff * removal, transposed)
        backoff, context = backoff * automaton.backoffs[context], automaton.parents[context]
    _add_either_way(matrix, totals[places[context]], factor * backoff, transposed)
    return places[context], backoff


@helper
def _add_either_way(matrix: Array, term: Array, coefficient: float, transposed: bool) -> None:
    out, values = (term, matrix) if transposed else (matrix, term)
    add(out, values, coefficient)


@kernel
def _mark_frequent(frequent: Array, automaton: ContextAutomaton, few_entries: int) -> None:
    for context, parent in enumerate(automaton.parents):
        first, stop = automaton.rows[context], automaton.rows[context + 1]
        is_frequent = parent < 0 or stop - first > few_entries
        if not is_frequent and frequent[parent]:
            for entry in range(first, stop):
                is_frequent |= automaton.operators[entry] != automaton.operators[automaton.shorter[entry]]
        frequent[context] = is_frequent


@kernel
def _merge_terms(automaton: ContextAutomaton, contexts: Array, terms: Terms, latest: Array) -> None:
    """`latest[operator]` is the last term that has that operator."""
    count = 0
    for place, context in enumerate(contexts):
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            first, coefficient, replaced, removal = entry_terms(automaton, context, entry)
            for operator, amount in ((first, coefficient), (replaced, removal)):
                if latest[operator] < terms.rows[place]:
                    latest[operator], terms.operators[count], terms.coefficients[count] = count, operator, 0.0
                    count += 1
                terms.coefficients[latest[operator]] += amount
        terms.rows[place + 1] = count


@kernel
def _sum_own_terms(totals: Array, terms: Terms, effects: Array, places: Array) -> None:
    for place in places:
        clear(totals[place])
        for term in range(terms.rows[place], terms.rows[place + 1]):
            add(totals[place], effects[terms.operators[term]], terms.coefficients[term])


@kernel
def _inherit(totals: Array, terms: Terms, places: Array) -> None:
    for place in places:
        if terms.parents[place] >= 0:
            add(totals[place], totals[terms.parents[place]], terms.backoffs[place])
