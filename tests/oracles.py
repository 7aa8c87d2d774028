"""Small random models, and their probabilities by the literal formula in double precision."""

from itertools import product

import numpy as np

from bornlm import LanguageModel
from bornlm.instrument import Instrument
from bornlm.text import Vocabulary


def complex_normal(random, *shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


def random_kraus(random, contexts, symbols, rank, memory, scales=1.0):
    raw = complex_normal(random, contexts, symbols, rank, memory, memory) * np.reshape(scales, (-1, 1, 1, 1))
    values, vectors = np.linalg.eigh(np.einsum("cwaij,cwakj->cik", raw, raw.conj()))
    inverse_root = (vectors * values[:, None] ** -0.5) @ vectors.conj().swapaxes(1, 2)
    return inverse_root[:, None, None] @ raw


class Literal:
    """An instrument with a random automaton and a mixed start state. The last symbol is the unknown one."""

    def __init__(self, seed=0, contexts=3, symbols=4, rank=2, memory=3, scales=1.0):
        random = np.random.default_rng(seed)
        self.kraus = random_kraus(random, contexts, symbols, rank, memory, scales)
        self.next_context = random.integers(contexts, size=(contexts, symbols))
        root = complex_normal(random, memory, memory)
        self.start = root @ root.conj().T / np.sum(np.abs(root) ** 2)
        self.start_context = contexts - 1

    def model(self, saw_unknown=True):
        vocabulary = Vocabulary(tuple("abcdefgh"[: self.kraus.shape[1] - 2]), "char", saw_unknown)
        return LanguageModel(
            vocabulary, Instrument.from_kraus(self.kraus, self.next_context, self.start_context, self.start)
        )

    def probability(self, ids):
        """With no renormalising on the way."""
        context, state = self.start_context, self.start
        for symbol in ids:
            state = sum(k.conj().T @ state @ k for k in self.kraus[context, symbol])
            context = self.next_context[context, symbol]
        return np.trace(state).real


def all_sequences(symbols, longest):
    return [ids for length in range(longest + 1) for ids in product(symbols, repeat=length)]


def spell(model, ids):
    return "".join(model.vocabulary.names[i] for i in ids)


def toy_words(n, seed=0):
    """Syllables whose vowels agree across the word, which a bigram cannot see."""
    random = np.random.default_rng(seed)
    words = []
    for _ in range(n):
        vowels = ["aou", "eiy"][random.integers(2)]
        words.append(
            "".join(random.choice(list("ptkmns")) + random.choice(list(vowels)) for _ in range(random.integers(2, 6)))
        )
    return words
