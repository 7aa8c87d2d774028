"""An input as an acceptor: of all the sequences of links that spell it on one of their sides."""

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import ArcTable, Columns
from bornlm.rewrite.joint.runs import Runs
from bornlm.rewrite.joint.search import Inputs


class LinkIndex:
    """Finds links by what they read. Links that read the same symbols share a column of the acceptors."""

    def __init__(self, reads: Array, most_silent: int) -> None:
        """`reads` has each link's symbols, padded with 0. At most `most_silent` links in a row may read nothing."""
        spellings = [(0,), *(tuple(filter(None, row)) for row in reads[1:].tolist())]
        column_of = {spelling: column for column, spelling in enumerate(dict.fromkeys(spellings))}
        self._columns = Columns.of(np.array([column_of[spelling] for spelling in spellings]))
        self._most_silent = most_silent if () in column_of else 0

        # A trie of the spellings. An edge's key is its parent's number times 2^32, plus its symbol.
        prefixes = {spelling[:length] for spelling in column_of for length in range(len(spelling) + 1)}
        nodes = {prefix: n for n, prefix in enumerate(sorted(prefixes, key=lambda prefix: (len(prefix), prefix)))}
        self._edges = np.array([-1, *(nodes[prefix[:-1]] << 32 | prefix[-1] for prefix in nodes if prefix)])
        self._node_columns = np.array([column_of.get(prefix, -1) for prefix in nodes])
        self._longest = max(map(len, column_of))

    def acceptors(self, inputs: Runs) -> Inputs:
        """Each input is followed by two 0s, so that it has a place for each state."""
        symbols, last_states = inputs.values, inputs.offsets[1:] - 1
        states = np.delete(np.arange(len(symbols)), last_states)
        nodes, found = np.zeros(len(states), np.int64), []
        for length in range(self._longest + 1):
            columns = self._node_columns[nodes]
            sources = states[columns >= 0]
            found.append((sources, columns[columns >= 0], sources + length))
            keys = nodes << 32 | symbols[states + length]
            nodes = np.searchsorted(self._edges, keys, side="right") - 1
            goes_on = self._edges[nodes] == keys
            states, nodes = states[goes_on], nodes[goes_on]
        sources, columns, targets = map(np.concatenate, zip(*found, strict=True))
        table = ArcTable.of(len(symbols), sources, (columns, targets, np.zeros(len(sources))), self._columns)
        return Inputs(table.arcs, self._columns, inputs.offsets, self._longest, self._most_silent)
