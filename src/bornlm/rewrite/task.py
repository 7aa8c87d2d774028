"""What a family is given to train on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from bornlm.errors import BornlmError, quote, whole_number
from bornlm.rewrite.paper.preparation import Preparation
from bornlm.rewrite.sentences import Words, known_words
from bornlm.rewrite.transducer import Transducer
from bornlm.text import Vocabulary
from bornlm.training.loop import Checkpoint
from bornlm.training.progress import Progress

Family = Literal["routed", "paper"]
WordPairs = list[tuple[Words, Words]]

_OWN_OPTIONS = {"routed": ("routes", "channels", "feedback"), "paper": ("extra_states", "preparation")}
_RANGES = {
    "routes": (1, 256),
    "channels": (1, 32),
    "feedback": (0, 2048),
    "extra_states": (0, 4),
    "epochs": (1, 1_000_000),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class TransducerSettings:
    family: Family
    routes: int | None
    channels: int | None
    feedback: int | None
    extra_states: int | None
    preparation: Preparation | None
    epochs: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.family not in _OWN_OPTIONS:
            raise BornlmError(f'the family is "routed" or "paper", not {self.family!r}')
        for family, names in _OWN_OPTIONS.items():
            for name in names:
                if family != self.family and getattr(self, name) is not None:
                    raise BornlmError(f"{_flag(name)} is for --family {family}")
        for name, limits in _RANGES.items():
            if getattr(self, name) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(_flag(name), getattr(self, name), *limits))
        if not isinstance(self.preparation, Preparation | None):
            raise BornlmError("the preparation must be a bornlm.rewrite.Preparation")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Task(NamedTuple):
    pairs: WordPairs
    dev: WordPairs | None
    source: Vocabulary
    target: Vocabulary
    settings: TransducerSettings
    checkpoint: Checkpoint | None
    progress: Progress

    def check_lengths(self, longest: int, whose: str) -> None:
        for number, pair in enumerate(self.pairs, 1):
            if len(words := max(pair, key=len)) > longest:
                sentence = f"{quote(' '.join(words))} has {len(words)} words"
                raise BornlmError(f"pair {number}: {sentence}, and {whose} handles up to {longest}")

    def usable_dev(self, longest_source: int, longest_target: int) -> WordPairs:
        """The dev pairs to which the model can give a loss."""
        known = [set(known_words(side)) for side in (self.source, self.target)]
        usable = [
            (source, target)
            for source, target in self.dev or ()
            if len(source) <= longest_source and len(target) <= longest_target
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
    wanted = set(pairs)
    outputs = [tuple(result.text.split(" ")) for result in model.best(sources)]
    return sum(pair in wanted for pair in zip(sources, outputs, strict=True)) / len(sources)
