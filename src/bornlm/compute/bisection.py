"""Binary search in part of a rising array, with no branch for the processor to guess."""

from numpy import ndarray as Array

from bornlm.compute.jit import helper


@helper
def first_above(values: Array, first: int, stop: int, limit: float) -> int:
    """The first place in `first:stop` whose value exceeds `limit`, or else the last. For an empty range, `first`."""
    count = stop - first
    while count > 1:
        half = count >> 1
        first, count = first + half * (values[first + half - 1] <= limit), count - half
    return first


@helper
def place_of(values: Array, first: int, stop: int, wanted: int) -> int:
    """Where a whole number stands in `values[first:stop]`, or -1."""
    place = first_above(values, first, stop, wanted - 1)
    return place if place < stop and values[place] == wanted else -1
