"""Choosing between the joint family, for spellings, and the routed one, for words that move."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, product

import numpy as np

from bornlm.phonetics.segments import split_segments
from bornlm.rewrite.routed.training import LONGEST
from bornlm.rewrite.sentences import Words
from bornlm.rewrite.task import TrainingTask, WordPairs

_SAMPLE = 1000  # pairs
_LEAST_EVIDENCE = 5  # sources that hold a symbol, for it to have a partner
_LONGEST_PHONE = 3  # segments in a name such as AH0
_ENOUGH_SOURCES = 30  # to take one-letter words for the letters of spellings


def choose_family(task: TrainingTask) -> tuple[str, str]:
    """The family, and the reason for it."""
    sample = task.pairs[:: -(-len(task.pairs) // _SAMPLE)]
    sources, targets = zip(*sample, strict=True)
    spaced = task.source.unit == task.target.unit == "token"
    too_long = max(map(len, chain.from_iterable(task.pairs))) > LONGEST
    if spaced and not too_long:
        if len(set(sources)) < _ENOUGH_SOURCES or not _are_spelled(sources, targets):
            return "routed", "the pairs are made of words"
        if _share_copied(sample) > 0.99:
            return "routed", "the targets are made of their sources' words"
    if share_in_order(sample) < (0.85 if spaced else 0.75):
        return "routed", "the targets reorder or repeat their sources"
    return "joint", f"the pairs {'are long, and' if too_long else 'are spellings that'} keep their order"


def _are_spelled(*sides: Sequence[Words]) -> bool:
    """Whether one side's words are single letters or IPA segments, and the other's are as short as phones' names."""
    single, short = [], []
    for side in sides:
        lengths = np.array([len(split_segments(word)) for word in chain.from_iterable(side)])
        single.append((lengths == 1).mean())
        short.append((lengths <= _LONGEST_PHONE).mean())
    return bool(max(single) > 0.9 and min(short) > 0.98)


def _share_copied(pairs: WordPairs) -> float:
    """Of the target's words, those that are in its source."""
    return float(np.mean([word in source for source, target in pairs for word in target]))


def share_in_order(pairs: WordPairs) -> float:
    """Of the target symbols that are partners of their source's, the share that can be matched without crossing.

    A symbol's partner is the target symbol that most nearly comes in the same pairs, by Dice's coefficient.
    """
    from rapidfuzz.distance.LCSseq import similarity

    sets = [(dict.fromkeys(source), dict.fromkeys(target)) for source, target in pairs]
    in_sources, in_targets = (Counter(chain.from_iterable(side)) for side in zip(*sets, strict=True))
    best: dict[str, tuple[float, bool, str]] = {}
    for (symbol, other), count in Counter(chain.from_iterable(product(*pair) for pair in sets)).items():
        dice = 2 * count / (in_sources[symbol] + in_targets[other])
        if count >= _LEAST_EVIDENCE and dice > 0.7:
            best[symbol] = max(best.get(symbol, (0.0, False, "")), (dice, symbol.lower() == other.lower(), other))
    in_order = anywhere = 0
    for source, target in pairs:
        expected = [best[symbol][2] for symbol in source if symbol in best]
        in_order += similarity(expected, target)
        anywhere += sum(symbol in expected for symbol in target)
    return in_order / anywhere if anywhere else 1.0
