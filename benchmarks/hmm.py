"""The hmmlearn peer: a hidden Markov model in which the end of a sequence is a symbol."""

import time
from collections.abc import Sequence

import numpy as np
from common import Data
from hmmlearn.hmm import CategoricalHMM


class Hmm:
    def __init__(self, data: Data, seconds: float, states: int = 64) -> None:
        """Runs Baum-Welch until the time is up."""
        names = ["</s>", *sorted({symbol for line in data.train for symbol in data.split(line)})]
        self.data, self.ids = data, {name: i for i, name in enumerate(names)}
        self.model = CategoricalHMM(
            states,
            emissionprob_prior=1.01,
            n_features=len(names) + 1,
            n_iter=1,
            implementation="scaling",
            random_state=0,
        )
        began, encoded, self.iterations = time.perf_counter(), self._encode(data.train), 0
        while time.perf_counter() - began < seconds:
            self.model.fit(*encoded)
            self.model.init_params, self.iterations = "", self.iterations + 1
        self.seconds = time.perf_counter() - began

    def _encode(self, lines: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        ids = [[self.ids.get(symbol, len(self.ids)) for symbol in self.data.split(line)] + [0] for line in lines]
        return np.concatenate(ids)[:, None], list(map(len, ids))

    def perplexity(self, lines: Sequence[str]) -> float:
        return float(np.exp(-self.model.score(*self._encode(lines)) / self.data.tokens(lines)))
