"""A model file's weights and matrices, each in the smallest encoding that gives its numbers back exactly."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.instrument.rounding import bit_range, blocks_of, quantised

Arrays = dict[str, Array]

UNSIGNED = ("uint8", "uint16", "uint32")


def take(arrays: Arrays, name: str, dtypes: tuple[str, ...], shape: tuple[int | None, ...]) -> Array:
    """Remove an array from those of a file, so that it is freed once it is decoded. None stands for any length."""
    array = arrays.pop(name)
    if array.dtype.name not in dtypes:
        raise BornlmError(f"its array {name} holds {array.dtype}, not {' or '.join(dtypes)}")
    if array.ndim != len(shape) or any(n not in (None, found) for n, found in zip(shape, array.shape, strict=True)):
        raise BornlmError(f"the arrays' shapes do not fit together: {name} is {array.shape}")
    return array


def encode_weights(name: str, values: Array) -> Mapping[str, Array]:
    """As codes, if the values' bits lie on a grid of under 2^32 points: bits = (base + code) << shift, or 0 for 0."""
    bits = values.view(np.uint64)
    used = int(np.bitwise_or.reduce(bits))
    shift = (used & -used).bit_length() - 1 if used else 0
    least, greatest = bit_range(values)
    base = max((least >> shift) - 1, 0)
    dtype = np.min_scalar_type((greatest >> shift) - base)
    if dtype.name not in UNSIGNED:
        return {name: values}
    codes = np.empty(len(values), dtype)
    for block in blocks_of(bits):
        codes[block] = np.maximum(bits[block] >> shift, base) - base
    return {name: codes, f"{name}.grid": np.array([base, shift], np.uint64)}


def decode_weights(name: str, arrays: Arrays) -> Array:
    if f"{name}.grid" in arrays:
        base, shift = take(arrays, f"{name}.grid", ("uint64",), (2,))
        codes = take(arrays, name, UNSIGNED, (None,))
        bits = np.empty(len(codes), np.uint64)
        for block in blocks_of(codes):
            points = np.add(codes[block], base, out=bits[block])
            points <<= shift
            points[codes[block] == 0] = 0
        values = bits.view(np.float64)
    else:
        values = take(arrays, name, ("float64",), (None,))
    if not all(values[block].min() >= 0 and values[block].max() < np.inf for block in blocks_of(values)):
        raise BornlmError("a weight is negative, infinite or not a number")
    return values


def encode_bank(bank: Array, memory: int) -> Mapping[str, Array]:
    """In 8 bits if it has been rounded to them, and otherwise in single precision."""
    bank = bank[..., :memory, :memory]
    codes, scales = np.empty(bank.shape, np.int8), np.empty((len(bank), 1, 1, 1, 1), np.float32)
    for block in blocks_of(bank):
        codes[block], scales[block] = quantised(bank[block])
        if not (np.isfinite(scales[block]).all() and np.array_equal(codes[block] * scales[block], bank[block])):
            return {"bank": bank}
    return {"bank": codes, "bank.scales": scales.ravel()}


def decode_bank(arrays: Arrays, memory: int) -> Array:
    if "bank.scales" not in arrays:
        return take_planes(arrays, "bank", (None, None, 2, memory, memory))
    codes = take(arrays, "bank", ("int8",), (None, None, 2, memory, memory))
    scales = take(arrays, "bank.scales", ("float32",), (len(codes),)).reshape(-1, 1, 1, 1, 1)
    bank = planes.zeros(*codes.shape[:3], *(planes.padded(memory),) * 2)
    for block in blocks_of(codes):
        np.multiply(codes[block], scales[block], out=bank[block, ..., :memory, :memory])
    return bank


def take_planes(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Array:
    """Single-precision matrices, with the padding that kernels want."""
    return planes.pad(take(arrays, name, ("float32",), shape))
