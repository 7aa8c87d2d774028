"""Exact match, with the pairs that flatter a model or that it cannot get right counted apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bornlm.rewrite.sentences import Words, text_of
from bornlm.text.vocabulary import Unit, split_symbols


class MatchReport(NamedTuple):
    """Shares run from 0 to 1, and are None where there are no such pairs."""

    exact_match: float  # of all pairs; a refused pair is wrong
    pairs: int
    refused: int
    copies: int  # pairs whose target is the source, or the source less a first or last word that marks the task
    exact_match_without_copies: float | None
    inexpressible: int  # pairs whose target the model could not output, however it was trained
    exact_match_expressible: float | None
    sources: int  # distinct ones
    exact_match_by_source: float  # of those; a source with several targets is right with any of them
    word_error_rate: float  # the other distinct sources, as speech toolkits count a pronouncing dictionary's errors
    symbol_error_rate: float  # the edits from each distinct source's output to its nearest target, over their lengths
    adapted: int  # pairs whose source was read with stand-ins for symbols that training never saw

    def summary(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}


def tally(
    pairs: Sequence[tuple[Words, Words]],
    outputs: Sequence[str | None],
    expressible: list[bool],
    adapted: int,
    target_unit: Unit,
) -> MatchReport:
    """An output of None is a refusal."""
    right = np.array(
        [output == text_of(target, target_unit) for (_, target), output in zip(pairs, outputs, strict=True)]
    )
    changed = [target not in (source, source[1:], source[:-1]) for source, target in pairs]
    sources = {source for source, _ in pairs}
    right_sources = {source for (source, _), is_right in zip(pairs, right, strict=True) if is_right}
    return MatchReport(
        exact_match=float(right.mean()),
        pairs=len(pairs),
        refused=outputs.count(None),
        copies=changed.count(False),
        exact_match_without_copies=float(right[changed].mean()) if any(changed) else None,
        inexpressible=expressible.count(False),
        exact_match_expressible=float(right[expressible].mean()) if any(expressible) else None,
        sources=len(sources),
        exact_match_by_source=len(right_sources) / len(sources),
        word_error_rate=(len(sources) - len(right_sources)) / len(sources),
        symbol_error_rate=_symbol_error_rate(pairs, outputs, target_unit),
        adapted=adapted,
    )


def _symbol_error_rate(pairs: Sequence[tuple[Words, Words]], outputs: Sequence[str | None], unit: Unit) -> float:
    """A refusal deletes every symbol. Of two targets that are equally near, the first listed counts."""
    from rapidfuzz.distance.Levenshtein import distance

    nearest: dict[Words, tuple[int, int]] = {}
    for (source, target), output in zip(pairs, outputs, strict=True):
        edits = distance(split_symbols(output or "", unit), target)
        if source not in nearest or edits < nearest[source][0]:
            nearest[source] = edits, len(target)
    all_edits, lengths = map(sum, zip(*nearest.values(), strict=True))
    return all_edits / lengths
