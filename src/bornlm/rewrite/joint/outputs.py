"""From inputs to their likeliest outputs: search with one model, weigh the paths by all, and sum each output's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, raise_if_cancelled, share_out, thread_count
from bornlm.inference.beam import mix
from bornlm.rewrite.joint.acceptors import LinkIndex
from bornlm.rewrite.joint.readings import ReadingModel
from bornlm.rewrite.joint.runs import Runs
from bornlm.rewrite.joint.search import BeamSize, search

NARROW = BeamSize(width=12, least_share=1e-3)
_PATHS_IN_A_BATCH = 1 << 19  # counted at each symbol


class Outputs(NamedTuple):
    """Input by input, and the likeliest first."""

    inputs: Array
    symbols: Runs
    probabilities: Array


def beam_for(k: int) -> BeamSize:
    """A list of several outputs has to reach unlikely ones, so only its width limits the search."""
    return NARROW if k == 1 else BeamSize(max(2 * NARROW.width, 3 * k), 1e-15)


class OutputFinder:
    """For one direction."""

    def __init__(self, models: Sequence[ReadingModel], links: Array, most_silent: int, backwards: bool) -> None:
        reads, self._writes = (links[:, 1:], links[:, :1]) if backwards else (links[:, :1], links[:, 1:])
        self._guide, self._judges = models[0], [model for model in models[1:] if model.reading.weights[backwards]]
        self._index = LinkIndex(reads[:, ::-1] if self._guide.reading.mirrored else reads, most_silent)
        self._backwards, self._rounds = backwards, 1 + backwards * most_silent
        self._itself = np.arange(links.max() + 1)[:, None]

    def find(self, inputs: Runs, k: int, beam: BeamSize) -> list[Outputs]:
        """Up to k outputs for each input, in batches. An empty output is never one of them."""
        costs = (inputs.lengths + 2) * beam.width * self._rounds
        threads = thread_count(costs.sum(), least=20_000)
        bounds = share_out(costs, threads * int(1 + costs.sum() // (threads * _PATHS_IN_A_BATCH)))
        batches = [rows for rows in np.split(np.arange(len(costs)), bounds[1:-1]) if len(rows)]
        self._guide.instrument.arrays  # noqa: B018 (it is made once, before the threads need it)

        def job(thread: int) -> list[Outputs]:
            return [self._find_batch(inputs, rows, k, beam) for rows in batches[thread::threads]]

        return [outputs for some in in_parallel(job, threads) for outputs in some]

    def _find_batch(self, inputs: Runs, rows: Array, k: int, beam: BeamSize) -> Outputs:
        raise_if_cancelled()
        mirrored = self._guide.reading.mirrored
        acceptors = self._index.acceptors(inputs.take(rows).spelled(self._itself, mirrored=mirrored, ends=2))
        owners, paths, logprobs, stands_for = search(self._guide.instrument.arrays, acceptors, beam)
        paths = paths.mirrored() if mirrored else paths
        written = paths.spelled(self._writes)
        kept = np.flatnonzero(written.lengths)
        owners, logprobs, stands_for = owners[kept], logprobs[kept], stands_for[kept]

        scores = self._guide.reading.weights[self._backwards] * logprobs
        if len(rivals := np.flatnonzero(np.bincount(owners)[owners] > 1)):
            judged = paths.take(kept[rivals])
            for model in self._judges:
                scores[rivals] += model.reading.weights[self._backwards] * model.logprobs(judged)
        # The paths that were found have only a part of the probability, which the search has estimated.
        found = np.exp(_log_totals(logprobs, owners) - _log_totals(logprobs + stands_for, owners))
        shares = found * np.exp(scores - _log_totals(scores, owners))

        keys = np.empty(len(kept), np.uint64)
        _name_outputs(keys, owners, written, kept)
        _, firsts, output_of = np.unique(keys, return_index=True, return_inverse=True)
        owners, probabilities = owners[firsts], np.bincount(output_of, shares, len(firsts))
        order = np.lexsort((firsts, -probabilities, owners))
        best = order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < k]
        return Outputs(rows[owners[best]], written.take(kept[firsts[best]]), np.minimum(probabilities[best], 1))


def _log_totals(logs: Array, owners: Array) -> Array:
    """For each item, the logarithm of the sum over its owner's items, which are next to each other."""
    is_first = np.diff(owners, prepend=-1) != 0
    groups = np.cumsum(is_first) - 1
    largest = np.maximum.reduceat(logs, np.flatnonzero(is_first))[groups]
    return largest + np.log(np.bincount(groups, np.exp(logs - largest))[groups])


@kernel
def _name_outputs(keys: Array, owners: Array, written: Runs, rows: Array) -> None:
    """A key for each of the `rows`, which is the same where the input and the output are."""
    for n, row in enumerate(rows):
        key = mix(np.uint64(0), owners[n])
        for symbol in written.values[written.offsets[row] : written.offsets[row + 1]]:
            key = mix(key, symbol)
        keys[n] = key
