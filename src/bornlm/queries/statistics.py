"""The lengths of the matches, and how often they hold each symbol and pair."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import usable_ids
from bornlm.acceptors.regex.pattern import as_spelled_by
from bornlm.errors import BornlmError, quote, whole_number
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.forward import ForwardPass
from bornlm.inference.prefixes import PrefixExtender
from bornlm.text import END, Vocabulary
from bornlm.text.vocabulary import split_symbols

MAX_LENGTH = 100_000
DEFAULT_LENGTH = 10_000
TAIL = 1e-6
PAIRED = 256  # symbols whose pairs are counted by default
MAX_PAIRED = 2000
BLOCK = 1 << 22  # numbers held at once


@dataclass(frozen=True, eq=False)
class Lengths:
    probabilities: Array  # of each length from 0, the end symbol not counted
    remaining: float  # the probability of all greater lengths


@dataclass(frozen=True)
class Counts:
    """Expected counts in one sequence. A pair may start with "<s>" or end with "</s>".

    `symbols` has every symbol. `pairs` has those among the symbols asked for, or else among the commonest PAIRED.
    """

    symbols: dict[str, float]
    pairs: dict[tuple[str, str], float]

    @property
    def mean_length(self) -> float:
        return sum(self.symbols.values())


def length_distribution(conditioned: ConditionedModel, max_length: int | None) -> Lengths:
    """Up to `max_length`, or by default until less than TAIL remains."""
    last = DEFAULT_LENGTH if max_length is None else whole_number("max_length", max_length, 0, MAX_LENGTH)
    probabilities, remaining = np.zeros(last + 1), 1.0
    for length, row in enumerate(islice(ForwardPass(conditioned).by_position(), last + 1)):
        probabilities[length], remaining = row[END], float(row[END + 1 :].sum())
        if max_length is None and remaining < TAIL:
            return Lengths(probabilities[: length + 1], remaining)
    return Lengths(probabilities, remaining)


def expected_counts(conditioned: ConditionedModel, vocabulary: Vocabulary, among: Iterable[str] | None) -> Counts:
    """R[node], the sum of the states of all prefixes that reach it, solves the environments' system run forward.

    The symbol v counts tr(R' E) for R taken through v, summed over the nodes, and a pair takes R through both.
    """
    names, usable = vocabulary.names, np.array(usable_ids(vocabulary), np.int64)
    paired = None if among is None else _ids(among, vocabulary)
    forward, extender = ForwardPass(conditioned), PrefixExtender(conditioned)
    visits = forward.visits()
    counts = forward.flows(np.arange(len(conditioned.graph)), visits)
    if paired is None:
        paired = np.sort(usable[np.argsort(-counts[usable], kind="stable")[:PAIRED]])

    ids = np.append(END, paired)
    table = np.zeros((len(ids), len(ids)))
    table[0] = np.exp(extender.weigh(extender.empty(), ids)[0] - conditioned.log_mass)
    for lasts, nodes, states in forward.arrivals(visits, paired, max(1, BLOCK // (len(ids) + visits.matrices[0].size))):
        shares = np.exp(extender.weigh(extender.enter(nodes, states), ids) - conditioned.log_mass)
        present, starts = np.unique(lasts, return_index=True)
        table[np.searchsorted(ids, present)] += np.add.reduceat(shares, starts)
    seconds = [names[w] for w in ids]
    return Counts(
        {names[v]: float(counts[v]) for v in usable},
        {
            (first, second): count
            for first, row in zip(["<s>", *seconds[1:]], table.tolist(), strict=True)
            for second, count in zip(seconds, row, strict=True)
        },
    )


def _ids(among: Iterable[str], vocabulary: Vocabulary) -> Array:
    """In rising order."""
    if isinstance(among, str):
        among = split_symbols(as_spelled_by(vocabulary, among), vocabulary.unit)
    if not np.iterable(among):
        raise BornlmError(f"`among` is a list of symbols or a line of them, not {quote(repr(among))}")
    known, ids = {vocabulary.names[i]: i for i in usable_ids(vocabulary)}, set()
    for symbol in among:
        if not isinstance(symbol, str) or (name := normalize("NFC", symbol)) not in known:
            raise BornlmError(f"the model has no symbol {quote(str(symbol))}, so its pairs cannot be counted")
        ids.add(known[name])
    if len(ids) > MAX_PAIRED:
        raise BornlmError(f"pairs are counted among at most {MAX_PAIRED:,} symbols, not {len(ids):,}")
    return np.array(sorted(ids), np.int64)
