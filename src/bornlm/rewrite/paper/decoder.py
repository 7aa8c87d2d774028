"""Chen's threshold decoder, without trying every permutation.

For each threshold 0.01, 0.02, ... 0.4 he takes the words whose amplitude reaches it, and scores each order of them
by |<candidate|state>|. If H' is diagonal, that is |sum over k of c[word at k, k]| / sqrt(m), for a complex matrix c.
The sum of largest modulus is a corner of the convex hull of all the sums, and the corner that lies furthest in a given
direction is a linear assignment. So a walk round the hull finds it.
"""

import cmath
import heapq
import math
from collections.abc import Iterator
from functools import cache
from itertools import count, islice, permutations
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.rewrite.paper.preparation import Preparer

THRESHOLDS = np.arange(1, 41) / 100
EXHAUSTIVE = 8  # with a mixing H', every order of up to this many words is tried
_SHORTLIST = 20  # and of more words, this many of the orders with the largest unnormalised overlap
_TOLERANCE = 1e-12


class Candidate(NamedTuple):
    score: float
    words: tuple[int, ...]


class _HullCorner(NamedTuple):
    direction: complex  # of modulus 1
    point: complex
    order: Array


def decode(state: Array, preparer: Preparer, k: int = 1) -> list[Candidate]:
    """The k best candidates for a normalised state, the best first."""
    moduli = np.abs(state)
    ranking = np.argsort(-moduli, kind="stable")
    sizes = np.unique(np.count_nonzero(moduli[:, None] >= THRESHOLDS, 0))
    sizes = sizes[(sizes > 0) & (sizes <= preparer.longest)]
    bounds = np.cumsum(moduli[ranking])[sizes - 1] / np.sqrt(sizes)  # reached if all the phases agree
    found: list[Candidate] = []
    for bound, size in sorted(zip(bounds, sizes, strict=True), reverse=True):
        words, least = ranking[:size], found[-1].score if len(found) == k else -1.0
        if preparer.mixes:
            found += _mixed(state, words, preparer.terms(words), k)
        elif bound > least:
            overlaps = preparer.factors(words).conj() * state[words, None] / math.sqrt(size)
            orders = islice(_best_orders(overlaps, least), k)
            found += [Candidate(score, tuple(words[order].tolist())) for score, order in orders]
        found = heapq.nlargest(k, found)
    return found


def _best_orders(overlaps: Array, least: float) -> Iterator[tuple[float, Array]]:
    """The orders that score above `least`, from the best. order[k] is the row for column k.

    After each, Murty's method splits what is left of its part: the first difference is at column 0, or 1, and so on.
    """
    queue: list[tuple[float, int, Array, Array]] = []
    ticket = count()

    def offer(barred: Array) -> None:
        if best := _furthest(overlaps, barred, least):
            heapq.heappush(queue, (-abs(best.point), next(ticket), best.order, barred))

    offer(np.zeros(overlaps.shape))
    while queue:
        score, _, order, barred = heapq.heappop(queue)
        yield -score, order
        for column, row in enumerate(order[:-1]):
            without = barred.copy()
            without[row, column] = np.inf
            offer(without)
            barred[:, column] = np.inf
            barred[row, column] = 0


def _furthest(overlaps: Array, barred: Array, least: float) -> _HullCorner | None:
    """The assignment whose sum has the largest modulus, if that is above `least`. `barred` holds 0 or infinity."""
    from scipy.optimize import linear_sum_assignment

    columns = np.arange(len(overlaps))

    def corner(direction: complex) -> _HullCorner:
        order = linear_sum_assignment((barred - (overlaps * direction.conjugate()).real).T)[1]
        return _HullCorner(direction, complex(overlaps[order, columns].sum()), order)

    try:
        corners = [corner(direction) for direction in (1 + 0j, 1j, -1 + 0j, -1j)]
    except ValueError:  # every assignment is barred
        return None
    best = max(corners, key=lambda found: abs(found.point))
    wedges = [(corners[index - 1], corners[index]) for index in range(4)]
    while wedges:
        left, right = wedges.pop()
        chord = right.point - left.point
        if abs(chord) < _TOLERANCE or _reach(left, right) <= max(abs(best.point), least) + _TOLERANCE:
            continue
        middle = corner(-1j * chord / abs(chord))
        if ((middle.point - left.point) * middle.direction.conjugate()).real > _TOLERANCE:
            best = max(best, middle, key=lambda found: abs(found.point))
            wedges += [(left, middle), (middle, right)]
    return best if abs(best.point) > least else None


def _reach(left: _HullCorner, right: _HullCorner) -> float:
    """The hull between two corners lies in the triangle of their chord and their support lines. This is its apex."""
    angle = cmath.phase(right.direction / left.direction)
    if angle < 1e-6:
        return math.inf
    along, other = (left.point / left.direction).real, (right.point / right.direction).real
    return math.hypot(along, (other - along * math.cos(angle)) / math.sin(angle))


def _mixed(state: Array, words: Array, terms: Array, k: int) -> list[Candidate]:
    """With a mixing H', a candidate's norm depends on its order, so the score is no longer a sum."""
    size, overlaps = len(words), terms.conj() @ state
    if size <= EXHAUSTIVE:
        orders = _all_orders(size)
        chosen, flat = orders * size + np.arange(size), terms.reshape(size * size, -1)
        gram = (flat.conj() @ flat.T).real
        squares = sum(gram[chosen[:, [column]], chosen].sum(1) for column in range(size))
    else:
        orders = np.array([order for _, order in islice(_best_orders(overlaps, -1), max(k, _SHORTLIST))])
        squares = np.linalg.norm(terms[orders, np.arange(size)].sum(1), axis=1) ** 2
    scores = np.abs(overlaps[orders, np.arange(size)].sum(1)) / np.sqrt(np.maximum(squares, _TOLERANCE))
    return [Candidate(float(scores[at]), tuple(words[orders[at]].tolist())) for at in np.argsort(-scores)[:k]]


@cache
def _all_orders(size: int) -> Array:
    return np.array(list(permutations(range(size))))
