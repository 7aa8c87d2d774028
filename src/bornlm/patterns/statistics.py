"""The lengths of the matches, and how often they hold each symbol and pair."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import whole_number
from bornlm.patterns.conditioning import Conditioned
from bornlm.patterns.graph import FINISH, START
from bornlm.patterns.parser import usable_ids
from bornlm.patterns.prefixes import Prefixes, Reader
from bornlm.patterns.solver import solve
from bornlm.patterns.sweeps import Scaled, Sums
from bornlm.text import END, Vocabulary

MAX_LENGTH = 100_000
DEFAULT_LENGTH = 10_000
TAIL = 1e-6


@dataclass(frozen=True, eq=False)
class Lengths:
    probabilities: Array  # of each length from 0, the end symbol not counted
    remaining: float  # the probability of all greater lengths


@dataclass(frozen=True)
class Counts:
    """Expected counts in one sequence. A pair may start with "<s>" or end with "</s>"."""

    symbols: dict[str, float]
    pairs: dict[tuple[str, str], float]

    @property
    def mean_length(self) -> float:
        return sum(self.symbols.values())


def length_distribution(conditioned: Conditioned, max_length: int | None) -> Lengths:
    """Up to `max_length`, or by default until less than TAIL remains."""
    last = DEFAULT_LENGTH if max_length is None else whole_number("max_length", max_length, 0, MAX_LENGTH)
    probabilities, remaining = np.zeros(last + 1), 1.0
    for length, row in enumerate(islice(Reader(conditioned).by_position(), last + 1)):
        probabilities[length], remaining = row[END], float(row[END + 1 :].sum())
        if max_length is None and remaining < TAIL:
            return Lengths(probabilities[: length + 1], remaining)
    return Lengths(probabilities, remaining)


def expected_counts(conditioned: Conditioned, vocabulary: Vocabulary) -> Counts:
    """R[node], the sum of the states of all prefixes that reach it, solves the environments' system run forward.

    The pair (v, w) then counts tr(R' E) for R taken through v and w, summed over the nodes.
    """
    graph, operators, reader = conditioned.graph, conditioned.operators, Reader(conditioned)
    nodes, symbols = np.nonzero(graph.targets > FINISH)
    targets = graph.targets[nodes, symbols].astype(np.int64)
    visits = Scaled.zeros(operators, len(graph))
    visits.matrices[START], visits.scales[START] = operators.start, 0
    stages = [stage.reversed() for stage in reversed(graph.stages[:-1])]
    solve(Sums.of(operators, False, len(graph), targets, nodes, graph.slots(nodes, symbols)), stages, visits)

    arrivals, groups = np.unique(targets * len(vocabulary) + symbols, return_inverse=True)
    after = reader.extend(Prefixes(np.arange(len(graph)), visits), nodes, symbols, groups)
    table = np.zeros((len(vocabulary), len(vocabulary)))
    table[END] = np.exp(reader.weigh(reader.empty())[0] - conditioned.log_mass)
    np.add.at(table, arrivals % len(vocabulary), np.exp(reader.weigh(after) - conditioned.log_mass))

    names, ids, rows = vocabulary.names, [END, *usable_ids(vocabulary)], table.tolist()
    return Counts(
        {names[v]: sum(rows[v]) for v in ids[1:]},
        {(names[v] if v else "<s>", names[w]): rows[v][w] for v in ids for w in ids},
    )
