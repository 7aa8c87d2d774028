"""Which entries get a block of parameters, and which share one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.instrument.totals import WORDS
from bornlm.text import Vocabulary
from bornlm.training.free.shapes import Shape
from bornlm.training.ngram import Ngram

LEAST_FOR_A_BLOCK = 20  # occurrences; the operators of anything rarer only fit its noise
LEAST_FOR_A_CLASS = 100
MOST_CLASSES = 1000


class Blocks(NamedTuple):
    """A forest, in depth-first order. An entry's operator is the sum of its block and that block's ancestors.

    A frequent symbol is a root, and below it is each history after which it is frequent. Rare words have one tree:
    its root is for all, and below that is a block for each common ending.
    """

    parents: Array  # or -1
    depths: Array
    counts: Array  # of the tokens that use each block or its descendants
    of_entry: Array  # the unknown symbol, if it is set aside, has the number after the last block
    for_rare_words: int  # that root, or -1


def choose_blocks(ngram: Ngram, vocabulary: Vocabulary, shape: Shape) -> Blocks:
    automaton, occurrences = ngram.histories.automaton, ngram.occurrences()
    known = len(vocabulary) - (not vocabulary.saw_unknown)
    owners = np.flatnonzero(occurrences >= LEAST_FOR_A_BLOCK)
    if len(owners) > shape.blocks:
        owners = owners[occurrences[owners] > np.sort(occurrences[owners])[-shape.blocks - 1]]
    owners = np.union1d(owners, np.arange(known if len(vocabulary) <= WORDS else 1))
    of_entry = np.full(len(occurrences), -1, np.int32)
    of_entry[owners] = np.arange(len(owners))
    parents = np.where(automaton.shorter[owners] < 0, -1, of_entry[automaton.shorter[owners]])
    counts = occurrences[owners]

    rare, root = np.flatnonzero(of_entry[:known] < 0), len(owners)
    if len(rare):
        classes = _classes([vocabulary.names[word] for word in rare.tolist()], occurrences[rare])
        of_entry[rare] = root + classes
        class_counts = np.bincount(classes, occurrences[rare])
        parents = np.concatenate([parents, [-1], np.full(len(class_counts) - 1, root)])
        counts = np.concatenate([counts, [class_counts.sum()], class_counts[1:]])

    order, depths = _depth_first(parents)
    numbers = np.append(np.argsort(order), -1).astype(np.int32)
    of_entry = numbers[of_entry]
    of_entry[known : len(vocabulary)] = len(order)
    _inherit(of_entry, automaton.shorter)
    for_rare_words = int(numbers[root]) if len(rare) else -1
    return Blocks(numbers[parents[order]], depths[order], counts[order], of_entry, for_rare_words)


def _classes(words: Sequence[str], counts: Array) -> Array:
    """A number for each word, from its case and its last two letters. It is 0 where such words are too few."""
    keys: dict[tuple[bool, str], int] = {}
    classes = np.array([keys.setdefault((word[0].isupper(), word[-2:].lower()), len(keys)) for word in words])
    totals = np.bincount(classes, counts)
    common = totals >= max(LEAST_FOR_A_CLASS, np.sort(totals)[-MOST_CLASSES:][0])
    return (np.cumsum(common) * common)[classes]


def _depth_first(parents: Array) -> tuple[Array, Array]:
    """The order that sorts a forest's nodes by their paths from the root, and each node's depth."""
    ancestors = [np.arange(len(parents))]
    while (above := np.append(parents, -1)[ancestors[-1]]).max() >= 0:
        ancestors.append(above)
    upwards = np.array(ancestors)
    depths = (upwards >= 0).sum(0) - 1
    downwards = np.take_along_axis(upwards, (depths - np.arange(len(upwards))[:, None]) % len(upwards), 0)
    return np.lexsort(downwards[::-1]), depths


@kernel
def _inherit(of_entry: Array, shorter: Array) -> None:
    for entry, block in enumerate(of_entry):
        if block < 0:
            of_entry[entry] = of_entry[shorter[entry]]
