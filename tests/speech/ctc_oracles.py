"""CTC decoding by enumerating every alignment, and small models to decode with."""

from collections import defaultdict
from itertools import groupby, product

import numpy as np
from oracles import Derived

from bornlm import LanguageModel
from bornlm.text import Vocabulary

WIDE = {"beam": 5000, "margin": 1000}
LETTERS = ["<pad>", "|", "a", "b"]
WORDS = ["a", "ab", "aa", "bab", "b"]
# With a place for a third word.
BIGRAM = (
    "\\data\\\nngram 1=6\nngram 2=2\n\n\\1-grams:\n-99\t<s>\t-0.30103\n-0.69897\t</s>\n-0.69897\t<unk>\n"
    "-0.69897\ta\t-0.30103\n-0.69897\t{}\n-0.69897\tb\n\n\\2-grams:\n-0.2218487\t<s> a\n-0.2218487\ta b\n\n\\end\\\n"
)


def model_of(symbols, unit="token", seed=0):
    return LanguageModel(Vocabulary(tuple(symbols), unit), Derived(seed, symbols=len(symbols) + 2).instrument())


def random_emissions(frames, columns, seed=0, sharpness=1.0):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(columns) / sharpness, frames) + 1e-30)


def spoken(tokens, sequence, sure=0.97):
    """Emissions with a frame for each of these tokens, where "_" is the first column."""
    probabilities = np.full((len(sequence), len(tokens)), (1 - sure) / (len(tokens) - 1))
    probabilities[range(len(sequence)), [0 if token == "_" else tokens.index(token) for token in sequence]] = sure
    return np.log(probabilities)


def labellings(emissions, tokens, blank=0):
    """The probability of each sequence of tokens."""
    totals, probabilities = defaultdict(float), np.exp(emissions).tolist()
    for path in product(range(emissions.shape[1]), repeat=len(emissions)):
        probability = np.prod([row[column] for row, column in zip(probabilities, path, strict=True)])
        totals[tuple(tokens[column] for column, _ in groupby(path) if column != blank)] += probability
    return totals


def plain(labels):
    return " ".join("".join(labels).replace("|", " ").replace("▁", " ").split())


def acoustic_scores(emissions, tokens, text_of=plain, blank=0):
    totals = defaultdict(float)
    for labels, probability in labellings(emissions, tokens, blank).items():
        totals[text_of(labels)] += probability
    return {text: np.log(total) for text, total in totals.items()}


def scores(model, acoustic, weight, bonus):
    logprobs = np.zeros(len(acoustic)) if model is None else model.logprob(list(acoustic))
    return {
        text: score + weight * logprob + bonus * len(text.split())
        for (text, score), logprob in zip(acoustic.items(), logprobs, strict=True)
    }


def best_of_each(pairs):
    best = {}
    for text, score in pairs:
        best[text] = max(score, best.get(text, -np.inf))
    return best


def only(words, acoustic):
    return {text: score for text, score in acoustic.items() if set(text.split()) <= set(words)}
