"""Models for the views' tests."""

import numpy as np
from oracles import Literal, complex_normal

from bornlm import LanguageModel
from bornlm.instrument import Instrument
from bornlm.rewrite import PaperTransducer, Preparation
from bornlm.text import Vocabulary


def spelled(symbols, unit="token", **shape):
    """A random model over these symbols."""
    instrument = Literal(symbols=len(symbols) + 2, **shape).instrument()
    return LanguageModel(Vocabulary(tuple(symbols), unit, True), instrument)


def one_context(*operators, end=0.2):
    """Each operator is a symbol's, and they are scaled to leave this probability for the end."""
    identity = np.eye(len(operators[0]))
    kraus = np.array([end**0.5 * identity, *((1 - end) ** 0.5 * np.array(operators)), 0 * identity], complex)
    start = identity / len(identity)
    instrument = Instrument.from_kraus(kraus[None, :, None], np.zeros((1, len(kraus)), int), 0, start)
    return LanguageModel(Vocabulary(tuple("abcdefgh"[: len(operators)]), "char"), instrument)


def transducer(words=("a", "b", "c"), states=6, scale=0.3):
    """With a random Hamiltonian."""
    raw, vocabulary = complex_normal(np.random.default_rng(0), states, states), Vocabulary(tuple(words), "token")
    return PaperTransducer(vocabulary, vocabulary, {}, scale * (raw + raw.conj().T), Preparation())


def chen_state(model, sentence):
    """Equation (7.1)."""
    state, words = np.zeros(len(model.hamiltonian), complex), sentence.split()
    for k, word in enumerate(words):
        state[model.basis.index(word)] += np.exp(2j * np.pi * k / (len(words) + 2))
    return state / np.linalg.norm(state)
