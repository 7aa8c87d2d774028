"""Drawing sequences on the CPU.

A density matrix is a mixture of pure states, and drawing the Kraus index along with each symbol keeps the state
pure. So a step costs D^2, not D^3, and the sequences have exactly the instrument's distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot
from bornlm.compute.jit import kernel
from bornlm.compute.planes import to_planes, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.instrument.core import Instrument

# Called as (seed, first, max_length, out, lengths, cut), it draws until `lengths` or `out` is full,
# and returns the number of whole sequences, and of their symbols.
Job = Callable[[np.uint64, int, int, Array, Array, Array], tuple[int, int]]


class Samples(NamedTuple):
    symbols: Array  # end to end, without end symbols
    lengths: Array
    cut: Array  # whether each was stopped at the maximum length


@dataclass(frozen=True)
class Sampler:
    """Sequence n of a seed is always the same, however the draws are divided among calls and threads."""

    prepare: Callable[[], Job]  # called once by each thread, for a kernel with scratch space of its own

    def draw(self, seed: int, first: int, count: int, max_length: int) -> Samples:
        """Sequences `first` to `first + count` of the stream that a 64-bit seed names."""
        lengths, cut = np.zeros(count, np.int64), np.zeros(count, np.bool_)
        threads = thread_count(count, least=50)

        def job(i: int) -> list[Array]:
            done, stop, parts, room = count * i // threads, count * (i + 1) // threads, [], 1 << 18
            fill = self.prepare()
            while done < stop:
                out = np.empty(room, np.int32)
                drawn, used = fill(np.uint64(seed), first + done, max_length, out, lengths[done:stop], cut[done:stop])
                parts.append(out[:used])
                done, room = done + drawn, room * (4 if used < room // 2 else 1)
            return parts

        parts = [part for parts in in_parallel(job, threads) for part in parts]
        return Samples(np.concatenate([np.empty(0, np.int32), *parts]), lengths, cut)


def plain_sampler(instrument: Instrument, forbidden: int = -1) -> Sampler:
    """The distribution is conditioned on the absence of the symbol `forbidden`."""
    likely_first = np.argsort(-np.trace(instrument.effects, axis1=2, axis2=3)).astype(np.int32)
    starts, size = pure_states(instrument.start_state, np.eye(instrument.memory), np.float32), len(instrument.start)
    model = instrument.operators, instrument.effects, likely_first, instrument.next_context, instrument.start_context
    return Sampler(lambda: partial(_draw, *model, *starts, forbidden, zeros(3, 2, size), zeros(size, size)))


def pure_states(state: Array, environment: Array, dtype: Any) -> tuple[Array, Array]:
    """The eigenvectors v of a density matrix, as planes, and their shares of lambda v^H E v."""
    values, vectors = np.linalg.eigh(state)
    weights = values.clip(0) * np.vecdot(vectors.T, (environment @ vectors).T).real.clip(0)
    kept = np.flatnonzero(weights)
    return np.ascontiguousarray(to_planes(vectors.T, dtype).swapaxes(0, 1)[kept]), weights[kept] / weights.sum()


@kernel
def _draw(
    operators: Array, effects: Array, likely_first: Array, next_context: Array,
    start_context: int, starts: Array, start_weights: Array, forbidden: int,
    vectors: Array, projector: Array,
    seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array,
) -> tuple[int, int]:  # fmt: skip
    vector, moved = vectors[0], vectors[1]
    used = 0
    for n in range(len(lengths)):
        counter = stream(seed, first + n)
        symbol, length, context = forbidden, 0, start_context
        while True:
            counter, left = uniform(counter)
            if symbol == forbidden:  # the first try, or a fresh one
                assign(vector, starts[pick(start_weights, left)], 1.0)
                length, context = 0, start_context
                counter, left = uniform(counter)
            project(projector, vector)
            found = False
            while not found:
                for symbol in likely_first[context]:
                    probability = dot(projector, effects[context, symbol])
                    if left < probability:
                        found = True
                        break
                    left -= probability
                else:  # rounding left the total just under 1
                    counter, left = uniform(counter)
            if symbol == forbidden:
                continue
            if symbol == 0 or length == max_length:
                break
            if used + length == len(out):
                return n, used
            out[used + length] = symbol
            length += 1
            for a in range(operators.shape[2]):  # what is left of the draw picks the Kraus index
                norm = apply(moved, operators[context, symbol, a], vector)
                if norm > 0:
                    assign(vectors[2], moved, 1 / np.sqrt(norm))
                if left < norm:
                    break
                left -= norm
            assign(vector, vectors[2], 1.0)
            context = next_context[context, symbol]
        lengths[n], cut[n] = length, symbol != 0
        used += length
    return len(lengths), used
