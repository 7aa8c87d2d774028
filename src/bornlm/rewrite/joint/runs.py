"""Many sequences of numbers, of different lengths, in one array."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel


class Runs(NamedTuple):
    """Run i is values[offsets[i]:offsets[i + 1]]."""

    values: Array  # int32
    offsets: Array  # int64

    @classmethod
    def sized(cls, values: Array, lengths: Array) -> "Runs":
        return cls(values.astype(np.int32, copy=False), np.append(0, np.cumsum(lengths)).astype(np.int64))

    @classmethod
    def of(cls, sequences: Sequence[Sequence], ids: Mapping) -> "Runs":
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        return cls.sized(np.fromiter(map(ids.__getitem__, chain.from_iterable(sequences)), np.int32), lengths)

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, rows: Array) -> "Runs":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.append(0, np.cumsum(lengths))
        return Runs(
            self.values[np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], lengths)], offsets
        )

    def spelled(self, table: Array, *, mirrored: bool = False, ends: int = 0) -> "Runs":
        """With each value replaced by that row of the table, less its padding, and so many 0s after each run.

        If `mirrored`, a run's values are taken from its last to its first.
        """
        out = Runs(
            np.empty(len(self.values) * table.shape[1] + ends * len(self.offsets) + 1, np.int32), 0 * self.offsets
        )
        _spell(out, self, np.ascontiguousarray(table, np.int32), mirrored, ends)
        return Runs(out.values[: out.offsets[-1]], out.offsets)

    def mirrored(self) -> "Runs":
        """Each run from its end to its start. No value may be 0."""
        return self.spelled(np.arange(self.values.max(initial=0) + 1)[:, None], mirrored=True)


@kernel
def _spell(out: Runs, runs: Runs, table: Array, mirrored: bool, ends: int) -> None:
    size = 0
    for run in range(len(runs.offsets) - 1):
        start, stop = runs.offsets[run], runs.offsets[run + 1]
        for place in range(start, stop):
            for value in table[runs.values[start + stop - 1 - place if mirrored else place]]:
                out.values[size] = value
                size += value != 0
        for _ in range(ends):
            out.values[size] = 0
            size += 1
        out.offsets[run + 1] = size
