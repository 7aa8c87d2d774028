"""Drawing sequences on the CPU.

A density matrix is a mixture of pure states, and drawing the Kraus index along with each symbol keeps the state
pure. So a step costs D^2, not D^3, and the sequences have exactly the instrument's distribution.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, clear, dot
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import to_planes, zeros
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.instrument.core import Instrument


class Samples(NamedTuple):
    symbols: Array  # end to end, without end symbols
    lengths: Array
    cut: Array  # whether each was stopped at the maximum length


class Sampler:
    """Sequence n of a seed is always the same, however the draws are divided among calls and threads."""

    def __init__(self, instrument: Instrument, forbidden: int = -1) -> None:
        """The distribution is conditioned on the absence of the symbol `forbidden`."""
        weights, vectors = np.linalg.eigh(instrument.start_state)
        likely_first = np.argsort(-np.trace(instrument.effects, axis1=2, axis2=3)).astype(np.int32)
        starts = np.ascontiguousarray(to_planes(vectors.T).swapaxes(0, 1))
        self._size = len(instrument.start)
        self._model = (
            *(instrument.operators, instrument.effects, likely_first, instrument.next_context),
            *(instrument.start_context, starts, weights.clip(0), forbidden),
        )

    def draw(self, seed: int, first: int, count: int, max_length: int) -> Samples:
        """Sequences `first` to `first + count` of the stream that a 64-bit seed names."""
        lengths, cut = np.zeros(count, np.int64), np.zeros(count, np.bool_)
        threads = thread_count(count, least=50)

        def job(i: int) -> list[Array]:
            done, stop, parts, room = count * i // threads, count * (i + 1) // threads, [], 1 << 18
            scratch = zeros(3, 2, self._size), zeros(self._size, self._size)
            while done < stop:
                out = np.empty(room, np.int32)
                results = out, lengths[done:stop], cut[done:stop]
                drawn, used = _draw(*self._model, np.uint64(seed), first + done, max_length, *results, *scratch)
                parts.append(out[:used])
                done, room = done + drawn, room * (4 if used < room // 2 else 1)
            return parts

        parts = [part for parts in in_parallel(job, threads) for part in parts]
        return Samples(np.concatenate([np.empty(0, np.int32), *parts]), lengths, cut)


@helper
def _mix(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def _uniform(counter: np.uint64) -> tuple[np.uint64, float]:
    counter += np.uint64(0x9E3779B97F4A7C15)
    return counter, float(_mix(counter) >> np.uint64(11)) * 2.0**-53


@helper
def _projector(out: Array, vector: Array) -> None:
    """out = v v^H, packed."""
    real, imaginary = vector[0], vector[1]
    for i in range(len(real)):
        row, plus, minus = out[i], real[i] + imaginary[i], imaginary[i] - real[i]
        for j in range(len(real)):
            row[j] = plus * real[j] + minus * imaginary[j]


@helper
def _apply(out: Array, operator: Array, vector: Array) -> float:
    """out = K^H v. Returns its squared norm."""
    clear(out)
    out_real, out_imaginary = out[0], out[1]
    for i in range(len(out_real)):
        x, y, real, imaginary = vector[0, i], vector[1, i], operator[0, i], operator[1, i]
        for j in range(len(out_real)):
            out_real[j] += real[j] * x + imaginary[j] * y
            out_imaginary[j] += real[j] * y - imaginary[j] * x
    return dot(out, out)


@kernel
def _draw(
    operators: Array, effects: Array, likely_first: Array, next_context: Array,
    start_context: int, starts: Array, start_weights: Array, forbidden: int,
    seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array,
    vectors: Array, projector: Array,
) -> tuple[int, int]:  # fmt: skip
    """Draw until `lengths` or `out` is full. Returns the number of whole sequences, and of their symbols."""
    vector, moved = vectors[0], vectors[1]
    used = 0
    for n in range(len(lengths)):
        counter = _mix(seed + _mix(np.uint64(first + n)))
        symbol, length, context = forbidden, 0, start_context
        while True:
            counter, left = _uniform(counter)
            if symbol == forbidden:  # the first try, or a fresh one
                pick = len(start_weights) - 1
                while pick > 0 and left >= start_weights[pick]:
                    left -= start_weights[pick]
                    pick -= 1
                assign(vector, starts[pick], 1.0)
                length, context = 0, start_context
                counter, left = _uniform(counter)
            _projector(projector, vector)
            found = False
            while not found:
                for symbol in likely_first[context]:
                    probability = dot(projector, effects[context, symbol])
                    if left < probability:
                        found = True
                        break
                    left -= probability
                else:  # rounding left the total just under 1
                    counter, left = _uniform(counter)
            if symbol == forbidden:
                continue
            if symbol == 0 or length == max_length:
                break
            if used + length == len(out):
                return n, used
            out[used + length] = symbol
            length += 1
            for a in range(operators.shape[2]):  # what is left of the draw picks the Kraus index
                norm = _apply(moved, operators[context, symbol, a], vector)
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
