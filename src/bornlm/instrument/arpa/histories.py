"""Finding the history of symbols that each of an automaton's contexts stands for."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument.contexts import ContextAutomaton
from bornlm.text import END


class ContextHistories(NamedTuple):
    """Context 0 is the empty history. Any other is the history of its prefix, and then its last symbol."""

    prefixes: Array  # (contexts), or -1
    last_symbols: Array  # (contexts): the end symbol stands for <s>
    creates: Array  # (entries): whether the entry's context and symbol are the history of its target


def find_context_histories(automaton: ContextAutomaton, start_context: int) -> ContextHistories | None:
    """None unless every entry leads to the longest context that ends its history, as in an n-gram.

    That is so if an entry leads where the shorter one does, or else is the only way into a child of that context.
    """
    parents, targets = automaton.parents, automaton.targets
    inherited = np.where(automaton.shorter < 0, 0, targets[automaton.shorter])
    creates = (targets != inherited) & (automaton.symbols != END)
    created = targets[creates]
    if (
        (parents[1:] < 0).any()
        or parents[start_context] > 0
        or (parents[created] != inherited[creates]).any()
        or np.bincount(np.append(created, start_context)).max() > 1
    ):
        return None
    prefixes, last_symbols = np.full((2, len(parents)), -1, np.int32)
    prefixes[created], last_symbols[created] = automaton.entry_contexts()[creates], automaton.symbols[creates]
    if start_context:
        prefixes[start_context], last_symbols[start_context] = 0, END
    return ContextHistories(prefixes, last_symbols, creates)


def with_parents(automaton: ContextAutomaton, start_context: int) -> ContextAutomaton:
    """A dense automaton as one that backs off, though it never needs to. Any other is returned as it is.

    If contexts are histories, each is the shortest way there from context 0 or the start, and that tells its parent.
    """
    if (automaton.parents >= 0).any():
        return automaton
    targets = automaton.targets.reshape(-1, automaton.alphabet).copy()
    parents, reached = np.zeros(len(targets), np.int32), np.zeros(len(targets), np.bool_)
    queue = list(dict.fromkeys([0, start_context]))
    reached[queue] = True
    for context in queue:
        for symbol in (np.flatnonzero(~reached[targets[context, 1:]]) + 1).tolist():
            if not reached[target := targets[context, symbol]]:
                parents[target], reached[target] = targets[parents[context], symbol] if context else 0, True
                queue.append(target)
    targets[~reached], parents[0] = targets[0], -1
    shorter = (parents[:, None] * automaton.alphabet + np.arange(automaton.alphabet, dtype=np.int32)).clip(-1)
    return automaton._replace(
        parents=parents, backoffs=np.ones(len(parents)), targets=targets.ravel(), shorter=shorter.ravel()
    )


def contexts_by_length(histories: ContextHistories) -> list[Array]:
    """Those that a text can reach, with each length's in the order of their symbols."""
    prefixes = histories.prefixes
    levels = [np.zeros(1, np.int64)]
    while True:
        ranks = np.full(len(prefixes) + 1, -1)  # the last is for a context with no prefix
        ranks[levels[-1]] = np.arange(len(levels[-1]))
        if not len(level := np.flatnonzero(ranks[prefixes] >= 0)):
            return levels
        keys = ranks[prefixes[level]] << 32 | histories.last_symbols[level]
        levels.append(level[np.argsort(keys, kind="stable")])
