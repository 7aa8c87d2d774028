"""A small back-off n-gram that sums to one, with its ARPA text, and the edit distance by its definition."""

import math
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from bornlm import LanguageModel
from bornlm.text import Vocabulary


class Backoff:
    """A random model. Each context lists some of the words, and backs off for the others."""

    def __init__(self, words=("a", "b", "c", "<unk>"), order=3, seed=0):
        random = np.random.default_rng(seed)
        self.words, self.order = ["</s>", *words], order
        self.listed = {(word,): p for word, p in zip(self.words, random.dirichlet([9] * len(self.words)), strict=True)}
        self.listed["<s>",] = 1e-99
        self.backoffs = {}
        for length in range(1, order):
            for context in [gram for gram in self.listed if len(gram) == length and gram[-1] != "</s>"]:
                chosen = [word for word in self.words if (*context[1:], word) in self.listed][-3:]
                chosen = [word for word in chosen[len(chosen) == len(self.words) :] if random.random() < 0.8]
                *shares, left = random.dirichlet([3] * (len(chosen) + 1))
                self.backoffs[context] = left / (1 - sum(self.probability(context[1:], word) for word in chosen))
                self.listed |= {(*context, word): p for word, p in zip(chosen, shares, strict=True)}

    def probability(self, history, word):
        history = tuple(history)
        if (*history, word) in self.listed:
            return self.listed[*history, word]
        return self.backoffs.get(history, 1.0) * self.probability(history[1:], word) if history else 0.0

    def probabilities(self, words):
        """Of each word, and then of the end."""
        words = ["<s>", *words, "</s>"]
        return np.array([self.probability(words[:t], words[t]) for t in range(1, len(words))])

    def text(self, scale=1.0):
        sections = [[gram for gram in self.listed if len(gram) == n + 1] for n in range(self.order)]
        lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(sections, 1))]
        for n, grams in enumerate(sections, 1):
            lines += ["", f"\\{n}-grams:"]
            for gram in grams:
                backoff = f"\t{math.log10(self.backoffs[gram]):.8f}" if gram in self.backoffs else ""
                lines.append(f"{math.log10(scale * self.listed[gram]):.8f}\t{' '.join(gram)}{backoff}")
        return "\n".join([*lines, "", "\\end\\", ""])

    def save(self, path, scale=1.0):
        return write(path, self.text(scale))


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode())
    return path


def literal_probabilities(literal, ids):
    """Of each symbol, and then of the end."""
    ids = [*ids, 0]
    prefixes = np.array([literal.probability(ids[:t]) for t in range(len(ids) + 1)])
    return prefixes[1:] / prefixes[:-1]


def texts_over(symbols, longest):
    return ["".join(text) for length in range(longest + 1) for text in product(symbols, repeat=length)]


def edit_distance(first, second):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        change = first[i - 1] != second[j - 1]
        return min(distance(i - 1, j) + 1, distance(i, j - 1) + 1, distance(i - 1, j - 1) + change)

    return distance(len(first), len(second))


def with_symbols(literal, symbols, unit="char"):
    """The literal instrument as a model over these symbols."""
    return LanguageModel(Vocabulary(tuple(symbols), unit), literal.model().instrument)
