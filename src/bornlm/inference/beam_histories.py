"""The language model's side of a beam search: the sequences of symbols that hypotheses have written.

A hypothesis holds a *history*, which is a node of a tree, and all that have written the same symbols hold the same one.
So each symbol is scored once. That needs only the state before it. The state after it costs far more, and most
hypotheses are dropped before they need one, so it is made when the history is first extended.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.inference.beam import KeyTable, new_key_table
from bornlm.inference.beam_tree import (
    NO_PARENT,
    Tree,
    child,
    doubled,
    doubled_tree,
    index_children,
    keep_only,
    lineage,
    new_tree,
    room_in,
)
from bornlm.instrument.step import InstrumentArrays, States, begin, new_states, new_work, probability, step

START = 0  # the empty history
FULL = -1  # what `extend` returns when `tidied` has to make room
LEAST_PROBABILITY = 1e-300  # an impossible symbol gets this, so that scores can be weighted and subtracted
_NO_STATE = -1

Item = TypeVar("Item")


class Term(NamedTuple):
    """One model in a sum of models: it adds shares[w] * P(symbols[w] | history) to the probability of symbol w."""

    model: InstrumentArrays
    symbols: Array  # int32
    shares: Array


class BeamHistories(NamedTuple):
    """One thread's histories. The last three fields are pairs even for one model, so a kernel is compiled once."""

    tree: Tree  # its labels are symbols
    children: KeyTable
    logprobs: Array  # of each history's last symbol
    slots: Array  # where each history's state is in the pools, if it has been made
    slots_used: Array  # (1)
    models: int  # 1, or 2 for a mixture
    terms: tuple[Term, ...]
    pools: tuple[States, ...]
    works: tuple[Array, ...]


def single_term(model: InstrumentArrays) -> tuple[Term]:
    """The sum that is one model alone."""
    symbols = model.automaton.alphabet
    return (Term(model, np.arange(symbols, dtype=np.int32), np.ones(symbols)),)


def new_histories(terms: Sequence[Term], capacity: int = 1 << 14, states: int = 1 << 11) -> BeamHistories:
    """For one or two terms, with only START. The sizes are those to begin with."""
    pools = tuple(new_states(term.model, states) for term in terms)
    works = tuple(new_work(term.model) for term in terms)
    for term, pool, work in zip(terms, pools, works, strict=True):
        _begin(term.model, pool, work)
    logprobs, slots, used = np.zeros(capacity), np.zeros(capacity, np.int32), np.ones(1, np.int64)
    tree, children = new_tree(capacity), new_key_table(capacity)
    return BeamHistories(tree, children, logprobs, slots, used, len(terms), _pair(terms), _pair(pools), _pair(works))


@helper
def extend(histories: BeamHistories, history: int, symbol: int) -> int:
    """The history that has one more symbol, or FULL. Nothing may follow the end symbol.

    This holds a copy of the model's whole step, so a kernel compiles sooner if it has only one call of it.
    """
    tree, slots = histories.tree, histories.slots
    if room_in(tree) == 0 or histories.slots_used[0] == len(histories.pools[0].contexts):
        return FULL
    longer, is_new = child(tree, histories.children, history, symbol)
    needs_state, total = slots[history] == _NO_STATE, 0.0
    if needs_state:
        slots[history] = histories.slots_used[0]
        histories.slots_used[0] += 1
    if is_new or needs_state:
        for i in range(histories.models):
            term, pool = histories.terms[i], histories.pools[i]
            if needs_state:
                before, last = slots[tree.parents[history]], term.symbols[tree.labels[history]]
                step(term.model, pool, before, last, slots[history], histories.works[i])
            total += term.shares[symbol] * probability(term.model, pool, slots[history], term.symbols[symbol])
    if is_new:
        histories.logprobs[longer], slots[longer] = np.log(max(total, LEAST_PROBABILITY)), _NO_STATE
    return longer


def tidied(
    histories: BeamHistories, live: Array, *, grow: bool = False, keep_ancestors: bool = False
) -> tuple[BeamHistories, Array]:
    """Histories with room, to use in place of these, and the new numbers of those in `live`.

    START stays, and so do the `live` histories and their parents. Earlier ancestors stay only if asked for, so that
    `path_to` can read them. Ask to `grow` when a step has not fitted though it began with tidied histories.
    """
    tree, slots = histories.tree, histories.slots
    usable = np.unique(np.concatenate([[START], live, tree.parents[live]]))
    usable = usable[usable != NO_PARENT]
    with_state = usable[slots[usable] != _NO_STATE]
    pools = histories.pools[: histories.models]
    for pool in pools:
        for column in pool:
            column[: len(with_state)] = column[slots[with_state]]
    slots[:] = _NO_STATE
    slots[with_state], histories.slots_used[0] = np.arange(len(with_state)), len(with_state)
    kept = lineage(tree, usable) if keep_ancestors else usable
    renumbered = keep_only(tree, kept, histories.logprobs, slots)
    if grow or 2 * len(kept) > len(slots):
        tree, logprobs, children = doubled_tree(tree), doubled(histories.logprobs), new_key_table(2 * len(slots))
        histories = histories._replace(tree=tree, children=children, logprobs=logprobs, slots=doubled(slots))
    if grow or 2 * len(with_state) > len(pools[0].contexts):
        histories = histories._replace(pools=_pair(list(map(_doubled_pool, histories.terms, pools))))
    index_children(histories.tree, histories.children)
    return histories, renumbered[live]


def _pair(items: Sequence[Item]) -> tuple[Item, Item]:
    return items[0], items[-1]


def _doubled_pool(term: Term, pool: States) -> States:
    larger = new_states(term.model, 2 * len(pool.contexts))
    for new, old in zip(larger, pool, strict=True):
        new[: len(old)] = old
    return larger


@kernel
def extend_once(histories: BeamHistories, history: int, symbol: int) -> int:
    """`extend`, for Python to call."""
    return extend(histories, history, symbol)


@kernel
def _begin(model: InstrumentArrays, pool: States, work: Array) -> None:
    begin(model, pool, 0, work)
