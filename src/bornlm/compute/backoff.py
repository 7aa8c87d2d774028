"""Looking a symbol up in an automaton with back-off, laid out as `instrument.routes` describes."""

from numpy import ndarray as Array

from bornlm.compute.jit import helper


@helper
def find_entry(
    rows: Array, parents: Array, backoffs: Array, listed: Array, context: int, symbol: int
) -> tuple[int, float]:
    """A symbol's entry in a context, and the product of the back-off weights on the way to it."""
    weight = 1.0
    while parents[context] >= 0:
        low, high = rows[context], rows[context + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if listed[middle] < symbol else (low, middle)
        if low < rows[context + 1] and listed[low] == symbol:
            return low, weight
        weight, context = weight * backoffs[context], parents[context]
    return rows[context] + symbol, weight
