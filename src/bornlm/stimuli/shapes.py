"""Which words have the shape of a reference, and which of those the other conditions allow."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import DEAD, Acceptor
from bornlm.acceptors.regex.classes import Classes, named_classes
from bornlm.errors import BornlmError
from bornlm.phonetics.classes import ALPHABETS, recognise_alphabet
from bornlm.text import UNKNOWN, Vocabulary
from bornlm.text.vocabulary import split_symbols


class Shapes:
    """Two symbols may replace each other if they are in just the same classes. One that is in none stays itself."""

    def __init__(self, vocabulary: Vocabulary, classes: Classes | None) -> None:
        if classes is None and not (classes := recognise_alphabet(vocabulary.symbols, vocabulary.unit == "segment")):
            raise BornlmError(
                "the model's symbols are not plainly IPA, ARPAbet or Latin letters, so its vowels are not known; "
                f"give `classes`, as a file or as one of {', '.join(ALPHABETS)}"
            )
        self._vocabulary = vocabulary
        self.classes = {name[1:-1]: members for name, members in named_classes(classes, vocabulary).items()}
        names_of: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for name, members in self.classes.items():
            for member in members:
                for symbol in split_symbols(member, vocabulary.unit) if member != UNKNOWN else ():
                    names_of[symbol][name] = None
        self._kinds = ["&".join(names_of[symbol]) for symbol in vocabulary.symbols]
        if not any(self._kinds):
            raise BornlmError("none of the model's symbols is in one of the `classes`; check how they are spelled")
        ids = defaultdict(list)
        for index, kind in enumerate(self._kinds, 1):
            ids[kind].append(index)
        self._ids = {kind: np.array(members, np.int32) for kind, members in ids.items()}

    def choices(self, reference: Array) -> list[Array]:
        """The symbols that may stand at each of its positions."""
        kinds = (self._kinds[symbol - 1] for symbol in reference.tolist())
        return [self._ids[kind] if kind else reference[at : at + 1] for at, kind in enumerate(kinds)]

    def groups(self) -> dict[str, list[str]]:
        """The symbols that may replace each other, by the names of their classes. "" has those that stay themselves."""
        return {kind: [self._vocabulary.names[i] for i in self._ids[kind]] for kind in sorted(self._ids)}


class Template(NamedTuple):
    """The allowed words as paths from node 0, with one layer of nodes for each position. No path is a dead end."""

    choices: list[Array]  # for each position, its symbols
    moves: list[Array]  # for each position, shaped (nodes, choices): a node of the next layer, or DEAD

    def size(self) -> float:
        """How many words there are."""
        paths = np.ones(self.moves[-1].max() + 1)
        for moves in reversed(self.moves):
            paths = np.append(paths, 0)[moves].sum(axis=1).clip(max=1e100)
        return float(paths[0])


def make_template(reference: Array, choices: list[Array], acceptor: Acceptor | None, shared: range) -> Template | None:
    """The words that the acceptor takes, and whose number of positions like the reference's is in `shared`, if any."""
    counted = int(shared.start > 0 or shared.stop <= len(reference))
    if acceptor is None and not counted:
        return Template(choices, [np.zeros((1, len(symbols)), np.int64) for symbols in choices])
    states, counts, layers = np.zeros(1, np.int64), np.zeros(1, np.int64), []
    for own, symbols in zip(reference, choices, strict=True):
        targets = states[:, None] if acceptor is None else acceptor.table[states[:, None], acceptor.column_of[symbols]]
        codes = targets.astype(np.int64) * (len(reference) + 1) + counts[:, None] + counted * (symbols == own)
        nodes = np.unique(codes[codes >= 0])
        layers.append(np.where(codes >= 0, nodes.searchsorted(codes), DEAD))
        states, counts = np.divmod(nodes, len(reference) + 1)
    alive = (shared.start <= counts) & (counts < shared.stop) & (acceptor is None or acceptor.accepting[states])
    for moves in reversed(layers):
        moves[~np.append(alive, False)[moves]] = DEAD
        alive = (moves != DEAD).any(axis=1)
    return Template(choices, layers) if alive[0] else None
