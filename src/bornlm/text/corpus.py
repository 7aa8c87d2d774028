"""Sequences as arrays of symbol ids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bornlm.errors import BornlmError, quote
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

    def __str__(self) -> str:
        names = ", ".join(map(quote, self.examples)) + ", ..." * (len(self.examples) == EXAMPLES)
        verb = "is" if self.count == 1 else "are"
        return f"{self.count:,} of {self.among:,} symbols {verb} unknown to the model ({names})"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sequence i is symbols[offsets[i]:offsets[i + 1]], and its last id is END."""

    vocabulary: Vocabulary
    symbols: NDArray[np.int32]
    offsets: NDArray[np.int64]
    weights: NDArray[np.float64]
    groups: NDArray[np.int64] | None = None
    unseen: Unseen = Unseen()

    def __post_init__(self) -> None:
        """Kernels index by these numbers unchecked, so a corpus in which they are out of range is never made."""
        for name, dtype in (("symbols", np.int32), ("offsets", np.int64), ("weights", np.float64)):
            if (array := np.asarray(getattr(self, name), dtype)) is not getattr(self, name) or not array.flags.carray:
                object.__setattr__(self, name, array.copy())
        symbols, offsets, rows = self.symbols, self.offsets, self.weights.shape
        unsigned = symbols.view(np.uint32)  # so that a negative id is a large one
        if symbols.ndim != 1 or (len(symbols) and unsigned.item(unsigned.argmax()) >= len(self.vocabulary)):
            raise BornlmError("the corpus holds an id that its vocabulary lacks")
        fits = (
            len(rows) == 1
            and offsets.shape == (rows[0] + 1,)
            and (offsets.item(0), offsets.item(-1)) == (0, len(symbols))
        )
        if not fits or np.count_nonzero(offsets[1:] <= offsets[:-1]):
            raise BornlmError("the corpus's offsets must rise from 0 to its length, with a weight for each step")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lines(self) -> list[str]:
        return self.vocabulary.decode(self.symbols[self.symbols != END], self.offsets - np.arange(len(self) + 1))
