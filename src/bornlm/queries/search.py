"""The most probable matches.

No completion of a prefix is more probable than tr(rho E). A beam search keeps the prefixes with the highest such
bounds, and its result is proven if every prefix that it dropped was bounded below the k-th match found. Until
then it is run again with a wider beam, which skips whatever is bounded below the matches already known.
"""

import warnings
from collections.abc import Set
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, BornlmWarning, whole_number
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.prefixes import PrefixExtender
from bornlm.text import Vocabulary

BUDGET = 300_000  # prefixes
MAX_MATCHES = 100_000
BEAM_BYTES = 1 << 30
LEVEL_COST = 16  # a step of a narrower beam takes as long as one of this width
SLACK = 2e-6  # in a logarithm, for the error in the environments


class Match(NamedTuple):
    sequence: str
    logprob: float
    share: float  # its probability, given that the pattern matches
    proven: bool  # whether it is certain that no match that is missing from the list beats it


class Texts(NamedTuple):
    """What a search found: sequences of labels, best first, with the logarithms of their masses."""

    found: dict[tuple[int, ...], float]
    unseen: float  # the most that a text that it missed can have, in the same terms
    complete: bool  # whether that is too little to matter
    exhausted: bool  # whether it stopped for its budget, and not for its memory

    def is_proven(self, mass: float) -> bool:
        return bool(mass - SLACK >= self.unseen)


class Exclusions(NamedTuple):
    """Lines that a search passes over."""

    lines: Set[str]
    vocabulary: Vocabulary


def best_texts(
    conditioned: ConditionedModel, k: int, budget: int, excluded: Exclusions | None = None, least_share: float = 0.0
) -> Texts:
    """The top `k`, after extending at most about `budget` prefixes.

    If the first beam finds no text with `least_share` of the mass, a proof is taken to be out of reach.
    """
    search = _Search(PrefixExtender(conditioned), k, budget, excluded)
    widest = max(1, BEAM_BYTES // (4 * conditioned.operators.matrix_bytes + 500))
    width, unseen = min(max(k, LEVEL_COST), max(1, budget // 64), widest), np.inf
    while True:
        unseen = min(unseen, search.run(width))
        hopeless = np.exp(max(search.found.values(), default=np.inf) - conditioned.log_mass) < least_share
        if unseen <= search.floor or search.left <= 0 or width == widest or hopeless:
            return Texts(search.found, unseen, unseen <= search.floor, search.left <= 0)
        width = min(4 * width, widest)


def best_matches(
    conditioned: ConditionedModel, vocabulary: Vocabulary, k: int, budget: int | None, excluded: Set[str]
) -> list[Match]:
    """The top `k` but for the `excluded` lines, best first."""
    k = whole_number("k", k, 1, MAX_MATCHES)
    budget = BUDGET if budget is None else whole_number("budget", budget, 1)
    search = best_texts(conditioned, k, budget, Exclusions(excluded, vocabulary) if excluded else None)
    if not search.found and search.complete and excluded:
        raise BornlmError("every match of the pattern is in `exclude`")
    if not search.found:
        raise BornlmError(f"the search found no match within its budget of {budget:,} prefixes; raise `budget`")

    offsets = np.cumsum([0, *map(len, search.found)])
    lines = vocabulary.decode([symbol for symbols in search.found for symbol in symbols], offsets)
    normaliser, total = conditioned.log_normaliser, conditioned.log_mass
    matches = [
        Match(line, conditioned.normalised(mass), min(float(np.exp(mass - total)), 1.0), search.is_proven(mass))
        for line, mass in zip(lines, search.found.values(), strict=True)
    ]
    if not search.complete:
        proven = sum(match.proven for match in matches)
        remedy = "a larger `budget` searches further" if search.exhausted else "a narrower pattern needs less"
        warnings.warn(
            f"the search used up its budget with the order proven for {proven} of {k} matches; a match that it "
            f"missed may have a logprob of up to {search.unseen - normaliser:.2f}, and {remedy}",
            BornlmWarning,
            stacklevel=3,
        )
    return matches


class _Search:
    def __init__(self, extender: PrefixExtender, k: int, budget: int, excluded: Exclusions | None) -> None:
        self.extender, self.k, self.left, self.excluded = extender, k, budget, excluded
        self.found: dict[tuple[int, ...], float] = {}  # log masses, best first
        self.floor = -np.inf  # what a prefix must beat to matter

    def run(self, width: int) -> float:
        """One beam search. Returns the highest bound among the prefixes that it had no room for."""
        level, dropped = self.extender.first_level(), -np.inf
        history: list[tuple[Array, Array]] = []
        while len(level.prefixes.masses):
            self.left -= max(len(level.prefixes.masses), LEVEL_COST)
            room = max(0, min(width, self.left))
            level = self.extender.extend(level, room + 1, self.floor)
            self._record(level.before.ends, history)
            count = np.count_nonzero(level.prefixes.masses > self.floor)
            if count > room:
                dropped = max(dropped, level.prefixes.masses[room])
            level = level._replace(prefixes=level.prefixes.take(slice(min(count, room))))
            history.append((level.prefixes.parents, level.prefixes.labels))
        return dropped

    def _record(self, masses: Array, history: list[tuple[Array, Array]]) -> None:
        """Take in the matches that end here."""
        rows = np.flatnonzero(masses > self.floor)
        if not len(rows):
            return
        rows = rows[
            np.argsort(-masses[rows], kind="stable")[: self.k + len(self.excluded.lines if self.excluded else ())]
        ]
        masses, spelled = masses[rows], np.empty((len(rows), len(history)), np.int64)
        for position, (parents, symbols) in reversed(list(enumerate(history))):
            spelled[:, position], rows = symbols[rows], parents[rows]
        if self.excluded:
            lines = self.excluded.vocabulary.decode(spelled.ravel(), np.arange(len(spelled) + 1) * len(history))
            new = np.array([line not in self.excluded.lines for line in lines])
            masses, spelled = masses[new], spelled[new]
        self.found.update(zip(map(tuple, spelled.tolist()), masses.tolist(), strict=True))
        self.found = dict(nsmallest(self.k, self.found.items(), key=lambda item: (-item[1], item[0])))
        if len(self.found) == self.k:
            self.floor = min(self.found.values()) - SLACK
