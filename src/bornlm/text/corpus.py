"""Sequences as arrays of symbol ids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bornlm.text.vocabulary import END, Vocabulary

EXAMPLES = 10


@dataclass(frozen=True)
class Unseen:
    """The symbols that were read as unknown because the vocabulary lacks them. A literal <unk> is not one."""

    count: int = 0
    examples: tuple[str, ...] = ()
    among: int = 0  # all the symbols that were read

    def __add__(self, later: "Unseen") -> "Unseen":
        examples = tuple(dict.fromkeys(self.examples + later.examples))[:EXAMPLES]
        return Unseen(self.count + later.count, examples, self.among + later.among)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sequence i is symbols[offsets[i]:offsets[i + 1]], and its last id is END."""

    vocabulary: Vocabulary
    symbols: NDArray[np.int32]
    offsets: NDArray[np.int64]
    weights: NDArray[np.float64]
    groups: NDArray[np.int64] | None = None
    unseen: Unseen = Unseen()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lines(self) -> list[str]:
        return self.vocabulary.decode(self.symbols[self.symbols != END], self.offsets - np.arange(len(self) + 1))
