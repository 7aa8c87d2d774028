"""A made-up language whose spelling follows rules exactly."""

import re
from functools import cache

import numpy as np

from bornlm import rewrite

RULES = [("ch", "Q"), ("c(?=[ei])", "S"), ("c", "K"), ("(?<=[aeio])s(?=[aeio])", "Z"), ("x", "KS"), ("e$|h", "")]


def pronounce(word):
    for pattern, sounds in RULES:
        word = re.sub(pattern, sounds, word)
    return " ".join(word.upper())


def _words(count):
    random = np.random.default_rng(0)
    syllables = [onset + vowel for onset in ["b", "c", "ch", "s", "t", "x"] for vowel in "aeio"]
    return list(dict.fromkeys("".join(random.choice(syllables, random.integers(2, 5))) for _ in range(count)))


WORDS, NEW = _words(1200)[:-150], _words(1200)[-150:]
PAIRS = [(word, pronounce(word)) for word in WORDS]


@cache
def small_model():
    return rewrite.train(PAIRS, source_unit="char", epochs=2)
