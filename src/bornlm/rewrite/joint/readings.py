"""The language models of a joint transducer. Each reads an aligned pair in its own way.

A *link* is a source symbol with its chunk of the target. A table of links has a row for each, of the symbol and then
the chunk, padded with 0. Row 0 is the end, and is all 0.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument import Instrument
from bornlm.instrument.scoring import token_logprobs
from bornlm.rewrite.joint.runs import Runs

_MOST_SORTED = 500  # source symbols; any rarer ones count as consonants


class Reading(NamedTuple):
    name: str
    tokens: Array  # (links, 1 or 2): what the model reads for each link, padded with 0
    mirrored: bool  # whether it reads from right to left
    weights: tuple[float, float]  # the power of its probability when rewriting forwards, and backwards

    def text_of(self, paths: Runs) -> Runs:
        """Sequences of links as the model reads them, each with its end symbol."""
        return paths.spelled(self.tokens, mirrored=self.mirrored, ends=1)


class ReadingModel(NamedTuple):
    reading: Reading
    instrument: Instrument

    def logprobs(self, paths: Runs) -> Array:
        symbols, offsets = self.reading.text_of(paths)
        return np.add.reduceat(token_logprobs(self.instrument, symbols, offsets[:-1], offsets[1:]), offsets[:-1])


class PlannedReading(NamedTuple):
    reading: Reading
    order: int
    has_memory: bool = False


def plan_readings(links: Array, paths: Runs) -> list[PlannedReading]:
    """The first reads the links themselves, and guides the search. The weights were fitted on dev lexicons.

    Their mistakes differ. The second shares what it learns among all links with one chunk. The next three see further
    than an n-gram of links can, as stress and vowel harmony need, because they ignore half of the word. The last has
    one link for a context and leaves the rest to its quantum memory, which then adds more than beside a long context.
    """
    numbers, symbols = np.arange(len(links)), links[:, 0]
    chunks = np.unique(links[:, 1:], axis=0, return_inverse=True)[1].ravel()
    vowel, other = find_vowels(paths.spelled(links[:, :1], ends=1).values)[symbols], len(links)

    def reading(name: str, columns: list[Array], weights: tuple[float, float], mirrored: bool = False) -> Reading:
        """The tokens are renumbered from 1, with no gaps."""
        tokens = np.column_stack(columns)
        tokens[0] = 0
        tokens = np.unique(tokens, return_inverse=True)[1].reshape(tokens.shape).astype(np.int32)
        return Reading(name, tokens, mirrored, weights)

    vowel_chunks, consonants = np.where(vowel, 1 + chunks, other + 1), np.where(vowel, other, numbers)
    planned = [
        PlannedReading(reading("links", [numbers], (0.16, 0.2), mirrored=True), order=5),
        PlannedReading(reading("symbols and chunks", [symbols, other + chunks], (0.29, 0.35)), order=10),
        PlannedReading(reading("vowels' chunks in place", [vowel_chunks], (0.24, 0.15), mirrored=True), order=10),
        PlannedReading(reading("consonants in place", [consonants], (0.23, 0.08)), order=7),
        PlannedReading(reading("vowels alone", [np.where(vowel, numbers, 0)], (0.14, 0.0)), order=7),
        PlannedReading(reading("links with a memory", [numbers], (0.33, 0.3), mirrored=True), order=2, has_memory=True),
    ]
    return [plan for plan in planned if plan.reading.tokens.any()]  # an alphabet of one letter may have no vowel


def find_vowels(text: Array) -> Array:
    """A mask of the symbols, which are numbered from 1, of a text in which 0 ends each word.

    Vowels and consonants tend to alternate, so the lowest eigenvector of the normalised matrix of neighbours separates
    them. The vowels are the side whose symbols are the more frequent. In any other script this is still a fair split.
    """
    counts = np.bincount(text)
    common = 1 + np.argsort(-counts[1:], kind="stable")[:_MOST_SORTED]
    places = np.zeros(len(counts), np.int64)
    places[common], size = np.arange(1, len(common) + 1), len(common) + 1
    neighbours = np.bincount(places[text[:-1]] * size + places[text[1:]], minlength=size**2).reshape(size, size)[1:, 1:]
    neighbours = (neighbours + neighbours.T) * (1 - np.eye(len(common)))
    degrees = neighbours.sum(1) + 1e-9
    side = np.linalg.eigh(neighbours / np.sqrt(np.outer(degrees, degrees))).eigenvectors[:, 0] > 0
    crowding = [(degrees[half] ** 2).sum() / max(degrees[half].sum(), 1e-9) for half in (side, ~side)]
    vowels = np.zeros(len(counts), bool)
    vowels[common] = side if crowding[0] >= crowding[1] else ~side
    return vowels
