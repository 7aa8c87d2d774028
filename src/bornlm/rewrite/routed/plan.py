"""Which models to try, in order, until one fits the pairs."""

import math
from dataclasses import replace
from typing import NamedTuple

from bornlm.errors import BornlmError
from bornlm.rewrite.routed.learner import CorpusShape, Hyperparameters, RoutedSize
from bornlm.rewrite.settings import TransducerSettings

MOST_PARAMETERS = 100_000_000  # training holds about 30 bytes for each
LARGE = 1000  # pairs


class Attempt(NamedTuple):
    size: RoutedSize
    hyperparameters: Hyperparameters
    batch: int  # pairs in a step
    steps: int  # in an epoch
    epochs: int
    members: int = 1  # restarts that must fit
    failures: int = 1  # and that may fail before the next size is tried


def attempts(settings: TransducerSettings, shape: CorpusShape, pairs: int, patterns: int) -> list[Attempt]:
    """First routes alone, ever more of them; then a few routes with feedback.

    `patterns` counts the combinations of source and target length, since most need a route of their own. A few
    pairs can be fitted by a wrong rule, but seldom twice by the same one, so a small corpus gets a committee.
    """
    planned = []
    if not settings.feedback:
        routes, steps = min(2 * patterns, 16), 100 if pairs < LARGE else min(max(pairs // 32, 200), 400)
        ladder = [(1, 4, 400), (2, 4, 600), (4, 6, 800)]
        # With few patterns, the last rung would only learn the pairs by heart, where feedback finds the rule.
        for factor, channels, total in ladder if patterns > 8 or settings.feedback == 0 else ladder[:2]:
            attempt = Attempt(
                RoutedSize(factor * routes, channels), Hyperparameters(), 32, steps, max(2, round(total / steps))
            )
            planned.append(attempt._replace(members=3, failures=2) if pairs < LARGE else attempt)
    if settings.feedback != 0:
        width = settings.feedback or 32 * min(max(round(math.sqrt(pairs / 200)), 1), 8)
        if pairs < LARGE:
            planned.append(Attempt(RoutedSize(4, 3, width), Hyperparameters(), 32, 100, 5, failures=2))
        else:
            hyperparameters = Hyperparameters(
                0.005, 0.3, feedback_rate=0.006, feedback_decay=0.3, dropout=0.25, word_dropout=0.07
            )
            planned.append(Attempt(RoutedSize(4, 2, width), hyperparameters, 64, max(pairs // 64, 50), 15))

    given = {name: value for name in ("routes", "channels") if (value := getattr(settings, name))}
    planned = [one._replace(size=replace(one.size, **given), epochs=settings.epochs or one.epochs) for one in planned]
    least = min(_parameters(one.size, shape) for one in planned)
    if least > MOST_PARAMETERS:
        raise BornlmError(
            f"{len(shape.twins) - 1:,} source and {shape.target_words - 1:,} target words need {least:,} parameters, "
            f"and the limit is {MOST_PARAMETERS:,}; split rare words into pieces, or leave out their pairs"
        )
    return [one for one in planned if _parameters(one.size, shape) <= MOST_PARAMETERS]


def _parameters(size: RoutedSize, shape: CorpusShape) -> int:
    lexicon = len(shape.twins) * size.channels * shape.target_words
    return lexicon + size.routes * shape.steps * (shape.target_words + size.channels * shape.longest_source)
