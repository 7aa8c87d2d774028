"""What each size means for a corpus. The constants were chosen on dev sets, for 2,000 to six million tokens."""

from dataclasses import replace
from typing import NamedTuple

from bornlm.instrument.totals import WORDS
from bornlm.training.ngram import Budget
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import SMALL, TrainingText

FEW_SYMBOLS = 12
SHORT = 25_000  # from fewer tokens than this the memory can learn little, so the n-gram is trusted more


class Shape(NamedTuple):
    ngram: Budget
    memory: int = 8
    rank: int = 2
    blocks: int = 16_000  # at most, besides those of rare symbols
    epochs: float = 4  # for half a million tokens
    decay: float = 12  # how much faster a rare block shrinks towards its parent
    heaviness: float = 2.25  # of the smoothing beside the memory, until the dev set has chosen one


_LARGE = {"rank": 4, "blocks": 30_000, "decay": 24}
_FOR_SYMBOLS = {
    "small": Shape(Budget(longest=3, contexts=1_500, tolerance=0.001), blocks=8_000),
    "default": Shape(Budget(longest=9, contexts=120_000, tolerance=0.001)),
    "large": Shape(Budget(longest=12, contexts=2_000_000, tolerance=0.0003), epochs=10, heaviness=3.4, **_LARGE),
}
_FOR_WORDS = {
    "small": Shape(Budget(longest=2, contexts=2_000, tolerance=0.001), blocks=2_000, epochs=3, heaviness=1.5),
    "default": Shape(Budget(longest=5, contexts=30_000_000, tolerance=0.001), epochs=6, heaviness=1.5),
    "large": Shape(Budget(longest=5, contexts=50_000_000, tolerance=0.0003), epochs=24, **_LARGE),
}


def choose_shape(settings: TrainingSettings, text: TrainingText) -> Shape:
    shape = (_FOR_SYMBOLS if len(text.corpus.vocabulary) <= WORDS else _FOR_WORDS)[settings.size]
    ngram, share = shape.ngram, min(1.0, text.spans.tokens / SHORT)
    if settings.order is not None:
        ngram = Budget(settings.order - 1, contexts=None, tolerance=None)
    if settings.contexts is not None:
        ngram = ngram._replace(contexts=settings.contexts, longest=0 if settings.contexts == 1 else ngram.longest)
    return shape._replace(
        ngram=ngram,
        memory=settings.memory or shape.memory,
        rank=settings.rank or shape.rank,
        heaviness=shape.heaviness**share,
        decay=shape.decay / share**0.3,
    )


def memory_first(settings: TrainingSettings, text: TrainingText) -> TrainingSettings | None:
    """The settings of a rival with only the last symbol for a context, where that is cheap or likely to win.

    Beside long contexts, the memory may never find a rule that they half explain, such as a parity. The rival has to.
    """
    alphabet = len(text.corpus.vocabulary)
    if settings.memory == 1 or settings.order or settings.contexts or alphabet > WORDS:
        return None
    if text.whole.tokens > SMALL and alphabet > FEW_SYMBOLS:
        return None
    return replace(settings, order=2, memory=settings.memory or (8 if settings.size == "small" else 16))


def usual_batch(tokens: int, blocks: int) -> int:
    """Large enough to outweigh the optimiser's step, which costs about a token a block, in 80 to 400 steps an epoch.

    The upper limit keeps a token's cost from growing with the corpus. A context's total has no more terms than the
    context has tokens, and it is summed at most once a step.
    """
    return min(tokens // 80, max(1000, min(2 * blocks, int(10 * tokens**0.5)), tokens // 400))


def epoch_count(shape: Shape, tokens: int, steps: int) -> int:
    """Fewer as the corpus grows, and never much under 100 steps in all."""
    scaled = shape.epochs * min((500_000 / tokens) ** 0.45, 1.25)
    return max(round(scaled), min(100 // steps, 50), 1)
