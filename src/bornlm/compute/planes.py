"""How kernels hold matrices.

A complex D x D matrix is two *planes*, real and imaginary, shaped (2, P, P): P is D rounded up to a multiple
of 8, and the padding is zero.

A Hermitian matrix H is *packed* into one real plane, M = Re H + Im H. Nothing is lost, since Re H is symmetric
and Im H antisymmetric, and these identities make a product that ends in a Hermitian matrix half as costly:

    M = Re((1 - i) H)      M - i M^T = (1 - i) H      M^T + i M = (1 + i) H      tr(H H') = sum(M * M')
"""

from math import prod
from typing import Any

import numpy as np

from bornlm.compute.vector import BLOCK


def padded(memory: int) -> int:
    return -(-memory // BLOCK) * BLOCK


def zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """Like `np.zeros`, but starting on a cache line, so that no vector load straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """`array` as kernels want it: float32, contiguous, writable and on a cache line. Copies only if it must."""
    if array.dtype == np.float32 and array.flags.carray and array.ctypes.data % 64 == 0:
        return array
    result = zeros(*array.shape)
    result[...] = array
    return result


def pad(matrices: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Real (..., D, D) to (..., P, P)."""
    memory = matrices.shape[-1]
    result = zeros(*matrices.shape[:-2], padded(memory), padded(memory), dtype=dtype)
    result[..., :memory, :memory] = matrices
    return result


def to_planes(matrices: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Complex (..., D, D) to (..., 2, P, P)."""
    return pad(np.stack([matrices.real, matrices.imag], axis=-3), dtype)


def from_planes(planes: np.ndarray, memory: int) -> np.ndarray:
    return planes[..., 0, :memory, :memory] + 1j * planes[..., 1, :memory, :memory]


def pack(hermitian: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Hermitian (..., D, D) to real (..., P, P)."""
    return pad(hermitian.real + hermitian.imag, dtype)


def unpack(packed: np.ndarray, memory: int) -> np.ndarray:
    matrix = packed[..., :memory, :memory]
    return (matrix - 1j * matrix.swapaxes(-1, -2)) * (0.5 + 0.5j)
