"""The sequences that two acceptors share, and those that only the first accepts."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from bornlm.acceptors.arcs import EMPTY, END_COLUMN, ArcTable, Columns
from bornlm.errors import TooLargeError

MAX_ARCS = 5_000_000
_LEFT = -1  # the state of an acceptor that no path reads the prefix in

# A state of each acceptor, and whether the second has taken an empty arc since the last symbol. The first may then
# take none, so that two paths make one, and not one for each way to interleave their empty arcs.
_Pair = tuple[int, int, bool]


def intersect(first: ArcTable, second: ArcTable, negated: bool = False) -> ArcTable | None:
    """The weights multiply. If `negated`, the second is a set, and its complement is taken. None if nothing is left."""
    width = len(second.columns.bounds)
    codes, of_symbol = np.unique(
        first.columns.of_symbol.astype(np.int64) * width + second.columns.of_symbol, return_inverse=True
    )
    parts: defaultdict[int, dict[int, int]] = defaultdict(dict)  # the new column, by the first's and the second's
    for column, code in enumerate(codes.tolist()):
        parts[code // width][code % width] = column
    first_arcs, second_arcs = _ArcsByColumn(first), _ArcsByColumn(second)
    last: _Pair = len(first) - 1, len(second) - 1, False

    def moves(one: int, other: int, blocked: bool) -> Iterator[tuple[int, _Pair, float]]:
        own, others = first_arcs.of(one), second_arcs.of(other)
        for target, weight in others.get(EMPTY, ()):
            yield EMPTY, (one, target, True), weight
        for column, arcs in own.items():
            if column == EMPTY:
                yield from ((EMPTY, (target, other, False), weight) for target, weight in arcs if not blocked)
                continue
            shared = parts[column]
            for part in shared if negated else sorted(shared.keys() & others.keys()):
                partners = others.get(part, [(_LEFT, 0.0)])
                if negated and column == END_COLUMN:
                    partners = [] if part in others else [(last[1], 0.0)]
                for target, weight in arcs:
                    yield from ((shared[part], (target, after, False), weight + more) for after, more in partners)

    pairs: list[_Pair] = [(0, 0, False), last]
    numbers, rows = {pair: number for number, pair in enumerate(pairs)}, []
    for source, pair in enumerate(pairs):  # which grows meanwhile
        for column, reached, weight in moves(*pair):
            rows.append((source, column, numbers.setdefault(reached, len(pairs)), weight))
            if len(numbers) > len(pairs):
                pairs.append(reached)
        if len(rows) > MAX_ARCS:
            raise TooLargeError(f"the combined acceptor has more than {MAX_ARCS:,} arcs; use simpler ones")
    free = (first.universal, _LEFT if negated else second.universal, False)
    universal = numbers.get(free, -1) if first.universal >= 0 and (negated or second.universal >= 0) else -1
    return ArcTable.trimmed(len(pairs), np.array(rows).reshape(-1, 4), Columns.of(of_symbol), (0, 1), universal)


class _ArcsByColumn:
    def __init__(self, table: ArcTable) -> None:
        self._bounds, arcs = table.arcs.bounds.tolist(), table.arcs
        self._rows = list(zip(arcs.columns.tolist(), arcs.targets.tolist(), arcs.weights.tolist(), strict=True))
        self.of = cache(self._of)

    def _of(self, state: int) -> dict[int, list[tuple[int, float]]]:
        """The targets and weights of a state's arcs."""
        found: dict[int, list[tuple[int, float]]] = {}
        for column, target, weight in (
            () if state == _LEFT else self._rows[self._bounds[state] : self._bounds[state + 1]]
        ):
            found.setdefault(column, []).append((target, weight))
        return found
