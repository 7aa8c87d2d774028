"""From a corpus to the smallest n-gram that the dev set cannot tell from the best."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.training.ngram.histories import Reach, count_entries, find_histories
from bornlm.training.ngram.pruning import best_contexts, context_gains, prune
from bornlm.training.ngram.smoothing import Ngram, usual_smoothing
from bornlm.training.ngram.tuning import Tuner
from bornlm.training.split import SMALL, TrainingText


class Budget(NamedTuple):
    longest: int  # history
    contexts: int | None  # at most
    tolerance: float | None  # the nats a dev token that a smaller model may lose; None keeps all that it may


class FittedNgram(NamedTuple):
    ngram: Ngram
    entries: Array  # of each token of the corpus
    text: TrainingText  # with the weights that were counted
    loss: float  # on the dev set, in nats a token


def fit_ngram(text: TrainingText, budget: Budget) -> FittedNgram:
    """Where even the rarest lines are repeated, the dev set says whether their copies are evidence or not.

    Held-out tokens have entries too, so that they can be counted when training ends. Until then those count as 0.
    """
    fitted = _fit(text, budget)
    if text.dev is None or text.fewest_copies < 2:
        return fitted
    return min(fitted, _fit(text.with_the_rarest_counted_once(), budget), key=lambda choice: choice.loss)


def _fit(text: TrainingText, budget: Budget) -> FittedNgram:
    corpus = text.corpus
    histories, entries = find_histories(corpus.symbols, text.whole, len(corpus.vocabulary), _reach(text, budget))
    counts = count_entries(entries, text.spans, len(histories.automaton.symbols))
    ngram, loss = Ngram(histories, counts, usual_smoothing(histories, counts)), 0.0
    tuner = None if text.dev is None else Tuner(ngram.smoothing, text.dev)
    if tuner:
        ngram, loss = tuner.fit(ngram, steps=40, rate=0.3)
    most = min(len(histories.lengths), budget.contexts or len(histories.lengths))
    if most == len(histories.lengths) and (tuner is None or budget.tolerance is None):
        return FittedNgram(ngram, entries, text, loss)

    gains = context_gains(ngram)
    kept, smoothing, loss = _shrink(ngram, loss, gains, most, tuner, budget.tolerance)
    if text.whole.tokens <= SMALL:  # a tenth of it is held out, and some contexts show their worth only there
        whole_gains = context_gains(ngram._replace(own_counts=count_entries(entries, text.whole, len(counts))))
        either = np.maximum(gains, whole_gains)
        kept = best_contexts(either, min(most, int((kept | (whole_gains > gains[kept].min())).sum())))
    if not kept.all():
        ngram, moved = prune(ngram, kept)
        entries = moved[entries]
    return FittedNgram(ngram._replace(smoothing=smoothing), entries, text, loss)


def _shrink(
    ngram: Ngram, loss: float, gains: Array, most: int, tuner: Tuner | None, tolerance: float | None
) -> tuple[Array, Array, float]:
    """Keep the `most` best contexts, and halve them while the dev set allows. Returns a mask, smoothing and loss."""

    def refitted(kept: Array) -> tuple[Array, float]:
        if tuner is None:
            return ngram.smoothing, loss
        smaller, its_loss = tuner.fit(prune(ngram, kept).ngram, steps=12, rate=0.15)
        return smaller.smoothing, its_loss

    kept = best_contexts(gains, most)
    smoothing, loss = (ngram.smoothing, loss) if kept.all() else refitted(kept)
    while tuner and tolerance is not None and most > 1:
        half = best_contexts(gains, most := most // 2)
        its_smoothing, its_loss = refitted(half)
        if its_loss > loss + tolerance:
            break
        kept, smoothing, loss = half, its_smoothing, min(loss, its_loss)
    return kept, smoothing, loss


def _reach(text: TrainingText, budget: Budget) -> Reach:
    """Counting every history would cost far more than the budget can keep, so the rarest are not counted at all."""
    if budget.contexts is None:
        return Reach(budget.longest, least=0, rare_lengths=0)
    room = budget.contexts / text.whole.tokens
    if room >= 0.5:
        return Reach(budget.longest, least=2, rare_lengths=2 if room >= 2 else 1)
    return Reach(budget.longest, least=max(2, np.median(text.whole.weights) / (16 * room)), rare_lengths=0)
