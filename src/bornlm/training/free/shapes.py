"""What each `size` means for a corpus."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.training.histories import Histories
from bornlm.training.settings import TrainingSettings

WORDS = 500  # an alphabet of more symbols than this is one of words or subwords


class Shape(NamedTuple):
    memory: int
    rank: int
    longest: int  # history
    contexts: int  # at most
    blocks: int  # at most, besides one for each symbol
    least: int  # occurrences of a pair, for a block of its own
    extra: float  # see `Smoothing`
    caution: float  # how much faster a rare block decays
    epochs: float  # for half a million tokens


def choose_shape(settings: TrainingSettings, alphabet: int, tokens: int) -> Shape:
    if alphabet <= WORDS:
        # A small corpus gains from a richer step under stronger decay, and a large one from more contexts.
        large = Shape(16, 4, 12, 30_000, 40_000, 0, 6.0, 35, 7)
        if tokens > 300_000:
            large = Shape(16, 2, 12, min(max(tokens // 20, 30_000), 50_000), 40_000, 0, 6.0, 16, 5)
        shape = {
            "small": Shape(8, 2, 1, alphabet + 1, 8_000, 0, 0.5, 8, 3),
            "default": Shape(16, 2, 1, alphabet + 1, 16_000, 0, 0.5, 8, 4),
            "large": large,
        }[settings.size]
    else:
        shape = {
            "small": Shape(8, 1, 1, 2_000, 8_000, 5, 0.5, 8, 2),
            "default": Shape(8, 2, 2, 20_000, 16_000, 5, 0.5, 8, 2),
            "large": Shape(8, 2, 6, 100_000, 60_000, 5, 2.0, 35, 12),
        }[settings.size]
    shape = shape._replace(memory=settings.memory or shape.memory, rank=settings.rank or shape.rank)
    if settings.contexts is None:
        return shape
    longest = 0 if settings.contexts == 1 else max(shape.longest, 12 if settings.contexts > alphabet else 1)
    return shape._replace(contexts=settings.contexts, longest=longest)


def choose_owners(histories: Histories, shape: Shape) -> Array:
    """The entries that get a block: the most frequent, and after a history of several symbols only from 20 on."""
    counts, lengths = histories.counts, histories.lengths[histories.automaton.entry_contexts()]
    owners = (lengths > 0) & (counts >= np.where(lengths > 1, 20, shape.least))
    if owners.sum() > shape.blocks:
        owners &= counts > np.sort(counts[owners])[-shape.blocks - 1]
    return owners | (lengths == 0)


def usual_batch(tokens: int, blocks: int) -> int:
    """40 steps an epoch, or more once a batch outweighs the optimiser's step, which costs about a token a block."""
    return min(tokens // 40, max(2000, min(max(4 * blocks, tokens // 400), 16_000)))


def epoch_count(shape: Shape, tokens: int, steps: int) -> int:
    """Fewer as the corpus grows, and never much under 100 steps in all."""
    scaled = shape.epochs * np.clip((500_000 / tokens) ** (1 / 3), 0.5, 1.25)
    return max(round(scaled), min(100 // steps, 50), 1)
