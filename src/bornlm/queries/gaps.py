"""Filling the gaps in a sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from bornlm.acceptors.regex.pattern import Pattern
from bornlm.acceptors.regex.syntax import Anchor, Chain, Choice, OneOf, Repeat, Tree
from bornlm.acceptors.weighted import WeightedAcceptor
from bornlm.errors import BornlmError
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.forward import ForwardPass
from bornlm.queries.search import Match


@dataclass(frozen=True)
class Fillings:
    """`gaps` has each one-symbol gap's distribution, by position from 1, unless some gap's length can vary."""

    gaps: dict[int, dict[str, float]]
    matches: list[Match]  # the most probable ways to fill all the gaps at once

    @property
    def remaining(self) -> float:
        """The probability, given the rest of the sequence, of all the fillings that are not in `matches`."""
        return max(0.0, 1 - sum(match.share for match in self.matches))


def gap_positions(pattern: Pattern) -> list[int]:
    """Where the gaps are, from 1, if each is one symbol. Otherwise none."""
    places = list(_places(pattern.tree))
    if all(place == "known" for place in places):
        raise BornlmError("the sequence has no gap; write . for one missing symbol, or .* for any number")
    return [] if "stretch" in places else [i for i, place in enumerate(places, 1) if place == "gap"]


def gap_distributions(conditioned: ConditionedModel, acceptor: WeightedAcceptor) -> dict[int, dict[str, float]]:
    """Each gap's symbols, most probable first, given both sides and whatever is in the other gaps.

    If the acceptor is no parsed pattern, but its sequences have one length, a gap is wherever several symbols can be.
    """
    written = gap_positions(acceptor) if isinstance(acceptor, Pattern) and acceptor.tree else None
    last = acceptor.table.common_length or 0 if written is None else max(written, default=0)
    names, gaps = acceptor.vocabulary.names, {}
    for position, row in enumerate(islice(ForwardPass(conditioned).by_position(), last), 1):
        order = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
        if len(order) > 1 if written is None else position in written:
            gaps[position] = dict(zip(map(names.__getitem__, order.tolist()), row[order].tolist(), strict=True))
    return gaps


def _places(tree: Tree | None) -> Iterator[Literal["known", "gap", "stretch"]]:
    """What stands at each position: a known symbol, a gap of one symbol, or a stretch of any other kind."""
    match tree:
        case OneOf():
            yield "known" if tree.literal else "gap"
        case Anchor() | Repeat(most=0):
            pass
        case Chain(parts):
            for part in parts:
                yield from _places(part)
        case Repeat(body, least, most) if least == most:
            yield from list(_places(body)) * least
        case Choice(options) if all(list(_places(option)) in (["known"], ["gap"]) for option in options):
            yield "gap"
        case _:
            yield "stretch"
