"""The acceptors that users hold."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Any
from unicodedata import normalize

import numpy as np

from bornlm.acceptors.acceptor import anything, usable_ids
from bornlm.acceptors.arcs import EMPTY, END_COLUMN, ArcTable, Columns
from bornlm.acceptors.intersection import intersect
from bornlm.acceptors.ordering import longest_paths
from bornlm.errors import BornlmError, as_list, check_type, finite_number, quote
from bornlm.text import END, Corpus, Vocabulary

_ARC = "(source, target, symbol) or (source, target, symbol, cost)"


@dataclass(frozen=True, eq=False, repr=False)
class WeightedAcceptor:
    """It gives each sequence a weight: the sum, over the paths that read it, of exp(-cost).

    A *set* gives only the weights 0 and 1. Patterns and plain word lists are sets. `a & b` multiplies the weights, and
    for a set b, `a - b` takes its sequences away and `~b` is every other sequence.
    """

    vocabulary: Vocabulary
    table: ArcTable

    def __repr__(self) -> str:
        return f"WeightedAcceptor(states={len(self.table)}, arcs={len(self.table.arcs.targets)})"

    def __and__(self, other: "WeightedAcceptor") -> "WeightedAcceptor":
        return self._combined(other, False, "no sequence is accepted by both")

    def __sub__(self, other: "WeightedAcceptor") -> "WeightedAcceptor":
        return self._combined(other, True, "no sequence is left once those of the second acceptor are taken away")

    def __invert__(self) -> "WeightedAcceptor":
        return WeightedAcceptor(self.vocabulary, anything(self.vocabulary).arc_table) - self

    def _combined(self, other: "WeightedAcceptor", negated: bool, if_empty: str) -> "WeightedAcceptor":
        check_type("the second operand", other, WeightedAcceptor, "an acceptor, such as model.compile returns")
        if other.vocabulary != self.vocabulary:
            raise BornlmError("the two acceptors were made for different vocabularies; make both with one model")
        if negated and not other.table.is_set:
            raise BornlmError("only a set can be taken away: an acceptor with no costs, and one path for a sequence")
        if (table := intersect(self.table, other.table, negated)) is None:
            raise BornlmError(if_empty)
        return WeightedAcceptor(self.vocabulary, table)


def acceptor_of_arcs(
    vocabulary: Vocabulary,
    arcs: Iterable[Sequence[Any]],
    finals: Iterable[Hashable] | Mapping[Hashable, float],
    start: Hashable,
) -> WeightedAcceptor:
    """See `LanguageModel.acceptor`."""
    ids = {vocabulary.names[i]: i for i in usable_ids(vocabulary)}
    numbers: dict[Hashable, int] = {}

    def number(state: Any) -> int:
        try:
            return numbers.setdefault(state, len(numbers) + 1)
        except TypeError:
            raise BornlmError(f"a state is named by a number or a str, not by {state!r:.40}") from None

    rows = []
    for arc in as_list("`arcs`", arcs, f"a list of {_ARC}"):
        if not isinstance(arc, tuple | list) or len(arc) not in (3, 4):
            raise BornlmError(f"an arc is {_ARC}, not {arc!r:.40}")
        symbol = normalize("NFC", arc[2]) if isinstance(arc[2], str) else arc[2]
        if symbol is not None and not (isinstance(symbol, str) and symbol in ids):
            raise BornlmError(f"the model has no symbol {quote(str(symbol))}; an arc that reads nothing has None")
        column = EMPTY if symbol is None else ids[symbol]
        rows.append((number(arc[0]), column, number(arc[1]), _weight(arc[3] if len(arc) > 3 else 0)))
    costs = finals.items() if isinstance(finals, Mapping) else ((state, 0) for state in _states(finals))
    ends = {number(state): _weight(cost) for state, cost in costs}
    rows += [(state, END, 0, weight) for state, weight in ends.items()]
    first = number(start)
    return _checked(vocabulary, len(numbers) + 1, rows, (first, 0))


def acceptor_of_words(words: Corpus, costs: Iterable[float] | None) -> WeightedAcceptor:
    """A tree of the words' prefixes. A word that holds a symbol which queries leave out has no path."""
    symbols, offsets, usable = words.symbols.tolist(), words.offsets.tolist(), usable_ids(words.vocabulary)
    weights = None if costs is None else list(map(_weight, as_list("`costs`", costs, "a list of numbers")))
    if weights is not None and len(weights) != len(words):
        raise BornlmError(f"there are {len(words):,} words, and {len(weights):,} `costs`")
    children: dict[tuple[int, int], int] = {}
    ends: dict[int, float] = {}
    for row, (first, stop) in enumerate(pairwise(offsets)):
        if max(symbols[first:stop]) < usable.stop:
            state = 0
            for symbol in symbols[first : stop - 1]:
                state = children.setdefault((state, symbol), len(children) + 2)
            ends[state] = 0.0 if weights is None else np.logaddexp(ends.get(state, -inf), weights[row])
    if not ends:
        raise BornlmError("the word list has no word that the model's symbols can spell")
    rows = [(source, symbol, target, 0.0) for (source, symbol), target in children.items()]
    rows += [(state, END, 1, weight) for state, weight in ends.items()]
    return _checked(words.vocabulary, len(children) + 2, rows, (0, 1))


def _states(finals: Any) -> list[Any]:
    return as_list(
        "`finals`", None if isinstance(finals, str) else finals, "a list of states, or a dict of their costs"
    )


def _weight(cost: object) -> float:
    """An infinite cost is the weight 0."""
    return -inf if isinstance(cost, float) and cost == inf else -finite_number("a cost", cost)


def _checked(
    vocabulary: Vocabulary, count: int, rows: list[tuple[int, int, int, float]], ends: tuple[int, int]
) -> WeightedAcceptor:
    """From rows for `ArcTable.trimmed` that have a symbol in place of a column."""
    arcs = np.array(rows, float).reshape(-1, 4)
    symbols = arcs[:, 1].astype(np.int64)
    used = np.union1d(symbols[symbols != EMPTY], [END])
    of_symbol = np.full(len(vocabulary), len(used))
    of_symbol[used] = END_COLUMN + np.arange(len(used))
    arcs[:, 1] = np.where(symbols == EMPTY, EMPTY, of_symbol[symbols])
    if (table := ArcTable.trimmed(count, arcs, Columns.of(of_symbol), ends)) is None:
        raise BornlmError("the acceptor has no path from `start` to one of its `finals`")
    empty = table.arcs.columns == EMPTY
    if longest_paths(len(table), table.sources[empty], table.arcs.targets[empty]) is None:
        raise BornlmError("the acceptor has a cycle of arcs that read nothing; remove one of them")
    return WeightedAcceptor(vocabulary, table)
