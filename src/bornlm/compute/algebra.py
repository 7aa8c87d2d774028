"""The operations that kernels are written in. Layouts are those of `planes`; `work` is scratch space."""

from numpy import ndarray as Array

from bornlm.compute.jit import helper
from bornlm.compute.vector import (
    eliminate,
    flat,
    multiply,
    multiply_adjoint,
    multiply_packed,
    prefetch,
    transpose,
    transpose_negated,
)


@helper
def _assign(out: Array, values: Array, factor: float) -> None:
    factor = out.dtype.type(factor)
    for i in range(len(out)):
        out[i] = factor * values[i]


@helper
def _add(out: Array, values: Array, factor: float) -> None:
    factor = out.dtype.type(factor)
    for i in range(len(out)):
        out[i] += factor * values[i]


@helper
def dot(first: Array, second: Array) -> float:
    """Re tr(A^H B) for planes, tr(A B) for packed matrices."""
    first, second = flat(first), flat(second)
    total = first.dtype.type(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@helper
def assign(out: Array, values: Array, factor: float) -> None:
    """out = factor * values"""
    _assign(flat(out), flat(values), factor)


@helper
def add(out: Array, values: Array, factor: float) -> None:
    """out += factor * values"""
    _add(flat(out), flat(values), factor)


@helper
def scale(out: Array, factor: float) -> None:
    values, factor = flat(out), out.dtype.type(factor)
    for i in range(len(values)):
        values[i] *= factor


@helper
def clear(out: Array) -> None:
    values = flat(out)
    for i in range(len(values)):
        values[i] = 0


@helper
def prefetch_all(array: Array) -> None:
    """Start to bring a few matrices into the cache, a line of 64 bytes at a time."""
    values = flat(array)
    for i in range(0, min(len(values), 1024), 16):
        prefetch(values, i)


@helper
def trace(matrix: Array) -> float:
    total = 0.0
    for i in range(len(matrix)):
        total += matrix[i, i]
    return total


@helper
def adjoint(out: Array, matrix: Array) -> None:
    transpose(out[0], matrix[0])
    transpose_negated(out[1], matrix[1])


@helper
def turn(out: Array, matrix: Array) -> None:
    """out = (1 + i) * matrix"""
    real, imaginary, out_real, out_imaginary = flat(matrix[0]), flat(matrix[1]), flat(out[0]), flat(out[1])
    for i in range(len(real)):
        out_real[i] = real[i] - imaginary[i]
        out_imaginary[i] = real[i] + imaginary[i]


@helper
def unpack_turned(out: Array, packed: Array, factor: float) -> None:
    """out = (1 + i) * factor * H, as planes, for a packed H."""
    assign(out[1], packed, factor)
    transpose(out[0], out[1])


@helper
def push(out: Array, state: Array, operators: Array, work: Array) -> float:
    """One step forward: out = sum_a K_a^H state K_a, both packed. Returns its trace."""
    for a in range(len(operators)):
        multiply_packed(work[0], state, operators[a], False)
        multiply_adjoint(out, operators[a], work[0], a > 0)
    return trace(out)


@helper
def pull(out: Array, environment: Array, operators: Array, work: Array) -> None:
    """One step back: out = sum_a K_a environment K_a^H, both packed. At rank 1, they may be one array."""
    for a in range(len(operators)):
        adjoint(work[1], operators[a])
        multiply_packed(work[0], environment, work[1], False)
        multiply_adjoint(out, work[1], work[0], a > 0)


@helper
def add_effect(out: Array, operators: Array, work: Array) -> None:
    """out += sum_a K_a K_a^H, packed."""
    for a in range(len(operators)):
        turn(work[0], operators[a])
        adjoint(work[1], work[0])
        multiply(out, operators[a], work[1], True)


@helper
def inverse_cholesky(out: Array, packed: Array, memory: int) -> None:
    """out = L^-1, for the packed matrix L L^H of size `memory`. It is NaN unless that is positive definite."""
    transpose(out[1], packed)
    values, real, imaginary, half = flat(packed), flat(out[0]), flat(out[1]), out.dtype.type(0.5)
    for i in range(len(values)):
        real[i], imaginary[i] = half * (values[i] + imaginary[i]), half * (values[i] - imaginary[i])
    eliminate(out, memory)
