"""What samplers are written in: random numbers from a counter, and pure states, held as (2, P) planes."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import clear, dot
from bornlm.compute.jit import helper


@helper
def _mix(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def stream(seed: np.uint64, index: int) -> np.uint64:
    """The first counter of a seed's sequence number `index`."""
    return _mix(seed + _mix(np.uint64(index)))


@helper
def uniform(counter: np.uint64) -> tuple[np.uint64, float]:
    counter += np.uint64(0x9E3779B97F4A7C15)
    return counter, float(_mix(counter) >> np.uint64(11)) * 2.0**-53


@helper
def pick(weights: Array, draw: float) -> int:
    """The index that a uniform draw chooses, among weights that sum to one."""
    index = len(weights) - 1
    while index > 0 and draw >= weights[index]:
        draw -= weights[index]
        index -= 1
    return index


@helper
def project(out: Array, vector: Array) -> None:
    """out = v v^H, packed."""
    real, imaginary = vector[0], vector[1]
    for i in range(len(real)):
        row, plus, minus = out[i], real[i] + imaginary[i], imaginary[i] - real[i]
        for j in range(len(real)):
            row[j] = plus * real[j] + minus * imaginary[j]


@helper
def apply(out: Array, operator: Array, vector: Array) -> float:
    """out = K^H v. Returns its squared norm."""
    clear(out)
    out_real, out_imaginary = out[0], out[1]
    for i in range(len(out_real)):
        x, y, real, imaginary = vector[0, i], vector[1, i], operator[0, i], operator[1, i]
        for j in range(len(out_real)):
            out_real[j] += real[j] * x + imaginary[j] * y
            out_imaginary[j] += real[j] * y - imaginary[j] * x
    return dot(out, out)
