"""Fitting the number of batches and epochs to a corpus."""

import numpy as np

from bornlm.training.batches import WINDOW, Spans


def steps_per_epoch(spans: Spans, slots: int, batch_tokens: int | None) -> int:
    """At least 40 where the corpus allows. Beyond that, a batch grows until it outweighs the optimiser's step,
    whose cost is that of about one token a slot."""
    tokens, windows = spans.tokens, int((-(-(spans.stops - spans.starts) // WINDOW)).sum())
    if batch_tokens is None:
        batch_tokens = max(1, min(tokens // 40, max(2000, 4 * slots, min(tokens // 400, 16_000))))
        windows //= 3
    return max(1, min(round(tokens / batch_tokens), windows))


def epoch_count(tokens: int, steps: int) -> int:
    """From 5 for a lexicon to 2 for millions of tokens, and never much under 100 steps in all."""
    return max(int(np.clip(round(4 * (500_000 / tokens) ** (1 / 3)), 2, 5)), min(100 // steps, 50))
