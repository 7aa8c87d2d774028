"""The lengths of the matches, and how often they hold each symbol and pair."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, islice
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import ArcTable, usable_ids
from bornlm.acceptors.regex.pattern import as_spelled_by
from bornlm.errors import BornlmError, BornlmWarning, quote, whole_number
from bornlm.inference.conditioning import Conditioner
from bornlm.inference.forward import ForwardPass
from bornlm.instrument.sampling import Samples
from bornlm.queries.sampling import match_sampler
from bornlm.text import END, Vocabulary
from bornlm.text.vocabulary import split_symbols

MAX_LENGTH = 100_000
DEFAULT_LENGTH = 10_000
TAIL = 1e-6
PAIRED = 256  # symbols whose pairs are counted by default
MAX_PAIRED = 2000
SAMPLED = 4_000_000  # symbols, if the model is too large for exact sums

# From some symbols' ids, of which the first is the end's, to the table of their pairs. Row 0 is for the start.
_PairCounter = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Lengths:
    probabilities: Array  # of each length from 0, the end symbol not counted
    remaining: float  # the probability of all greater lengths


@dataclass(frozen=True)
class Counts:
    """Expected counts in one sequence. A pair may start with "<s>" or end with "</s>".

    `symbols` has every symbol. `pairs` has those among the symbols asked for, or else among the commonest PAIRED.
    """

    symbols: dict[str, float]
    pairs: dict[tuple[str, str], float]

    @property
    def mean_length(self) -> float:
        return sum(self.symbols.values())


def length_distribution(conditioner: Conditioner, acceptor: ArcTable, max_length: int | None) -> Lengths:
    """Up to `max_length`, or by default until less than TAIL remains."""
    last = DEFAULT_LENGTH if max_length is None else whole_number("max_length", max_length, 0, MAX_LENGTH)
    if conditioner.is_slow_to_expand(acceptor):
        lengths = _samples(conditioner, acceptor).lengths
        shares = np.bincount(lengths, minlength=0 if max_length is None else last + 1) / len(lengths)
        return Lengths(shares[: last + 1], float(shares[last + 1 :].sum()))
    probabilities, remaining = np.zeros(last + 1), 1.0
    positions = ForwardPass(conditioner(acceptor, expanded=True).possible()).by_position(extrapolating=True)
    for length, row in enumerate(islice(positions, last + 1)):
        probabilities[length], remaining = row[END], float(row[END + 1 :].sum())
        if max_length is None and remaining < TAIL:
            return Lengths(probabilities[: length + 1], remaining)
    return Lengths(probabilities, remaining)


def expected_counts(
    conditioner: Conditioner, acceptor: ArcTable, vocabulary: Vocabulary, among: Iterable[str] | None
) -> Counts:
    """R[node], the sum of the states of all prefixes that reach it, solves the environments' system run forward.

    The symbol v counts tr(R' E) for R taken through v, summed over the nodes, and a pair takes R through both.
    """
    names, usable = vocabulary.names, np.array(usable_ids(vocabulary), np.int64)
    paired = None if among is None else _ids(among, vocabulary)
    if conditioner.is_slow_to_expand(acceptor):
        counts, count_pairs = _sampled_counts(_samples(conditioner, acceptor), len(vocabulary))
    else:
        counts, count_pairs = _exact_counts(ForwardPass(conditioner(acceptor, expanded=True).possible()))
    if paired is None:
        paired = np.sort(usable[np.argsort(-counts[usable], kind="stable")[:PAIRED]])
    ids = np.append(END, paired)
    seconds = [names[w] for w in ids]
    return Counts(
        {names[v]: float(counts[v]) for v in usable},
        {
            (first, second): count
            for first, row in zip(["<s>", *seconds[1:]], count_pairs(ids).tolist(), strict=True)
            for second, count in zip(seconds, row, strict=True)
        },
    )


def _exact_counts(forward: ForwardPass) -> tuple[Array, _PairCounter]:
    visits, flows = forward.visits()

    def count_pairs(ids: Array) -> Array:
        return np.array([row[ids] for row in chain([next(forward.by_position())], forward.after(visits, ids[1:]))])

    return flows.symbols, count_pairs


def _sampled_counts(samples: Samples, alphabet: int) -> tuple[Array, _PairCounter]:
    text = np.append(END, np.insert(samples.symbols, np.cumsum(samples.lengths), END))

    def count_pairs(ids: Array) -> Array:
        places, size = np.full(alphabet, len(ids)), len(ids) + 1
        places[ids] = np.arange(len(ids))
        table = np.bincount(places[text[:-1]] * size + places[text[1:]], minlength=size**2).reshape(size, size)
        return table[:-1, :-1] / len(samples.lengths)

    return np.bincount(samples.symbols, minlength=alphabet) / len(samples.lengths), count_pairs


def _samples(conditioner: Conditioner, acceptor: ArcTable) -> Samples:
    """About SAMPLED symbols' worth, always the same."""
    sampler = match_sampler(conditioner(acceptor).possible(), conditioner)
    count = max(100, int(SAMPLED / (sampler.draw(0, 0, 100, MAX_LENGTH).lengths.mean() + 1)))
    warnings.warn(
        f"the model has too many contexts for exact statistics, so these are estimated from {count:,} samples; "
        'they are exact for a model that is trained with `size="small"` or fewer `contexts`',
        BornlmWarning,
        stacklevel=4,
    )
    return sampler.draw(1, 0, count, MAX_LENGTH)


def _ids(among: Iterable[str], vocabulary: Vocabulary) -> Array:
    """In rising order."""
    if isinstance(among, str):
        among = split_symbols(as_spelled_by(vocabulary, among), vocabulary.unit)
    if not np.iterable(among):
        raise BornlmError(f"`among` is a list of symbols or a line of them, not {quote(repr(among))}")
    known, ids = {vocabulary.names[i]: i for i in usable_ids(vocabulary)}, set()
    for symbol in among:
        if not isinstance(symbol, str) or (name := normalize("NFC", symbol)) not in known:
            raise BornlmError(f"the model has no symbol {quote(str(symbol))}, so its pairs cannot be counted")
        ids.add(known[name])
    if len(ids) > MAX_PAIRED:
        raise BornlmError(f"pairs are counted among at most {MAX_PAIRED:,} symbols, not {len(ids):,}")
    return np.array(sorted(ids), np.int64)
