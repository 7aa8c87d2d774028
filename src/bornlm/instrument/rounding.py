"""Rounding a trained instrument to the numbers that a model file holds compactly.

Saving never rounds. It finds out whether arrays have been rounded as they are here, so a model and its file agree.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import TypeVar

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.instrument.core import Instrument

Bits = TypeVar("Bits", int, Array)

SMALL_BANK_BYTES = 256 * 1024  # a bank below this stays in single precision, as a tiny model may need exact rotations
_LARGEST_CODE = 127
_GRID_POINTS = 2**16 - 1  # zero takes the last 16-bit code
_NUMBERS_IN_A_BLOCK = 1 << 16


def rounded(instrument: Instrument) -> Instrument:
    """The instrument that training hands over. Rounding it again changes nothing.

    A derived `left` meets the constraint whatever the bank and the weights are, so they go to 8 and 16 bits.
    An n-gram's weights go to single precision. Any other instrument is returned as it is.
    """
    automaton, bank = instrument.automaton, instrument.bank
    if instrument.is_ngram:
        weights, backoffs = (x.astype(np.float32).astype(np.float64) for x in (automaton.weights, automaton.backoffs))
    elif instrument.left is None:
        weights, backoffs = _on_a_grid(automaton.weights), _on_a_grid(automaton.backoffs)
        if bank[..., : instrument.memory, : instrument.memory].nbytes >= SMALL_BANK_BYTES:
            bank = _in_eight_bits(bank)
    else:
        return instrument
    return replace(instrument, bank=bank, automaton=automaton._replace(weights=weights, backoffs=backoffs))


def blocks_of(array: Array) -> Iterator[slice]:
    """Runs of rows whose temporary copies stay in the processor's cache."""
    rows = max(1, _NUMBERS_IN_A_BLOCK // max(1, prod(array.shape[1:])))
    return (slice(first, first + rows) for first in range(0, len(array), rows))


def quantised(rows: Array) -> tuple[Array, Array]:
    """Rows of a bank as int8 codes, and the float32 scale by which each row's codes are multiplied.

    A scale has 16 significant bits, so those products are exact, and they give the same codes and scales again.
    """
    largest = np.abs(rows).max(axis=(1, 2, 3, 4), keepdims=True)
    scales = ((largest / np.float32(_LARGEST_CODE)).view(np.uint32) & np.uint32(0xFFFFFF00)).view(np.float32)
    with np.errstate(invalid="ignore"):  # a row that is not finite keeps a scale that is not
        codes = np.rint(rows / np.where(scales > 0, scales, np.inf)).clip(-_LARGEST_CODE, _LARGEST_CODE)
        return codes.astype(np.int8), scales


def bit_range(values: Array) -> tuple[int, int]:
    """The least and the greatest of the float64 values that are not zero, with their bits read as whole numbers."""
    bits = values.view(np.uint64)
    # Subtracting one wraps zero round to the top.
    least = min(int((bits[block] - np.uint64(1)).min()) for block in blocks_of(bits)) + 1
    greatest = int(bits.max())
    return min(least, greatest), greatest


def _in_eight_bits(bank: Array) -> Array:
    result = planes.zeros(*bank.shape)
    for block in blocks_of(bank):
        np.multiply(*quantised(bank[block]), out=result[block])
    return result


def _on_a_grid(values: Array) -> Array:
    """Round away as few low bits as will leave at most 65,535 possible values from the least to the greatest.

    A float's bits are close to a multiple of its logarithm, so this grid is logarithmic. Unlike one made with `exp`,
    it is the same on every machine. Zero stays zero, and nothing else becomes it.
    """
    result = np.abs(values)  # a zero may have its sign bit set
    least, greatest = bit_range(result)
    shift = 0
    while _nearest_point(greatest, shift) - _nearest_point(least, shift) >= _GRID_POINTS:
        shift += 1
    bits = result.view(np.uint64)
    for block in blocks_of(bits):
        bits[block] = np.maximum(_nearest_point(bits[block], shift), bits[block] > 0) << shift
    return result


def _nearest_point(bits: Bits, shift: int) -> Bits:
    return (bits + (1 << shift >> 1)) >> shift
