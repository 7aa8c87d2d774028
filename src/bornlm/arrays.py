"""Checking an array that a caller gives."""

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError


def finite_array(name: str, value: object, axes: int, *, real: bool = False) -> Array:
    """As a non-empty array of single or double precision. One that already is such an array is not copied."""
    try:
        array = np.asarray(value)
    except ValueError:  # its rows differ in length
        array = np.empty(0)
    if array.dtype.kind not in "iuf" + "c" * (not real) or array.ndim != axes or not array.size:
        axes_in_words = "one axis" if axes == 1 else f"{axes} axes"
        raise BornlmError(f"{name} must be an array of {'real ' * real}numbers with {axes_in_words}")
    if not np.isfinite(array).all():
        raise BornlmError(f"{name} holds a number that is not finite")
    if array.dtype in (np.float32, np.complex64):
        return array
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)
