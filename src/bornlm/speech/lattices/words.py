"""Fitting a recogniser's words to a model's: silences, other spellings, and the many words that it does not know."""

import re
from collections.abc import Collection
from math import log

import numpy as np
from numpy import ndarray as Array

from bornlm.speech.lattices.lattice import Lattice
from bornlm.text import UNKNOWN, Vocabulary
from bornlm.text.unknown import mostly_unknown
from bornlm.text.vocabulary import WHITESPACE

_SILENCE = re.compile(r"!?sil|sp|<(sil|silence|noise|spoken_noise|v-noise)>|!silence|\[(?!unk\]).+\]|\+\+.+\+\+", re.I)
_LETTER = re.compile(r"[A-Za-z]\.")  # the name of a letter, in the CMU dictionary


def is_silence(word: str) -> bool:
    """Whether recognisers use this word for silence or a noise."""
    return bool(_SILENCE.fullmatch(word))


def fitted_words(lattice: Lattice, vocabulary: Vocabulary, silence: Collection[str]) -> list[str]:
    """A name for each word: "" for `silence` and the usual silences, and `b` for `b.`. The model's own words stay."""

    def respelled(word: str) -> str:
        if word in silence or not word.strip(WHITESPACE + "\ufeff"):
            return ""
        if word.encode() in vocabulary.token_ids:
            return word
        if _LETTER.fullmatch(word) and vocabulary.knows(word[0]) and not vocabulary.knows(word):
            return word[0]
        return "" if is_silence(word) else word

    names = list(map(respelled, lattice.words))
    cased = [word for word in names if word.lower() != word.upper()]
    if len(cased) > 2 and not any(map(vocabulary.knows, cased)):
        in_other_case = sum(vocabulary.knows(word.lower()) or vocabulary.knows(word.upper()) for word in cased)
        if 2 * in_other_case > len(cased):
            raise lattice.error("the model knows its words only in the other letter case; train one on text in this")
    return names


def unknown_word_costs(lattice: Lattice, vocabulary: Vocabulary, cost: float | None) -> Array:
    """What is taken from the model's log-probability for each word, and last, for no word.

    <unk> stands for all unknown words together. A few of them each get its whole probability, as they do in a list.
    But if they are most of a lattice's words, they would crowd out the known ones, so by default they then share it.
    """
    unknown = np.array([word != UNKNOWN and not vocabulary.knows(word) for word in lattice.words] + [False])
    if cost is None:
        used = np.bincount(lattice.arcs.labels + 1, minlength=len(unknown))[1:] > 0
        count = int(unknown[:-1][used].sum())
        shared = vocabulary.unit == "token" and mostly_unknown(count, int(used.sum()))
        cost = log(count) if shared else 0.0
    return cost * unknown
