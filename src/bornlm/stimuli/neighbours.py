"""How many real words lie near a word, by Levenshtein's distance over whole symbols."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.threads import thread_count
from bornlm.errors import BornlmError
from bornlm.model import Sequences, encode
from bornlm.text import Corpus, Unit, make_corpus
from bornlm.text.from_lists import list_of_sequences

NEAREST = 20
_MOST_CELLS = 1 << 24  # distances that are held at once


class Neighbourhoods(NamedTuple):
    """An entry for each word. A word is not its own neighbour, and each word of the lexicon counts once."""

    neighbours: Array  # the words that one substitution, insertion or deletion makes of it
    old20: Array  # its mean distance to the 20 nearest words, or to all if there are fewer


def neighbourhoods(words: Sequences, lexicon: Sequences, *, unit: Unit | None = None) -> Neighbourhoods:
    """Lines and lists are read in `unit`, or with the vocabulary of whichever argument is a Corpus."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    vocabularies = [given.vocabulary for given in (words, lexicon) if isinstance(given, Corpus)]
    if not vocabularies:
        words, lexicon = list_of_sequences(words), list_of_sequences(lexicon)  # type: ignore[arg-type]
        vocabularies = [make_corpus(words + lexicon, unit=unit).vocabulary]
    queries = _as_strings(encode(words, vocabularies[0], keep_empty=True))
    real = sorted(set(_as_strings(encode(lexicon, vocabularies[0], keep_empty=False))), key=len)
    if not real:
        raise BornlmError("`lexicon` holds no words")
    dtype = np.uint8 if max(map(len, [*queries, real[-1]])) < 256 else np.uint32
    counts, means, rows = np.zeros(len(queries), np.int64), np.zeros(len(queries)), max(1, _MOST_CELLS // len(real))
    for start in range(0, len(queries), rows):
        table = cdist(
            queries[start : start + rows], real, scorer=Levenshtein.distance, dtype=dtype, workers=thread_count()
        )
        for row, distances in enumerate(table, start):
            counts[row], means[row] = np.count_nonzero(distances == 1), _mean_of_nearest(distances)
    return Neighbourhoods(counts, means)


def _as_strings(corpus: Corpus) -> list[str]:
    """With one character for each symbol, which is what rapidfuzz compares quickest."""
    text = corpus.symbols.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return [text[start : stop - 1] for start, stop in pairwise(corpus.offsets.tolist())]


def _mean_of_nearest(distances: Array) -> float:
    """Counting the words at each small distance is far quicker than sorting them."""
    wanted = left = min(NEAREST, int(np.count_nonzero(distances)))
    total = distance = 0
    while left:
        distance += 1
        count = min(left, int(np.count_nonzero(distances == distance)))
        total, left = total + count * distance, left - count
    return total / wanted if wanted else np.nan
