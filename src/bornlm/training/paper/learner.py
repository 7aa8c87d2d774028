"""Training Basile and Tamburini's model."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

from bornlm.appendix import Unitaries
from bornlm.appendix.stack import Factor, Stack
from bornlm.compute import planes
from bornlm.fitting.loop import State
from bornlm.instrument import Instrument
from bornlm.instrument.gradient import Batch, Sweep
from bornlm.training.batches import WINDOW
from bornlm.training.learner import Perplexity
from bornlm.training.paper.bigrams import Bigrams

Rule = Callable[[State, Stack, Factor, int, float], None]
_PARAMETERS = ("eigenvectors", "phases", "alpha")


class PaperLearner:
    """Symbol 0, the boundary, is one of the N words. Its V starts a sequence, if the start is learned."""

    def __init__(
        self, bigrams: Bigrams, alpha: Array, memory: int, learned_start: bool, rules: Sequence[Rule], lanes: int,
        random: np.random.Generator,
    ) -> None:  # fmt: skip
        self._bigrams, self._memory, self._learned_start, self._rules = bigrams, memory, learned_start, rules
        (words, count), size = alpha.shape, memory * len(alpha)
        noise = random.standard_normal((count, size, size, 2), np.float32).view(np.complex64)[..., 0]
        self._state = {
            "eigenvectors": np.linalg.qr(noise)[0],
            "phases": random.uniform(-3, 3, (count, size)).astype(np.float32),
            "alpha": alpha.astype(np.float32),
        }
        for name, like in zip(_PARAMETERS, (noise, self._state["phases"], self._state["alpha"].T), strict=True):
            self._state[f"{name}_momenta"] = np.zeros(like.shape, like.dtype)
            self._state[f"{name}_powers"] = np.zeros(like.shape, np.float32)
        start = planes.pack(np.eye(memory) / memory)
        self._sweep = Sweep(planes.zeros(words**2, 1, 2, *start.shape), start, WINDOW, threads=1)  # BLAS has the cores
        self._carried = planes.zeros(lanes, *start.shape)

    def state(self) -> State:
        return {name: array.copy() for name, array in self._state.items()} | {"carried": self._carried.copy()}

    def restore(self, state: State) -> None:
        self._state = {name: state[name].copy() for name in self._state}
        self._carried[...] = state["carried"]

    def step(self, batch: Batch, count: int, pace: float) -> float:
        state, memory = self._state, self._memory
        if count % 25 == 0:
            state["eigenvectors"] = _reunitarised(state["eigenvectors"])
        stack = Stack(self._unitaries())
        self._sweep.operators[...] = planes.to_planes(self._kraus(stack).reshape(-1, 1, memory, memory))
        logprob = self._sweep.run(batch, self._bigrams.pairs, self._carried)
        if np.isfinite(logprob):
            gradient = self._sweep.total(memory).reshape(stack.blocks.shape)
            gradient[0] *= self._learned_start
            for factor in stack.factors(gradient):
                for rule in self._rules:
                    rule(state, stack, factor, count, pace)
        return logprob

    def evaluate(self, perplexity: Perplexity) -> float:
        return perplexity(self._bigrams.instrument(self._kraus(Stack(self._unitaries()))))

    def finish(self) -> tuple[Instrument, Unitaries]:
        vectors, phases, alpha = (self._state[name] for name in _PARAMETERS)
        exact = Unitaries(
            _reunitarised(_reunitarised(vectors.astype(complex))), phases.astype(float), alpha.astype(float)
        )
        return self._bigrams.instrument(self._kraus(Stack(exact))), exact

    def _unitaries(self) -> Unitaries:
        return Unitaries(*(self._state[name].copy() for name in _PARAMETERS))

    def _kraus(self, stack: Stack) -> Array:
        blocks = stack.blocks.copy()
        if not self._learned_start:
            blocks[0] = np.sqrt(self._bigrams.first)[:, None, None] * np.eye(self._memory)
        return blocks


def _reunitarised(matrices: Array) -> Array:
    """One Newton-Schulz step, which squares the error that rounding has left."""
    return 1.5 * matrices - 0.5 * matrices @ (matrices.conj().swapaxes(1, 2) @ matrices)
