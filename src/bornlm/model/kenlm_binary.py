"""KenLM's binary files, which only the kenlm package can score."""

import math
import mmap
import os
import re
import struct
from itertools import chain, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, Source
from bornlm.extras import require
from bornlm.instrument.arpa.spelling import Spelling
from bornlm.text import UNKNOWN, Corpus

LN10 = math.log(10)

# After 100 bytes, the header says whether the file ends with its words. Then come a version and the unigrams' count.
_HEADER = struct.Struct("=100x?7xQ")
_FIRST_WORD = b"<unk>\0"


class KenlmBinary:
    """One side of a mixture. A state is a `kenlm.State`, never changed once it is made. A pickle holds the path."""

    def __init__(self, path: Source, spelling: Spelling) -> None:
        self._path, self._spelling = Path(path).resolve(), spelling
        kenlm = require("kenlm", "kenlm")
        config = kenlm.Config()
        config.show_progress = False
        try:
            self._model, self._new_state = kenlm.Model(os.fspath(path), config), kenlm.State
        except OSError as error:
            raise BornlmError(f"cannot read {path} as a KenLM binary: {_reason(error)}") from None
        words, no_history = _read_words(path), kenlm.State()
        self._model.NullContextWrite(no_history)
        self.vocabulary, symbols = spelling.read(words, self._probabilities(no_history, words), os.fspath(path))
        self._words = np.full(len(self.vocabulary), UNKNOWN, object)
        self._words[symbols[symbols >= 0]] = np.array(words, object)[symbols >= 0]
        self.unigrams = self.distribution(no_history)
        self.start = kenlm.State()
        self._model.BeginSentenceWrite(self.start)

    def __reduce__(self) -> tuple[Any, ...]:
        return KenlmBinary, (self._path, self._spelling)

    def step(self, state: Any, symbol: int) -> tuple[Any, float]:
        """The state after a symbol, and its probability."""
        after = self._new_state()
        return after, 10.0 ** self._model.BaseScore(state, self._words[symbol], after)

    def distribution(self, state: Any) -> Array:
        """The probability of each next symbol."""
        return self._probabilities(state, self._words)

    def token_logprobs(self, corpus: Corpus, device: str = "cpu") -> Array:
        """The log-probability of each entry of `corpus.symbols`. KenLM has no device but the CPU."""
        words = self._words[corpus.symbols].tolist()
        lines = (" ".join(words[start : stop - 1]) for start, stop in pairwise(corpus.offsets.tolist()))
        scores = map(itemgetter(0), chain.from_iterable(map(self._model.full_scores, lines)))
        return LN10 * np.fromiter(scores, float, len(words))

    def _probabilities(self, state: Any, words: list[str] | Array) -> Array:
        scores = map(self._model.BaseScore, repeat(state), words, repeat(self._new_state()))
        return 10.0 ** np.fromiter(scores, float, len(words))


def _read_words(path: Source) -> list[str]:
    """The kenlm package cannot list them. They end the file, each followed by a NUL, with <unk> first."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        has_words, count = _HEADER.unpack_from(data)
        start = data.rfind(_FIRST_WORD) if has_words else -1
        while start >= 0 and data[start:].count(0) < count:  # that was the end of a longer word
            start = data.rfind(_FIRST_WORD, 0, start)
        if start < 0:
            raise BornlmError(f"{path} does not list its words; build it again without -v, or use its ARPA file")
        # No text has a word that is not UTF-8, so such a word is left out.
        words = data[start:-1].decode(errors="surrogateescape").split("\0")
    return [word for word in words if not re.search("[\udc80-\udcff]", word)]


def _reason(error: OSError) -> str:
    """KenLM's message, without the place in its source code."""
    message = " ".join(str(error.__cause__ or error.strerror or error).split())
    if orders := re.search(r"has order (\d+) but KenLM was compiled to support up to (\d+)", message):
        install = "pip install --force-reinstall --no-cache-dir kenlm"
        return f"its order is {orders[1]}, and this kenlm stops at {orders[2]}; run MAX_ORDER={orders[1]} {install}"
    return re.sub(r"^.*? threw \w+(?: because `.*?')?\. | Byte: \d+", "", message)
