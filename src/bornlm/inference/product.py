"""Finding the nodes and edges of a product: those that can be reached, breadth first.

No matrix is touched, so a graph that is past the limits is refused quickly.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import EMPTY, Arcs, ArcTable, Columns, first_arc
from bornlm.compute.jit import helper, kernel
from bornlm.compute.threads import raise_if_cancelled
from bornlm.errors import TooLargeError
from bornlm.inference.backoff import ENVIRONMENT, SUM, TERM, BackOff, Pieces, add_piece, list_pieces, shared_entry
from bornlm.inference.graph import FINISH, LEFT, NO_ARC, PLAIN, Edges, Nodes, ProductGraph
from bornlm.inference.operators import PreciseOperators
from bornlm.inference.schedule import arrange
from bornlm.instrument.contexts import ContextAutomaton, find_entry

MAX_PRODUCTS = 4_000_000  # edges with an operator, if there is a memory
MAX_BYTES = 2 << 30
NODE_BYTES, EDGE_BYTES = 48, 48  # beside the matrices, while the graph is arranged
NARROW = 8  # a state that allows no more symbols than this looks each one up
EDGES_PER_CALL = 1 << 20  # after which the search returns to Python, so that Ctrl-C can act
_START = 1
_KIND_SHIFT, _STATE_SHIFT = 32, 36  # a node's key holds its index, its kind and its state

# The numbers of nodes found, of nodes whose edges are listed, of edges, of matrices, and of edges with an operator.
_FOUND, _LISTED, _EDGES, _MATRICES, _PRODUCTS = range(5)


class _Factors(NamedTuple):
    """The two automata. The arrays after them have a row for each of the acceptor's states."""

    automaton: ContextAutomaton
    backoff: BackOff
    arcs: Arcs
    columns: Columns
    finished: Array  # whether its environment is I
    outer: Array  # whether it needs nodes of the kind ENVIRONMENT
    widths: Array  # how many symbols it allows, but for one that is set aside
    looked_up: Array  # how many look-ups it has made so far
    unknown: int  # the symbol that is set aside, or -1
    reads_unknown: bool  # whether a path may hold it
    scaled: bool  # whether its share is taken from the other symbols


class _Growth(NamedTuple):
    """A graph that is being built, in arrays with room to spare."""

    keys: Array
    contexts: Array
    readers: Array  # of each node, up to 2; a node with fewer is a TERM that need not be stored
    table: Array  # a hash table of keys, which holds one more than each one's node
    edges: Edges
    counts: Array
    pieces: Pieces
    wanted: Array  # (widest, 2): the key and the context of the source of each edge of the node in hand


def product(
    acceptor: ArcTable,
    operators: PreciseOperators,
    backoff: BackOff,
    *,
    stop_at: int = -1,
    as_scored: bool = False,
    most_bytes: int | None = None,
) -> ProductGraph:
    """`stop_at` is a state whose environment is known to be I. For `as_scored`, see `Conditioner`."""
    factors, most_bytes = _factors(acceptor, operators, backoff, stop_at, as_scored), most_bytes or MAX_BYTES
    alphabet = len(acceptor.columns.of_symbol)
    widest = 2 * int(np.bincount(acceptor.sources, np.maximum(acceptor.widths, 1)).max(initial=0)) + alphabet + 4
    growth = _new_growth(len(acceptor), alphabet, widest)
    growth.contexts[_START] = operators.arrays.start_context
    counts = growth.counts
    while counts[_LISTED] < counts[_FOUND]:
        raise_if_cancelled()
        growth = _with_room(growth, widest)
        _explore(factors, growth, EDGES_PER_CALL)
        size = counts[_MATRICES] * operators.matrix_bytes + counts[_FOUND] * NODE_BYTES + counts[_EDGES] * EDGE_BYTES
        if size > most_bytes:
            raise _too_large(f"{most_bytes / (1 << 30):.2g} GiB")
        if counts[_PRODUCTS] > MAX_PRODUCTS and operators.memory > 1:
            raise _too_large(f"{MAX_PRODUCTS:,} matrix products a sweep")
    keys = growth.keys[: counts[_FOUND]]
    kinds, states = ((keys >> _KIND_SHIFT) & 15).astype(np.uint8), (keys >> _STATE_SHIFT).astype(np.int32)
    nodes, stored = Nodes(kinds, states, growth.contexts[: len(keys)]), growth.readers[: len(keys)] > 1
    return arrange(nodes, growth.edges, stored, acceptor.order, factors.automaton, backoff)


def _too_large(limit: str) -> TooLargeError:
    return TooLargeError(
        f"on this model the query needs more than {limit}; allow any symbol in fewer places, "
        'or train a model with `size="small"` or fewer `contexts`'
    )


def _factors(
    acceptor: ArcTable, operators: PreciseOperators, backoff: BackOff, stop_at: int, as_scored: bool
) -> _Factors:
    arcs, sources, count, unknown = acceptor.arcs, acceptor.sources, len(acceptor), operators.arrays.unknown
    reads_unknown = as_scored and unknown >= 0
    aside = (arcs.columns == acceptor.columns.of_symbol[unknown]) & (unknown >= 0)
    finished, outer = np.zeros(count, np.bool_), np.full(count, backoff.dense)
    finished[[stop_at, -1]], outer[sources[(arcs.columns == EMPTY) | (aside & reads_unknown)]] = True, True
    widths = np.bincount(sources, (acceptor.widths - aside) * ~acceptor.repeated, count).astype(np.int64)
    return _Factors(
        automaton=operators.arrays.automaton,
        backoff=backoff,
        arcs=arcs,
        columns=acceptor.columns,
        finished=finished,
        outer=outer,
        widths=widths,
        looked_up=np.zeros(count, np.int64),
        unknown=unknown,
        reads_unknown=reads_unknown,
        scaled=reads_unknown and not operators.unnormalised,
    )


def _new_growth(states: int, alphabet: int, widest: int) -> _Growth:
    """With FINISH and the start, which are not in the hash table."""
    keys, counts = np.array([_key.py_func(state, ENVIRONMENT, 0) for state in (states - 1, 0)]), np.zeros(5, np.int64)
    counts[[_FOUND, _LISTED, _MATRICES]] = 2, _START, 2
    no_indices = np.empty(0, np.int32)
    edges = Edges(np.zeros(3, np.int64), no_indices, no_indices, no_indices, np.empty(0))
    contexts, readers, table = np.zeros(2, np.int32), np.full(2, 2, np.uint8), np.empty(0, np.int32)
    return _Growth(keys, contexts, readers, table, edges, counts, Pieces.new(alphabet), np.empty((widest, 2), np.int64))


def _with_room(growth: _Growth, widest: int) -> _Growth:
    """For at least one more node's edges."""

    def longer(array: Array, used: int, room: int) -> Array:
        result = np.empty(room, array.dtype)
        result[:used] = array[:used]
        return result

    found, used, edges = growth.counts[_FOUND], growth.counts[_EDGES], growth.edges
    if found + widest > len(growth.keys):
        room = 1 << int(max(2 * (found + widest), 1 << 13)).bit_length()
        keys, contexts, readers = (longer(array, found, room) for array in growth[:3])
        edges = edges._replace(bounds=longer(edges.bounds, found + 1, room + 1))
        growth = growth._replace(keys=keys, contexts=contexts, readers=readers, table=np.zeros(2 * room, np.int32))
        _fill_table(growth.table, keys[:found])
    if used + widest > len(edges.sources):
        edges = Edges(edges.bounds, *(longer(array, used, max(4 * (used + widest), 1 << 16)) for array in edges[1:]))
    return growth._replace(edges=edges)


@helper
def _key(state: int, kind: int, index: int) -> int:
    return state << _STATE_SHIFT | kind << _KIND_SHIFT | index


@helper
def _place(table: Array, keys: Array, key: int) -> int:
    """Where the key is, or would go. Eight neighbouring keys share a line of the processor's cache."""
    place = (((key >> 3) * 0x2545F4914F6CDD1D >> 29 & ~7) | (key & 7)) & (len(table) - 1)
    while table[place] and keys[table[place] - 1] != key:
        place = (place + 9) & (len(table) - 1)
    return place


@kernel
def _fill_table(table: Array, keys: Array) -> None:
    for node in range(_START + 1, len(keys)):
        table[_place(table, keys, keys[node])] = node + 1


@helper
def _add_edge(growth: _Growth, count: int, source: tuple[int, int], slot: int, arc: int, weight: float) -> int:
    """The next edge of the node in hand, whose source has this key and context. A negative key stands for FINISH."""
    edge, edges = growth.counts[_EDGES] + count, growth.edges
    growth.wanted[count, 0], growth.wanted[count, 1] = source
    edges.slots[edge], edges.arcs[edge], edges.weights[edge] = slot, arc, weight
    return count + 1


@helper
def _add_arrival(
    factors: _Factors, growth: _Growth, count: int, place: tuple[int, int, bool], slot: int, arc: int, weight: float
) -> int:
    """An edge to the environment of a place: a state, a context, and whether the node must be a SUM."""
    state, context, inner = place
    key = _key(state, ENVIRONMENT, context)
    if factors.finished[state]:
        key = -1
    elif inner or not factors.outer[state]:
        key, slot = _key(state, SUM, context), LEFT if slot == PLAIN else slot
        if factors.scaled:
            share, above = 1.0, context
            while factors.automaton.parents[above] >= 0:
                share, above = share * factors.automaton.backoffs[above], factors.automaton.parents[above]
            weight += np.log1p(-share * factors.automaton.weights[factors.automaton.rows[above] + factors.unknown])
    return _add_edge(growth, count, (key, context), slot, arc, weight)


@helper
def _look_up(factors: _Factors, pieces: Pieces, state: int, context: int, known: bool) -> int:
    """A piece for each symbol that the state allows: either the known ones, or the one that is set aside."""
    automaton, arcs, columns, count, latest = factors.automaton, factors.arcs, factors.columns, 0, EMPTY
    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
        if arcs.columns[arc] != latest:
            latest = arcs.columns[arc]
            for symbol in columns.members[columns.bounds[latest] : columns.bounds[latest + 1]]:
                if (symbol != factors.unknown) == known:
                    entry, weight = find_entry(automaton, context, symbol)
                    count = add_piece(pieces, count, TERM, entry, context, weight * automaton.weights[entry])
    return count


@helper
def _prefers_look_ups(factors: _Factors, state: int, context: int) -> bool:
    """Sums that back off start at the cost of the whole alphabet, and after that cost a few edges an entry."""
    rows, width = factors.automaton.rows, factors.widths[state]
    if factors.backoff.dense or width <= NARROW:
        return True
    factors.looked_up[state] += width
    cheap = factors.looked_up[state] <= 2 * rows[1] or width <= NARROW * (rows[context + 1] - rows[context] + 1)
    return cheap and 4 * width <= rows[1]


@helper
def _add_pieces(factors: _Factors, growth: _Growth, count: int, state: int, pieces: int, known: bool) -> int:
    """An edge for each piece that is a sum, and one for each arc that reads the symbol of each other piece."""
    automaton, arcs = factors.automaton, factors.arcs
    for i in range(pieces):
        kind, index, weight = growth.pieces.kinds[i], growth.pieces.indices[i], growth.pieces.weights[i]
        weight = 0.0 if weight == 1 else np.log(weight)
        if kind != TERM:
            source = _key(state, kind, index), growth.pieces.contexts[i]
            count = _add_edge(growth, count, source, PLAIN, NO_ARC, weight)
        elif (automaton.symbols[index] != factors.unknown) == known:
            entry, column = (
                shared_entry(automaton, factors.backoff, index),
                factors.columns.of_symbol[automaton.symbols[index]],
            )
            arc, target = first_arc(arcs, state, column), np.int64(automaton.targets[entry])
            while arc < arcs.bounds[state + 1] and arcs.columns[arc] == column:
                after = len(factors.finished) - 1 if factors.finished[arcs.targets[arc]] else arcs.targets[arc]
                key, slot = _key(after, TERM, entry), PLAIN
                if factors.backoff.dense:
                    key, slot = -1 if factors.finished[after] else _key(after, ENVIRONMENT, target), entry
                count, arc = _add_edge(growth, count, (key, target), slot, arc, weight + arcs.weights[arc]), arc + 1
    return count


@helper
def _list_edges(factors: _Factors, growth: _Growth, node: int, state: int) -> int:
    """All but their sources. Returns how many there are."""
    arcs, context, count = factors.arcs, np.int64(growth.contexts[node]), 0
    kind, index = growth.keys[node] >> _KIND_SHIFT & 15, growth.keys[node] & 0xFFFFFFFF
    if kind == TERM or node == _START:
        return _add_arrival(factors, growth, 0, (state, context, False), index if kind == TERM else PLAIN, NO_ARC, 0.0)
    if kind == ENVIRONMENT:
        for arc in range(arcs.bounds[state] - (factors.widths[state] > 0), first_arc(arcs, state, EMPTY + 1)):
            own = arc < arcs.bounds[state]  # the first edge is to the state's own SUM
            after, weight = (state, 0.0) if own else (np.int64(arcs.targets[arc]), arcs.weights[arc])
            count = _add_arrival(factors, growth, count, (after, context, own), PLAIN, NO_ARC if own else arc, weight)
        if not factors.reads_unknown:
            return count
    if kind == ENVIRONMENT or (kind == SUM and _prefers_look_ups(factors, state, context)):
        pieces = _look_up(factors, growth.pieces, state, context, kind == SUM)
    else:
        pieces = list_pieces(growth.pieces, factors.automaton, factors.backoff, kind, index, context)
    return _add_pieces(factors, growth, count, state, pieces, kind != ENVIRONMENT)


@kernel
def _explore(factors: _Factors, growth: _Growth, allowance: int) -> None:
    """Lists the edges of the next nodes, while there is room and about `allowance` edges."""
    keys, edges, counts, widest = growth.keys, growth.edges, growth.counts, len(growth.wanted)
    while counts[_LISTED] < counts[_FOUND] and allowance > 0:
        node, first = counts[_LISTED], counts[_EDGES]
        if counts[_FOUND] + widest > len(keys) or first + widest > len(edges.sources):
            return
        state = keys[node] >> _STATE_SHIFT
        count = _list_edges(factors, growth, node, state)
        for i in range(count):
            key, source = growth.wanted[i, 0], FINISH
            if key >= 0:
                place = _place(growth.table, keys, key)
                if not growth.table[place]:
                    new = counts[_FOUND]
                    keys[new], growth.contexts[new], growth.readers[new] = key, growth.wanted[i, 1], 0
                    growth.table[place] = counts[_FOUND] = new + 1
                source = growth.table[place] - 1
                if growth.readers[source] < 2:
                    # A state's sums are computed at once, so on a loop they must not read each other directly.
                    once = key >> _KIND_SHIFT & 15 == TERM and key >> _STATE_SHIFT != state
                    growth.readers[source] = growth.readers[source] + 1 if once else 2
                    counts[_MATRICES] += growth.readers[source] == 2
            edges.sources[first + i] = source
            counts[_PRODUCTS] += edges.slots[first + i] >= 0
        counts[_LISTED], counts[_EDGES], edges.bounds[node + 1] = node + 1, first + count, first + count
        allowance -= count + 1
