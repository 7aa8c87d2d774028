"""Holding out a dev set that does not leak into training."""

import zlib
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.text import Corpus
from bornlm.training.batches import Spans, ranges, rarest

SMALL = 100_000  # tokens
CLOSED_INVENTORY = 100  # distinct sequences, at most


class TrainingText(NamedTuple):
    corpus: Corpus
    whole: Spans  # its sequences, but for those with no weight
    spans: Spans  # what is left of them to train on
    dev: Corpus | None
    fewest_copies: float = 1.0  # how often the rarest twentieth of the distinct sequences occur, by weight

    @classmethod
    def of(cls, corpus: Corpus, dev: Corpus | None, random: np.random.Generator) -> "TrainingText":
        """Without `dev`, one is held out."""
        whole = spans = Spans.of(corpus)
        copies = find_copies(corpus)
        if dev is None:
            spans, dev = hold_out(corpus, whole, copies, random)
        fewest = rarest(np.bincount(copies[0], whole.weights))
        return cls(corpus, whole.take(whole.weights > 0), spans.take(spans.weights > 0), dev, fewest)

    def with_the_rarest_counted_once(self) -> "TrainingText":
        whole, spans = (part._replace(weights=part.weights / self.fewest_copies) for part in (self.whole, self.spans))
        return self._replace(whole=whole, spans=spans, fewest_copies=1.0)


def hold_out(
    corpus: Corpus, spans: Spans, copies: tuple[Array, Array], random: np.random.Generator
) -> tuple[Spans, Corpus | None]:
    """The training part of `spans`, which are the corpus's sequences, and the dev set if there can be one.

    `copies` is from `find_copies`. Copies of a sequence, and rows with one group key, form a unit that goes to one
    side. A sequence so common that any new sample would hold it too has its weight divided between the sides instead.
    """
    lengths, fraction = spans.stops - spans.starts, min(0.1, max(5000 / spans.tokens, 0.01))
    copy_of, firsts = copies
    totals = np.bincount(copy_of, spans.weights)
    common = totals >= max(10, totals.sum() * (0.05 if spans.tokens <= SMALL else 0.001))
    if len(totals) <= CLOSED_INVENTORY and totals[common].sum() > 0.75 * totals.sum():
        common = totals >= 2  # holding out one of so few rows would make new ones seem far too likely
    unit_of = copy_of if corpus.groups is None else _join(corpus.groups, copy_of, ~common[copy_of])
    divided = common[copy_of] & (corpus.groups is None)

    masses = np.bincount(unit_of, spans.weights * lengths * ~divided)
    target = fraction * masses.sum()
    order = random.permutation(np.flatnonzero((masses > 0) & (masses <= 2 * target)))
    chosen = order[np.cumsum(masses[order]) - masses[order] < target]
    short = masses[chosen].sum() < target / 2
    held = np.isin(unit_of, chosen) * lengths
    if short and corpus.groups is None:  # a few long sequences, such as a genome: hold out a part of each
        heads = (fraction * lengths).astype(np.int64)
        held = np.maximum(held, heads * ((heads >= 10) & ~divided))
    elif short and len(large := np.flatnonzero(masses > 2 * target)) > 1:
        held = np.maximum(held, (unit_of == large[masses[large].argmin()]) * lengths)

    # What is held out of a long sequence is in several pieces, since its ends may be nothing like the rest.
    pieces = np.where(held < lengths, np.clip(held // 100, 1, 20), 1)
    row, place = np.repeat(np.arange(len(pieces)), pieces), ranges(np.zeros_like(pieces), pieces)
    starts, stops = (spans.starts[row] + lengths[row] * part // pieces[row] for part in (place, place + 1))
    sizes = (held // pieces)[row]
    train = Spans(starts + sizes, stops, (spans.weights * np.where(divided, 1 - fraction, 1))[row])

    shown = firsts[divided[firsts]]  # one copy stands for all
    common_part = Spans(spans.starts[shown], spans.stops[shown], fraction * totals[copy_of[shown]])
    parts = Spans(starts, starts + sizes, spans.weights[row]).take(sizes * spans.weights[row] > 0), common_part
    starts, stops, weights = map(np.concatenate, zip(*parts, strict=True))
    if not len(starts):
        return spans, None
    symbols = corpus.symbols[ranges(starts, stops - starts)]
    dev = Corpus(corpus.vocabulary, symbols, np.append(0, np.cumsum(stops - starts)), weights)
    return train.take(train.starts < train.stops), _without_copies(dev)


def _without_copies(dev: Corpus) -> Corpus:
    """The first copy of a sequence takes the weight of all, so that a small dev set does not pass for a large one."""
    copy_of, firsts = find_copies(dev)
    firsts.sort()
    lengths, weights = np.diff(dev.offsets)[firsts], np.bincount(copy_of, dev.weights)[copy_of[firsts]]
    symbols = dev.symbols[ranges(dev.offsets[firsts], lengths)]
    return Corpus(dev.vocabulary, symbols, np.append(0, np.cumsum(lengths)), weights)


def find_copies(corpus: Corpus) -> tuple[Array, Array]:
    """For each sequence, a number that its copies share; and for each number, its first sequence."""
    view = corpus.symbols.data
    hashes = np.fromiter((zlib.crc32(view[a:b]) for a, b in pairwise(corpus.offsets.tolist())), np.uint32)
    _, firsts, copy_of = np.unique(hashes, return_index=True, return_inverse=True)  # a collision only joins units
    return copy_of, firsts


def _join(groups: Array, copy_of: Array, linking: Array) -> Array:
    """For each row, its group, with groups merged where `linking` rows are copies of each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = len(groups)
    edges = coo_array((np.ones(linking.sum()), (groups[linking], rows + copy_of[linking])), (2 * rows, 2 * rows))
    return connected_components(edges, directed=False)[1][groups]
