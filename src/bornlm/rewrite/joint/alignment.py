"""Giving each source symbol its chunk of the target, by expectation-maximisation of P(chunk | symbol).

A pair's lattice has a row for each number of source symbols that have been read, and a cell in it for each number of
target symbols that those can have written.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.inference.beam import KeyTable, find_or_add, new_key_table
from bornlm.rewrite.joint.runs import Runs

PASSES = 10
LONG_CHUNK = 0.1  # the factor for each symbol of a chunk after its first, without which long chunks take over
REACH = 64  # an alignment strays no further than this from the diagonal, so the work is linear in a pair's length
_BAND = 2 * REACH + 1
_CELLS_IN_A_CALL = 1 << 21
_TIE = 1e-6  # scores this close are equal, so that rounding does not decide which of two letters is silent


class _Lattices(NamedTuple):
    sources: Runs
    targets: Runs
    chunks: Array  # (target symbols + 1, longest chunk + 1): a number for the chunk of each start and length
    numbers: KeyTable  # from a symbol and a chunk to the number of that link
    link_count: Array  # (1)
    link_symbols: Array
    link_lengths: Array
    links: Array  # (longest source, _BAND, longest chunk + 1): those that leave each cell of the latest pair, or -1
    cells: Array  # (2, longest source + 1, _BAND)
    scales: Array  # (longest source + 1)


def align(sources: Runs, targets: Runs, longest_chunk: int) -> Array:
    """The length of each source symbol's chunk. No target may be over `longest_chunk` times as long as its source."""
    lattices = _lattices(sources, targets, longest_chunk)
    cells = np.cumsum(sources.lengths * np.minimum(targets.lengths + 1, _BAND))
    batches = np.split(np.arange(len(cells)), np.flatnonzero(np.diff(cells // _CELLS_IN_A_CALL)) + 1)
    priors = np.append(1.0, LONG_CHUNK ** np.arange(longest_chunk))
    shares = np.ones(len(lattices.link_symbols))
    for _ in range(PASSES):
        counts = np.zeros(len(shares))
        for pairs in batches:
            _count(lattices, pairs, shares, priors, counts)
        used = lattices.link_count[0]
        symbols, counts = lattices.link_symbols[:used], counts[:used] + 1e-12
        shares = counts / np.bincount(symbols, counts)[symbols]
    scores, lengths = np.log(shares * priors[lattices.link_lengths[:used]]), np.empty(len(sources.values), np.int64)
    for pairs in batches:
        _choose(lattices, pairs, scores, lengths)
    return lengths


def _lattices(sources: Runs, targets: Runs, longest_chunk: int) -> _Lattices:
    symbols = np.append(targets.values, np.zeros(longest_chunk, np.int32))
    chunks = np.zeros((len(targets.values) + 1, longest_chunk + 1), np.int64)
    for length in range(1, longest_chunk + 1):
        keys = chunks[:, length - 1] << 32 | symbols[length - 1 :][: len(chunks)]
        chunks[:, length] = chunks.max() + 1 + np.unique(keys, return_inverse=True)[1]
    arcs = (sources.lengths * np.minimum(targets.lengths + 1, _BAND)).sum() * (longest_chunk + 1)
    most, rows = int(min(arcs, (sources.values.max() + 1) * (chunks.max() + 1))), sources.lengths.max() + 1
    return _Lattices(
        sources,
        targets,
        chunks,
        numbers=new_key_table(most),
        link_count=np.zeros(1, np.int64),
        link_symbols=np.zeros(most, np.int32),
        link_lengths=np.zeros(most, np.int32),
        links=np.empty((rows, _BAND, longest_chunk + 1), np.int32),
        cells=np.empty((2, rows, _BAND)),
        scales=np.empty(rows),
    )


@helper
def _row(lattices: _Lattices, pair: int, read: int) -> tuple[int, int]:
    """The fewest target symbols that the first `read` source symbols can have written, and the number of cells."""
    source = lattices.sources.offsets[pair + 1] - lattices.sources.offsets[pair]
    target = lattices.targets.offsets[pair + 1] - lattices.targets.offsets[pair]
    longest, middle = lattices.chunks.shape[1] - 1, read * target // source
    fewest = max(0, target - longest * (source - read), middle - REACH)
    return fewest, min(target, longest * read, middle + REACH) + 1 - fewest


@helper
def _find_links(lattices: _Lattices, pair: int) -> int:
    """Fill in `links`, and return the length of the pair's source."""
    first, start = lattices.sources.offsets[pair], lattices.targets.offsets[pair]
    for read in range(lattices.sources.offsets[pair + 1] - first):
        (fewest, width), (next_fewest, next_width) = _row(lattices, pair, read), _row(lattices, pair, read + 1)
        symbol = lattices.sources.values[first + read]
        for cell in range(width):
            for length in range(lattices.chunks.shape[1]):
                link = -1
                if 0 <= fewest + cell + length - next_fewest < next_width:
                    key = np.uint64(np.int64(symbol) << 32 | lattices.chunks[start + fewest + cell, length])
                    link = find_or_add(lattices.numbers, key, lattices.link_count[0])
                    if link == lattices.link_count[0]:
                        lattices.link_symbols[link], lattices.link_lengths[link] = symbol, length
                        lattices.link_count[0] += 1
                lattices.links[read, cell, length] = link
    return lattices.sources.offsets[pair + 1] - first


@kernel
def _count(lattices: _Lattices, pairs: Array, shares: Array, priors: Array, counts: Array) -> None:
    """Add each link's expected count, by the forward-backward algorithm. Each row is scaled to sum to one."""
    ahead, behind, scales = lattices.cells[0], lattices.cells[1], lattices.scales
    for pair in pairs:
        rows = _find_links(lattices, pair)
        ahead[0, 0] = behind[rows, 0] = 1.0
        for read in range(rows):
            (fewest, width), (next_fewest, next_width) = _row(lattices, pair, read), _row(lattices, pair, read + 1)
            total = 0.0
            for cell in range(next_width):
                ahead[read + 1, cell] = 1e-200  # so that no row is lost to underflow
                total += 1e-200
            for cell in range(width):
                for length, link in enumerate(lattices.links[read, cell]):
                    if link >= 0:
                        mass = ahead[read, cell] * shares[link] * priors[length]
                        ahead[read + 1, fewest + cell + length - next_fewest] += mass
                        total += mass
            scales[read] = 1 / total
            for cell in range(next_width):
                ahead[read + 1, cell] *= scales[read]
        for read in range(rows - 1, -1, -1):
            (fewest, width), (next_fewest, _) = _row(lattices, pair, read), _row(lattices, pair, read + 1)
            for cell in range(width):
                behind[read, cell] = 0.0
                for length, link in enumerate(lattices.links[read, cell]):
                    if link >= 0:
                        rest = behind[read + 1, fewest + cell + length - next_fewest] * scales[read]
                        rest *= shares[link] * priors[length]
                        behind[read, cell] += rest
                        counts[link] += ahead[read, cell] * rest


@kernel
def _choose(lattices: _Lattices, pairs: Array, scores: Array, lengths: Array) -> None:
    """Viterbi's algorithm, from the end. Of two equal alignments, it takes the one that writes sooner."""
    best, choices = lattices.cells[0], lattices.cells[1]
    for pair in pairs:
        rows = _find_links(lattices, pair)
        best[rows, 0] = 0.0
        for read in range(rows - 1, -1, -1):
            (fewest, width), (next_fewest, _) = _row(lattices, pair, read), _row(lattices, pair, read + 1)
            for cell in range(width):
                best[read, cell] = -np.inf
                for length, link in enumerate(lattices.links[read, cell]):
                    if link >= 0:
                        score = scores[link] + best[read + 1, fewest + cell + length - next_fewest]
                        if score > best[read, cell] - _TIE:
                            best[read, cell], choices[read, cell] = score, length
        written = 0
        for read in range(rows):
            length = int(choices[read, written - _row(lattices, pair, read)[0]])
            lengths[lattices.sources.offsets[pair] + read] = length
            written += length
