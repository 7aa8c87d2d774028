"""A model file's automaton: a stream of bytes if its contexts are histories, and otherwise its own arrays.

Among histories, every context but the first is *created* by an entry: it is that entry's context followed by its
symbol. Its parent is where the shorter entry leads, and an entry that creates nothing leads there too. So the stream
only says which of its parent's entries a context lists, and which of those create a context or change the operator.
docs/model-file.md gives the layout.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.compute.threads import raise_if_cancelled
from bornlm.compute.vector import prefetch
from bornlm.errors import BornlmError
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.model.stored_numbers import UNSIGNED, Arrays, decode_weights, encode_weights, take

INDICES = ("rows", "parents", "symbols", "targets", "operators")

# An entry's code is its gap, shifted up past these flags.
_CREATES, _OWN_OPERATOR, _FLAG_BITS = 1, 2, 2
_LONGEST_NUMBER = 5  # bytes, of seven bits each
_LARGEST_INDEX = 2**31 - 1
_BYTES_IN_A_CALL = 1 << 22
_LOOK_AHEAD = 12  # contexts


class _Cursor(NamedTuple):
    """Where a kernel stopped. `context` is -1 if it found that it cannot go on."""

    context: int  # the next to be done
    created: int  # how many contexts exist so far
    position: int  # in the stream


def encode_automaton(automaton: ContextAutomaton) -> Mapping[str, Array]:
    arrays = {**encode_weights("weights", automaton.weights), **encode_weights("backoffs", automaton.backoffs)}
    if (stream := _stream_of(automaton)) is not None:
        return {**arrays, "histories": stream}
    return arrays | {name: _narrowed(getattr(automaton, name)) for name in INDICES}


def decode_automaton(arrays: Arrays) -> ContextAutomaton:
    weights, backoffs = decode_weights("weights", arrays), decode_weights("backoffs", arrays)
    if "histories" in arrays:
        return _automaton_of(take(arrays, "histories", ("uint8",), (None,)), weights, backoffs)
    indices = {name: take(arrays, name, (*UNSIGNED, "int32"), (None,)).astype(np.int32, copy=False) for name in INDICES}
    return ContextAutomaton.checked(backoffs=backoffs, weights=weights, **indices)


def _narrowed(indices: Array) -> Array:
    dtype = np.min_scalar_type(int(indices.max()))
    return indices.astype(dtype) if indices.min() >= 0 and dtype.itemsize < indices.itemsize else indices


def _stream_of(automaton: ContextAutomaton) -> Array | None:
    """None unless the stream would give this very automaton back."""
    buffer = np.empty(_BYTES_IN_A_CALL + _LONGEST_NUMBER * (2 * automaton.alphabet + 1), np.uint8)
    cursor, stream = _Cursor(0, 1, 0), bytearray()
    while 0 <= cursor.context < len(automaton.parents):
        raise_if_cancelled()
        cursor = _Cursor(*_write_contexts(automaton, buffer, cursor, _BYTES_IN_A_CALL))
        stream += buffer[: cursor.position].data
    return None if cursor.context < 0 else np.frombuffer(stream, np.uint8)


def _automaton_of(stream: Array, weights: Array, backoffs: Array) -> ContextAutomaton:
    contexts, entries = len(backoffs), len(weights)
    if not (0 < contexts < _LARGEST_INDEX and 0 < entries <= _LARGEST_INDEX):
        raise BornlmError("the arrays' shapes do not fit together")
    rows, parents = np.empty(contexts + 1, np.int32), np.empty(contexts, np.int32)
    symbols, targets, operators, shorter = (np.empty(entries, np.int32) for _ in range(4))
    rows[0], parents[0] = 0, -1
    automaton = ContextAutomaton(rows, parents, backoffs, symbols, targets, operators, weights, shorter)
    cursor = _Cursor(0, 1, 0)
    while 0 <= cursor.context < contexts:
        raise_if_cancelled()
        cursor = _Cursor(*_read_contexts(automaton, stream, cursor, _BYTES_IN_A_CALL))
    if cursor != (contexts, contexts, len(stream)) or rows[-1] != entries or not automaton.alphabet:
        raise BornlmError("its histories do not describe its contexts and entries")
    return automaton


@kernel
def _write_contexts(automaton: ContextAutomaton, buffer: Array, cursor: _Cursor, budget: int) -> tuple[int, int, int]:
    """Write whole contexts from the start of `buffer`, until they pass `budget` bytes. Returns the next cursor."""
    rows, parents, targets, operators = automaton.rows, automaton.parents, automaton.targets, automaton.operators
    context, created, position = cursor.context, cursor.created, 0
    while context < len(parents) and position < budget:
        if context >= created:
            return -1, 0, 0
        position = _write_number(buffer, position, np.int64(rows[context + 1] - rows[context]))
        candidate = np.int64(rows[parents[context]]) if context else 0
        for entry in range(rows[context], rows[context + 1]):
            code, inherited_target, inherited_operator = 0, 0, 0
            if context:
                shorter = automaton.shorter[entry]
                code, candidate = (shorter - candidate) << _FLAG_BITS, shorter + 1
                inherited_target, inherited_operator = targets[shorter], operators[shorter]
            if targets[entry] != inherited_target:
                if targets[entry] != created or parents[created] != inherited_target:
                    return -1, 0, 0
                code, created = code | _CREATES, created + 1
            if operators[entry] != inherited_operator:
                position = _write_number(buffer, position, code | _OWN_OPERATOR)
                code = operators[entry]
            position = _write_number(buffer, position, code)
        context += 1
    return context, created, position


@kernel
def _read_contexts(automaton: ContextAutomaton, stream: Array, cursor: _Cursor, budget: int) -> tuple[int, int, int]:
    """Fill in whole contexts, until they pass `budget` bytes. Returns the next cursor. No byte is trusted."""
    rows, parents, symbols = automaton.rows, automaton.parents, automaton.symbols
    targets, operators = automaton.targets, automaton.operators
    context, created, position = cursor
    while context < len(parents) and position < cursor.position + budget:
        first = rows[context]
        count, position = _read_number(stream, position)
        if context >= created or count < 0 or first + count > len(symbols):
            return -1, 0, 0
        rows[context + 1] = first + count
        if context + 2 * _LOOK_AHEAD < created:  # parents lie all over memory, and waiting for them is most of the cost
            prefetch(rows, parents[context + 2 * _LOOK_AHEAD])
            soon = rows[min(parents[context + _LOOK_AHEAD], context)]
            prefetch(symbols, soon)
            prefetch(targets, soon)
            prefetch(operators, soon)
        # The first context chooses its entries from the alphabet, which is as long as its row.
        candidate, stop = 0, count
        if context:
            candidate, stop = rows[parents[context]], rows[parents[context] + 1]
        for entry in range(first, first + count):
            code, position = _read_number(stream, position)
            candidate += code >> _FLAG_BITS
            if code < 0 or candidate >= stop:
                return -1, 0, 0
            shorter, symbol, target, operator = -1, candidate, 0, 0
            if context:
                shorter, symbol = candidate, symbols[candidate]
                target, operator = targets[candidate], operators[candidate]
            if code & _CREATES:
                if created == len(parents):
                    return -1, 0, 0
                parents[created], target, created = target, created, created + 1
            if code & _OWN_OPERATOR:
                operator, position = _read_number(stream, position)
                if not 0 <= operator <= _LARGEST_INDEX:
                    return -1, 0, 0
            automaton.shorter[entry], symbols[entry] = shorter, symbol
            targets[entry], operators[entry] = target, operator
            candidate += 1
        context += 1
    return context, created, position


@helper
def _write_number(buffer: Array, position: int, number: int) -> int:
    """Seven bits to a byte, lowest first; every byte but the last has its top bit set. Returns the next position."""
    while number >= 0x80:
        buffer[position], position, number = number & 0x7F | 0x80, position + 1, number >> 7
    buffer[position] = number
    return position + 1


@helper
def _read_number(stream: Array, position: int) -> tuple[int, int]:
    """The number, or -1 if it is too long or the stream ends in it, and the next position."""
    number = shift = 0
    while position < len(stream) and shift < 7 * _LONGEST_NUMBER:
        byte = int(np.int64(stream[position]))
        number, position, shift = number | (byte & 0x7F) << shift, position + 1, shift + 7
        if byte < 0x80:
            return number, position
    return -1, position
