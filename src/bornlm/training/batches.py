"""Cutting a corpus into bounded windows, and dealing those into batches."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument.gradient import Batch
from bornlm.text import Corpus

WINDOW = 256  # gradients flow back at most this many tokens


class Spans(NamedTuple):
    """Weighted stretches of a corpus's symbols: whole sequences, or the parts of one that is split."""

    starts: Array
    stops: Array
    weights: Array

    @classmethod
    def of(cls, corpus: Corpus) -> "Spans":
        return cls(corpus.offsets[:-1], corpus.offsets[1:], _as_counts(corpus.weights))

    @property
    def tokens(self) -> int:
        return int((self.stops - self.starts).sum())

    @property
    def mass(self) -> float:
        """The number of tokens, each counted by its weight."""
        return float(((self.stops - self.starts) * self.weights).sum())

    @property
    def windows(self) -> Array:
        """How many windows each span is cut into."""
        return -(-(self.stops - self.starts) // WINDOW)

    def take(self, chosen: Array) -> "Spans":
        return Spans(*(column[chosen] for column in self))


def rarest(weights: Array) -> float:
    """The weight that the lowest twentieth reach, so that one tiny weight changes nothing."""
    return float(np.quantile(weights[weights > 0], 0.05, method="lower"))


def _as_counts(weights: Array) -> Array:
    """Counts are evidence, which weakens the smoothing. Relative weights are scaled so that the rarest count once.

    Weights are relative if some are below 1, or if they are shares of a round total: percentages with decimals, or
    rates in a million or a billion.
    """
    if (largest := weights.max()) > 1e15:
        return _as_counts(weights / largest)
    unit, total = rarest(weights), weights.sum()
    totals = (1e6, 1e9) if (weights == np.round(weights)).all() else (1e2, 1e3, 1e4, 1e5, 1e6, 1e9)
    if unit < 1 or any(abs(total / round_total - 1) < 0.005 for round_total in totals):
        return weights / max(unit, largest * 1e-15)
    return weights


def ranges(starts: Array, counts: Array) -> Array:
    """The concatenation of `arange(start, start + count)`."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def spread(spans: Spans) -> Spans:
    """The same distribution, with weights near 1: a heavy span is visited several times an epoch, more lightly.

    Otherwise the batch that holds a frequent word would drown the others. Whatever the counts, this adds no more
    tokens than there already are, or 20,000.
    """
    unit = max(1.0, spans.mass / max(spans.tokens, 20_000))
    visits = np.maximum(1, np.round(spans.weights / unit)).astype(np.int64)
    lighter = spans._replace(weights=spans.weights / (unit * visits))
    return lighter.take(np.repeat(np.arange(len(visits)), visits))


def steps_per_epoch(spans: Spans, asked: int | None, usual: int) -> int:
    """For batches of `asked` tokens; or else of the `usual` number, but of at least three windows."""
    most = int(spans.windows.sum()) // (1 if asked else 3)
    return max(1, min(round(spans.tokens / max(1, asked or usual)), most))


def lane_count(tokens: int, steps: int) -> int:
    return -(-tokens // (steps * WINDOW))


def deal(spans: Spans, steps: int, random: np.random.Generator) -> list[Batch]:
    """One epoch, in at most `steps` batches.

    The shuffled spans are laid end to end and cut into equal lanes, and each batch takes the next stretch of every
    lane. A stretch is no longer than a window, so the windows of a long span fall in successive batches, and each
    starts from the state that the one before left in the lane. Only the first window of a lane starts cold.
    """
    spans = spans.take(random.permutation(len(spans.starts)))
    counts = spans.windows
    span, part = np.repeat(np.arange(len(counts)), counts), ranges(np.zeros_like(counts), counts)
    starts = spans.starts[span] + part * WINDOW
    stops = np.minimum(starts + WINDOW, spans.stops[span])
    lengths, tokens = stops - starts, spans.tokens
    lane, step = np.divmod((np.cumsum(lengths) - lengths) * (lane_count(tokens, steps) * steps) // tokens, steps)
    continues = (part > 0) & (lane == np.roll(lane, 1))
    resumes, leaves = np.where(continues, lane, -1), np.where(np.roll(continues, -1), lane, -1)

    order = np.argsort(step, kind="stable")
    bounds = np.flatnonzero(np.diff(step[order])) + 1
    columns = starts, stops, spans.weights[span], resumes, leaves
    return [Batch(*batch) for batch in zip(*(np.split(column[order], bounds) for column in columns), strict=True)]
