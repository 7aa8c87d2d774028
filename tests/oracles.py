"""Small random models, and their probabilities by the literal formula in double precision."""

from itertools import product

import numpy as np

from bornlm import LanguageModel
from bornlm.compute import planes
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.text import Vocabulary

LETTERS = "abcdefgh" + "".join(map(chr, range(0x4E00, 0x5000)))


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
        vocabulary = Vocabulary(tuple(LETTERS[: self.kraus.shape[1] - 2]), "char", saw_unknown)
        return LanguageModel(vocabulary, self.instrument())

    def instrument(self):
        return Instrument.from_kraus(self.kraus, self.next_context, self.start_context, self.start)

    def probability(self, ids):
        """With no renormalising on the way."""
        context, state = self.start_context, self.start
        for symbol in ids:
            state = sum(k.conj().T @ state @ k for k in self.kraus[context, symbol])
            context = self.next_context[context, symbol]
        return np.trace(state).real

    def mass(self, allowed):
        """The probability of all sequences of up to 300 of these symbols."""
        states, total = np.zeros_like(self.kraus[:, 0, 0]), 0
        states[self.start_context] = self.start
        for _ in range(300):
            after = (self.kraus.conj().swapaxes(3, 4) @ states[:, None, None] @ self.kraus).sum(2)
            total, states = total + np.trace(after[:, 0].sum(0)).real, np.zeros_like(states)
            np.add.at(states, self.next_context[:, allowed], after[:, allowed])
        return total


class Factored(Literal):
    """A random factored instrument, whose `kraus` are multiplied out here. The last symbol is the unknown one."""

    def __init__(self, seed=0, contexts=5, symbols=4, rank=2, memory=3, scales=1.0):
        super().__init__(seed, contexts, symbols, rank, memory)
        random, scales = np.random.default_rng(seed + 1), np.broadcast_to(scales, symbols)
        self.bank, self.left, entries = complex_normal(random, 6, rank, memory, memory), [], []
        parents, backoffs, tables, rows = [-1], random.uniform(0.2, 0.9, contexts), [], [0]
        parents += [random.integers(c) for c in range(1, contexts)]
        listed = []
        for c, parent in enumerate(parents):
            table = {} if c == 0 else {w: (t, o, backoffs[c] * x) for w, (t, o, x) in tables[parent].items()}
            listed.append([w for w in listed[parent] if random.random() < 0.65] if c else range(symbols))
            for w in listed[c]:
                table[w] = random.integers(contexts), random.integers(6), random.uniform(0.3, 1) * scales[w] ** 2
                entries.append((w, *table[w]))
            tables.append(table)
            rows.append(len(entries))
            raw = np.array([np.sqrt(table[w][2]) * self.bank[table[w][1]] for w in range(symbols)])
            self.left.append(np.linalg.inv(np.linalg.cholesky(np.einsum("waij,wakj->ik", raw, raw.conj()))))
            self.kraus[c], self.next_context[c] = self.left[c] @ raw, [table[w][0] for w in range(symbols)]
        self.automaton = ContextAutomaton.checked(rows, parents, backoffs, *zip(*entries, strict=True))

    def instrument(self):
        matrices = planes.to_planes(self.bank), planes.to_planes(np.array(self.left))
        return Instrument(*matrices, self.automaton, self.start_context, planes.pack(self.start), len(self.start))


class Derived(Factored):
    """The same, but `left` is derived, and the unknown symbol is set aside. Its `kraus` are those that score."""

    def __init__(self, seed=0, contexts=5, symbols=4, rank=2, memory=3, scales=1.0):
        super().__init__(seed, contexts, symbols, rank, memory, scales)
        old, unknown = self.automaton, symbols - 1
        kept = (old.symbols != unknown) | (old.shorter < 0)
        rows = np.append(0, np.cumsum(kept))[old.rows]
        operators, weights = np.where(old.symbols == unknown, 6, old.operators), old.weights.copy()
        weights[unknown] = 0.1
        for entry in np.flatnonzero(old.entry_contexts() % 2):  # with no operator of their own, these are not stored
            operators[entry] = operators[old.shorter[entry]]
        columns = (column[kept] for column in (old.symbols, old.targets, operators, weights))
        self.automaton = ContextAutomaton.checked(rows, old.parents, old.backoffs, *columns)
        self.bank = np.concatenate([self.bank, 0 * self.bank[:1]])
        self.unknown_operators = random_kraus(np.random.default_rng(seed), 1, 1, rank, memory)[0, 0]
        self.whole_kraus = np.zeros_like(self.kraus)  # with the unknown symbol's share given back to the others
        for c in range(contexts):
            entries, weights = self.automaton.row(c)
            raw = np.sqrt(weights)[:, None, None, None] * self.bank[self.automaton.operators[entries]]
            self.whole_kraus[c] = np.linalg.inv(np.linalg.cholesky(np.einsum("waij,wakj->ik", raw, raw.conj()))) @ raw
            self.kraus[c] = np.sqrt(1 - weights[unknown]) * self.whole_kraus[c]
            self.kraus[c, unknown] = np.sqrt(weights[unknown]) * self.unknown_operators
            self.next_context[c] = self.automaton.targets[entries]

    def model(self, saw_unknown=False):
        return super().model(saw_unknown)

    def instrument(self):
        bank, aside = planes.to_planes(self.bank), planes.to_planes(self.unknown_operators)
        start = planes.pack(self.start)
        return Instrument(bank, None, self.automaton, self.start_context, start, len(self.start), aside)


def densified(instrument):
    """The same instrument with every K multiplied out."""
    contexts = range(instrument.contexts)
    kraus, following = (np.array([part(c) for c in contexts]) for part in (instrument.kraus, instrument.successors))
    return Instrument.from_kraus(kraus, following, instrument.start_context, instrument.start_state)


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
