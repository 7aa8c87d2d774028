"""The likeliest paths through many acceptors, by beam search under one language model."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import Arcs, Columns
from bornlm.compute.jit import helper, kernel
from bornlm.inference.beam import cutoff
from bornlm.inference.beam_tree import Tree, append, new_tree
from bornlm.instrument.some_symbols import some_probabilities
from bornlm.instrument.step import InstrumentArrays, States, begin, new_states, new_work, step
from bornlm.rewrite.joint.runs import Runs

_RESCALING = 1e50


class Inputs(NamedTuple):
    """An acceptor for each input, with no weights. Number i runs from the state `starts[i]` to `starts[i + 1] - 1`.

    An arc leads to a later state, or is a loop. A state has at most one arc of each length, and only the end symbol
    leads to an acceptor's last state.
    """

    arcs: Arcs
    columns: Columns
    starts: Array
    longest_arc: int  # in states
    most_loops: int  # in a row


class BeamSize(NamedTuple):
    width: int  # the most paths that leave a state
    least_share: float  # of the best path's probability, for another to be kept


class FoundPaths(NamedTuple):
    """Those that were found, input by input, and each input's in no order."""

    inputs: Array
    symbols: Runs  # without the end symbol
    logprobs: Array
    stands_for: Array  # the logarithm of a path's probability with its share of the pruned paths', over its own


class _Waiting(NamedTuple):
    """Paths whose last symbol has been scored, and whose state has not been made."""

    targets: Array
    symbols: Array
    parents: Array  # in the tree
    masses: Array  # their probabilities, times one factor that keeps them from underflow
    stands_for: Array


class _SearchSpace(NamedTuple):
    waiting: _Waiting
    arrived: _Waiting  # at the present state
    tree: Tree  # node n's state is in slot n of `states`, modulo their number, which is more than can be in use
    states: States
    work: Array
    numbers: Array


def search(model: InstrumentArrays, inputs: Inputs, beam: BeamSize) -> FoundPaths:
    sizes, rounds = np.diff(inputs.starts), inputs.most_loops + 1
    alive = (inputs.longest_arc + 1) * rounds * beam.width + 1
    room = alive * int(np.sort(np.diff(inputs.columns.bounds))[-inputs.longest_arc - 1 :].sum())
    scratch = _SearchSpace(
        waiting=_new_waiting(room),
        arrived=_new_waiting(room),
        tree=new_tree(int(sizes.max()) * rounds * beam.width + 1),
        states=new_states(model, 1 << alive.bit_length()),
        work=new_work(model),
        numbers=np.empty(room),
    )
    most = len(sizes) * beam.width
    symbols = Runs(np.empty(int(sizes.sum()) * rounds * beam.width, np.int32), np.zeros(most + 1, np.int64))
    paths = FoundPaths(np.empty(most, np.int64), symbols, np.empty(most), np.empty(most))
    count = _search(model, inputs, beam, scratch, paths)
    symbols = Runs(symbols.values[: symbols.offsets[count]], symbols.offsets[: count + 1])
    return FoundPaths(paths.inputs[:count], symbols, paths.logprobs[:count], paths.stands_for[:count])


def _new_waiting(room: int) -> _Waiting:
    return _Waiting(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32), *np.empty((2, room)))


@kernel
def _search(model: InstrumentArrays, inputs: Inputs, beam: BeamSize, scratch: _SearchSpace, paths: FoundPaths) -> int:
    """Fill in `paths`, and return their number."""
    tree, arrived, last_slot = scratch.tree, scratch.arrived, len(scratch.states.contexts) - 1
    count = 0
    for number in range(len(inputs.starts) - 1):
        first, last = inputs.starts[number], inputs.starts[number + 1] - 1
        tree.size[0] = 1
        begin(model, scratch.states, 0, scratch.work)
        _put(scratch.waiting, 0, first, -1, 0, 1.0, 0.0)
        waiting, log_factor = 1, 0.0
        for state in range(first, last + 1):
            floor = 0.0
            for loops in range(inputs.most_loops + 1):
                waiting, kept = _arrive(scratch, waiting, state)
                kept, floor = _prune(arrived, kept, beam, floor, scratch.numbers)
                for n in range(kept):
                    node, symbol = arrived.parents[n], arrived.symbols[n]
                    if state == last:
                        paths.inputs[count], paths.logprobs[count] = number, np.log(arrived.masses[n]) - log_factor
                        paths.stands_for[count] = arrived.stands_for[n]
                        _write_path(tree, node, paths.symbols, count)
                        count += 1
                        continue
                    if symbol >= 0:
                        before, node = node & last_slot, append(tree, node, symbol)
                        step(model, scratch.states, before, symbol, node & last_slot, scratch.work)
                    waiting = _leave(model, inputs, scratch, n, node, loops < inputs.most_loops, waiting)
            if 0 < floor < 1 / _RESCALING:
                log_factor += np.log(_RESCALING)
                for n in range(waiting):
                    scratch.waiting.masses[n] *= _RESCALING
    return count


@helper
def _leave(
    model: InstrumentArrays, inputs: Inputs, scratch: _SearchSpace, n: int, node: int, may_loop: bool, waiting: int
) -> int:
    """Extend the `n`th path that has arrived, which is `node`, by each arc. Returns the new number of waiting paths."""
    arcs, columns, arrived = inputs.arcs, inputs.columns, scratch.arrived
    state, slot = arrived.targets[n], node & (len(scratch.states.contexts) - 1)
    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
        symbols = columns.members[columns.bounds[arcs.columns[arc]] : columns.bounds[arcs.columns[arc] + 1]]
        if may_loop or arcs.targets[arc] != state:
            some_probabilities(model, scratch.states, slot, symbols, scratch.numbers)
            for k, symbol in enumerate(symbols):
                mass = arrived.masses[n] * max(scratch.numbers[k], 1e-30)
                _put(scratch.waiting, waiting, arcs.targets[arc], symbol, node, mass, arrived.stands_for[n])
                waiting += 1
    return waiting


@helper
def _arrive(scratch: _SearchSpace, waiting: int, state: int) -> tuple[int, int]:
    """Move the paths that wait for this state to `arrived`. Returns how many are left, and how many have moved."""
    left = moved = 0
    for n in range(waiting):
        if scratch.waiting.targets[n] == state:
            _copy(scratch.arrived, moved, scratch.waiting, n)
            moved += 1
        else:
            _copy(scratch.waiting, left, scratch.waiting, n)
            left += 1
    return left, moved


@helper
def _prune(paths: _Waiting, count: int, beam: BeamSize, floor: float, numbers: Array) -> tuple[int, float]:
    """Move the best to the front, to stand for all. Returns their number, and the floor, which can only rise."""
    best, total, above = 0.0, 0.0, 0
    for n in range(count):
        best, total = max(best, paths.masses[n]), total + paths.masses[n]
    floor = max(floor, best * beam.least_share)
    for n in range(count):
        if paths.masses[n] > floor:
            numbers[above] = paths.masses[n]
            _copy(paths, above, paths, n)
            above += 1
    least, held, kept = cutoff(numbers, above, beam.width), 0.0, 0
    ties = beam.width  # how many that equal the least have room
    for n in range(above):
        ties -= paths.masses[n] > least
    for n in range(above):
        if paths.masses[n] > least or (paths.masses[n] == least and ties > 0):
            ties -= paths.masses[n] == least
            _copy(paths, kept, paths, n)
            kept, held = kept + 1, held + paths.masses[kept]
    gain = np.log(total / held)
    for n in range(kept):
        paths.stands_for[n] += gain
    return kept, floor


@helper
def _put(paths: _Waiting, n: int, target: int, symbol: int, parent: int, mass: float, stands_for: float) -> None:
    paths.targets[n], paths.symbols[n], paths.parents[n] = target, symbol, parent
    paths.masses[n], paths.stands_for[n] = mass, stands_for


@helper
def _copy(to: _Waiting, place: int, paths: _Waiting, n: int) -> None:
    _put(to, place, paths.targets[n], paths.symbols[n], paths.parents[n], paths.masses[n], paths.stands_for[n])


@helper
def _write_path(tree: Tree, node: int, runs: Runs, row: int) -> None:
    stop, above = runs.offsets[row], node
    while above > 0:
        stop, above = stop + 1, tree.parents[above]
    runs.offsets[row + 1] = stop
    while node > 0:
        stop -= 1
        runs.values[stop], node = tree.labels[node], tree.parents[node]
