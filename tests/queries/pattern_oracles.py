"""Random patterns, and every short sequence of a small model with its probability."""

from functools import cache

import numpy as np
from hypothesis import strategies as st
from oracles import Factored, Literal

import bornlm
from bornlm.instrument.contexts import ContextAutomaton

# (kind, contexts, rank, memory, whether training saw <unk>)
SHAPES = [
    (Literal, 1, 1, 1, True),
    (Literal, 1, 1, 2, False),
    (Literal, 3, 2, 3, True),
    (Literal, 7, 3, 9, False),
    (Literal, 2, 2, 16, True),
    (Factored, 5, 2, 3, True),
    (Factored, 12, 3, 2, False),
]
LONGEST = 7


class Rerouted(Factored):
    """Like a trained model, if `keep` is high: that share of the entries make their parent's move, most of them with
    more than the backed-off weight. `change(automaton)` can then edit the automaton' arrays."""

    def __init__(self, seed, contexts, symbols, keep=0.6, change=lambda automaton: None):
        super().__init__(seed, contexts, symbols, memory=2, scales=[symbols**0.5 / 2] + [1] * (symbols - 1))
        random, automaton = np.random.default_rng(seed), ContextAutomaton(*(array.copy() for array in self.automaton))
        for entry, shorter in enumerate(automaton.shorter):
            if shorter >= 0 and random.random() < keep:
                automaton.targets[entry], automaton.operators[entry] = (
                    automaton.targets[shorter],
                    automaton.operators[shorter],
                )
                backed_off = automaton.backoffs[automaton.entry_contexts()[entry]] * automaton.weights[shorter]
                automaton.weights[entry] = backed_off * random.choice([0.5, 1, 2, 3, 4])
        change(automaton)
        for c in range(contexts):
            entries, weights = automaton.row(c)
            raw = np.sqrt(weights)[:, None, None, None] * self.bank[automaton.operators[entries]]
            self.left[c] = np.linalg.inv(np.linalg.cholesky(np.einsum("waij,wakj->ik", raw, raw.conj())))
            self.kraus[c], self.next_context[c] = self.left[c] @ raw, automaton.targets[entries]
        self.automaton = automaton

    def model(self, saw_unknown=True, dense=False):
        """Symbol i is named wi."""
        vocabulary = bornlm.text.Vocabulary(
            tuple(f"w{i}" for i in range(1, self.kraus.shape[1] - 1)), "token", saw_unknown
        )
        return bornlm.LanguageModel(vocabulary, Literal.instrument(self) if dense else self.instrument())


def expressions(*atoms):
    """Regular expressions that Python's `re` reads too."""
    return st.recursive(
        st.sampled_from(["a", "b", "a", "b", ".", "[ab]", "[^a]", *atoms]),
        lambda inner: st.one_of(
            st.lists(inner, min_size=2, max_size=3).map("".join),
            st.lists(inner | st.just(""), min_size=2, max_size=3).map(lambda parts: f"({'|'.join(parts)})"),
            st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "*?", "{2}", "{1,3}", "{2,}", "{,2}"])),
        ),
        max_leaves=8,
    )


def step(literal, context, state, symbol):
    operators = literal.kraus[context, symbol]
    return literal.next_context[context, symbol], (operators.conj().swapaxes(1, 2) @ state @ operators).sum(0)


@cache
def enumerated(shape, end=5.0):
    """A model, the probabilities of its short sequences, with "u" for <unk>, and a bound on the mass of the rest."""
    kind, contexts, rank, memory, saw_unknown = shape
    literal = kind(3, contexts, 4, rank, memory, scales=[end, 1, 1, 1])
    letters, table = "abu" if saw_unknown else "ab", {}
    layer = {"": (literal.start_context, literal.start)}
    for _ in range(LONGEST + 1):
        table |= {text: np.trace(step(literal, *here, 0)[1]).real for text, here in layer.items()}
        layer = {text + x: step(literal, *here, i) for text, here in layer.items() for i, x in enumerate(letters, 1)}
    total, rest = sum(table.values()), sum(np.trace(state).real for _, state in layer.values())
    return literal.model(saw_unknown), {text: mass / total for text, mass in table.items()}, rest / total


def plain(sequence):
    return sequence.replace("<unk>", "u")


def accepts(pattern, symbols):
    acceptor, state = pattern.acceptor, 0
    for symbol in symbols:
        state = acceptor.table[state, acceptor.column_of[pattern.vocabulary.names.index(symbol)]]
        if state < 0:
            return False
    return bool(acceptor.accepting[state])


def renamed(model, *symbols, unit="token"):
    return bornlm.LanguageModel(bornlm.text.Vocabulary(symbols, unit), model.instrument)
