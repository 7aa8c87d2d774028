"""What a family is given to train on."""

from collections.abc import Callable
from typing import NamedTuple

from bornlm.errors import BornlmError, quote
from bornlm.fitting.checkpoint import Checkpoint
from bornlm.fitting.progress import Progress
from bornlm.rewrite.sentences import NOUNS, Words, known_words, text_of
from bornlm.rewrite.settings import TransducerSettings
from bornlm.rewrite.transducer import Transducer
from bornlm.text import Vocabulary

WordPairs = list[tuple[Words, Words]]


class TrainingTask(NamedTuple):
    pairs: WordPairs
    dev: WordPairs | None
    source: Vocabulary
    target: Vocabulary
    settings: TransducerSettings
    checkpoint: Checkpoint | None
    progress: Progress

    def check_lengths(self, longest: int, whose: str) -> None:
        for number, pair in enumerate(self.pairs, 1):
            for words, unit in zip(pair, (self.source.unit, self.target.unit), strict=True):
                if len(words) > longest:
                    sentence = f"{quote(text_of(words, unit))} has {len(words)} {NOUNS[unit]}s"
                    raise BornlmError(f"pair {number}: {sentence}, and {whose} handles up to {longest}")

    def usable_dev(self, fits: Callable[[int, int], bool]) -> WordPairs:
        """The dev pairs to which the model can give a loss. `fits` is given a source's length and its target's."""
        known = [set(known_words(side)) for side in (self.source, self.target)]
        usable = [
            (source, target)
            for source, target in self.dev or ()
            if fits(len(source), len(target))
            if known[0].issuperset(source) and known[1].issuperset(target)
        ]
        if self.dev and not usable:
            raise BornlmError("every dev pair has a word that training never saw, or is longer than those it saw")
        if self.dev and len(usable) < len(self.dev):
            self.progress.note(f"Leaving out {len(self.dev) - len(usable):,} dev pairs with new words or lengths.")
        return usable


def exact_match(model: Transducer, pairs: WordPairs, most: int = 2000) -> float:
    """On an even sample of the pairs. A source that has several targets is right with any of them."""
    sources = [source for source, _ in pairs[:: -(-len(pairs) // most)]]
    wanted = {(source, text_of(target, model.target.unit)) for source, target in pairs}
    outputs = [result.text for result in model.best(sources)]
    return sum(pair in wanted for pair in zip(sources, outputs, strict=True)) / len(sources)
