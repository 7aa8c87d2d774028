"""The pairs as the routed family trains on them."""

from typing import NamedTuple

import numpy as np

from bornlm.rewrite.routed.learner import CorpusShape
from bornlm.rewrite.routed.plan import LARGE
from bornlm.rewrite.sentences import EncodedPairs, known_words, padded
from bornlm.rewrite.task import TrainingTask, WordPairs


class PreparedPairs(NamedTuple):
    shape: CorpusShape
    train: WordPairs
    dev: WordPairs
    encoded_train: EncodedPairs
    encoded_dev: EncodedPairs


def prepare(task: TrainingTask) -> PreparedPairs:
    source_ids, target_ids = known_words(task.source), known_words(task.target)
    longest_source, longest_target = (max(map(len, side)) for side in zip(*task.pairs, strict=True))
    twins = np.array([0, *(target_ids.get(word, 0) for word in source_ids)])
    train, dev = (
        task.pairs,
        task.usable_dev(lambda source, target: source <= longest_source and target <= longest_target),
    )
    if not dev and len(train) >= LARGE:
        train, dev = _hold_out(train, np.random.default_rng(task.settings.seed))
        task.progress.note(f"Holding out {len(dev):,} pairs as the dev set.")

    def encode(pairs: WordPairs) -> EncodedPairs:
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        return EncodedPairs(
            padded(sources, source_ids, longest_source), padded(targets, target_ids, longest_target + 1)
        )

    shape = CorpusShape(twins, len(target_ids) + 1, longest_source, longest_target + 1)
    return PreparedPairs(shape, train, dev, encode(train), encode(dev))


def _hold_out(pairs: WordPairs, random: np.random.Generator) -> tuple[WordPairs, WordPairs]:
    """Up to 3% of the sources, or 500, with all their pairs. One stays if the rest would lack any of its words."""
    sources = list(dict.fromkeys(source for source, _ in pairs))
    count = min(len(sources) * 3 // 100, 500) if len(sources) >= LARGE else 0
    held = {sources[index] for index in random.permutation(len(sources))[:count]}
    for side in (0, 1):
        seen = {word for pair in pairs if pair[0] not in held for word in pair[side]}
        held -= {pair[0] for pair in pairs if pair[0] in held and not seen.issuperset(pair[side])}
    return [pair for pair in pairs if pair[0] not in held], [pair for pair in pairs if pair[0] in held]
