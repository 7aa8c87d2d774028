"""Exact match, with the pairs that flatter a model or that it cannot get right counted apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bornlm.rewrite.sentences import Words


class MatchReport(NamedTuple):
    """Shares run from 0 to 1, and are None where there are no such pairs."""

    exact_match: float  # of all pairs; a refused pair is wrong
    pairs: int
    refused: int
    copies: int  # pairs whose target is the source, or the source less a first or last word that marks the task
    exact_match_without_copies: float | None
    inexpressible: int  # pairs whose target the model could not output, however it was trained
    exact_match_expressible: float | None

    def summary(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}


def tally(pairs: Sequence[tuple[Words, Words]], outputs: Sequence[str | None], expressible: list[bool]) -> MatchReport:
    """An output of None is a refusal."""
    right = np.array([output == " ".join(target) for (_, target), output in zip(pairs, outputs, strict=True)])
    changed = [target not in (source, source[1:], source[:-1]) for source, target in pairs]
    return MatchReport(
        exact_match=float(right.mean()),
        pairs=len(pairs),
        refused=outputs.count(None),
        copies=changed.count(False),
        exact_match_without_copies=float(right[changed].mean()) if any(changed) else None,
        inexpressible=expressible.count(False),
        exact_match_expressible=float(right[expressible].mean()) if any(expressible) else None,
    )
