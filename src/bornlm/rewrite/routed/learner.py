"""Maximum likelihood for the routed family: analytic gradients, and AdamW."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.rewrite.routed import feedback
from bornlm.rewrite.routed.feedback import Feedback
from bornlm.rewrite.routed.kernels import adam, sweep
from bornlm.rewrite.routed.routes import Routes, cues, log_prior
from bornlm.rewrite.sentences import Encoded
from bornlm.training.loop import State

MARGIN = 7.0  # training ignores a route that is e^7 times less likely than the best
_VECTOR = 32  # target words are padded to a multiple of this, which spares the kernel its scalar loops


@dataclass(frozen=True)
class Size:
    routes: int
    channels: int
    feedback: int = 0  # the width of the filter's embeddings; 0 for no filter
    cue: int = 8


class Recipe(NamedTuple):
    rate: float = 0.04
    decay: float = 0.1
    feedback_rate: float = 0.005
    feedback_decay: float = 0.1
    dropout: float = 0.2


class Shape(NamedTuple):
    """What the corpus fixes."""

    twins: Array  # for each source id, the target id of the same spelling, or 0
    target_words: int  # END included
    longest_source: int
    steps: int


class RoutedLearner:
    def __init__(self, shape: Shape, size: Size, recipe: Recipe, seed: list[int], dtype: type = np.float32) -> None:
        self._words, self._recipe, self._seed = shape.target_words, recipe, seed
        random = np.random.default_rng(seed)
        start = _start_routes(shape, size, random)._asdict()
        if size.feedback:
            start |= _start_feedback(shape, size.feedback, random)._asdict()
        self.values = {name: array.astype(dtype) for name, array in start.items()}
        self.gradients = {name: np.zeros_like(array) for name, array in self.values.items()}
        self._moments = {name: np.zeros((2, array.size), dtype) for name, array in self.values.items()}
        self._routes, self._net = _parts(self.values)
        self._scratch = np.zeros((size.channels + 2, self._routes.lexicon.shape[2]), dtype)

    def step(self, batch: Encoded, count: int, pace: float) -> float:
        logprob, recipe = self.logprob(batch, np.random.default_rng([*self._seed, count])), self._recipe
        for name, values in self.values.items():
            rate, decay = recipe[:2] if name in Routes._fields else recipe[2:4]
            rate *= pace
            adam(values.ravel(), self.gradients[name].ravel(), self._moments[name], rate, rate * decay, count)
        return logprob

    def logprob(self, batch: Encoded, random: np.random.Generator | None = None, margin: float = MARGIN) -> float:
        """The pairs' log-probability. Given `random`, for dropout, it also fills in `gradients`."""
        routes, net, (into, net_into) = self._routes, self._net, _parts(self.gradients)
        gains = np.zeros((batch.tokens if net else 1, self._scratch.shape[1]), self._scratch.dtype)
        gains[:, : self._words] = 1
        if net:
            rows, step = np.nonzero(np.arange(batch.targets.shape[1]) <= np.count_nonzero(batch.targets, 1)[:, None])
            masks = random and (self._mask(len(rows), net.hidden.shape[0], random), self._mask(len(rows), net.hidden.shape[1], random))
            activity = feedback.run(net, batch.sources[rows], batch.targets[rows], step, masks)
            gains[:, : self._words] = activity.gains
        gain_slope, posterior = np.zeros_like(gains), log_prior(routes, batch.sources)
        prior = np.exp(np.maximum(posterior, -30))
        logprob = sweep(
            routes[:3], into[:3], *batch, posterior, gains, gain_slope, self._scratch, margin, random is not None
        )
        if random:
            slope = posterior - prior
            np.matmul(cues(routes, batch.sources).T, slope, out=into.control)
            np.add.at(into.cue, batch.sources, (slope @ routes.control.T).reshape(*batch.sources.shape, -1))
        if net and net_into and masks:
            gain_slope[np.abs(gain_slope) < 1e-12] = 0  # their products would be subnormal, and slow
            feedback.pull_back(net, activity, masks, gain_slope[:, : self._words], net_into)
        return float(logprob)

    def _mask(self, rows: int, columns: int, random: np.random.Generator) -> Array:
        dropped = round(256 * self._recipe.dropout)
        kept = np.frombuffer(random.bytes(rows * columns), np.uint8).reshape(rows, columns) >= dropped
        return kept * np.float32(256 / (256 - dropped))

    def state(self) -> State:
        return {name: array.copy() for name, array in self._changing().items()}

    def restore(self, state: State) -> None:
        for name, array in self._changing().items():
            array[...] = state[name]

    def _changing(self) -> State:
        return self.values | {f"{name}.moments": array for name, array in self._moments.items()}

    def export(self) -> State:
        arrays = {name: array.copy() for name, array in self.values.items()}
        arrays["lexicon"][0] = 0
        return arrays | {name: arrays[name][..., : self._words].copy() for name in ("constant", "lexicon")}


def _parts(arrays: State) -> tuple[Routes, Feedback | None]:
    net = Feedback(*(arrays[name] for name in Feedback._fields)) if "gate" in arrays else None
    return Routes(*(arrays[name] for name in Routes._fields)), net


def _start_routes(shape: Shape, size: Size, random: np.random.Generator) -> Routes:
    """Every route starts as a blur of the whole source, and a word that both sides have starts as itself."""
    sources, words = len(shape.twins), -(-shape.target_words // _VECTOR) * _VECTOR
    lexicon = random.normal(0.1, 0.05, (sources, size.channels, words))
    lexicon[:, 0] -= 0.1
    shared = np.flatnonzero(shape.twins)
    lexicon[shared, 0, shape.twins[shared]] += 0.5
    return Routes(
        position=random.normal(0.3, 0.1, (size.routes, shape.steps, size.channels, shape.longest_source)),
        constant=random.normal(0.3, 0.03, (size.routes, shape.steps, words)),
        lexicon=lexicon,
        cue=random.normal(0, 0.1, (sources, size.cue)),
        control=random.normal(0, 0.1, (shape.longest_source * size.cue, size.routes)),
    )


def _start_feedback(shape: Shape, width: int, random: np.random.Generator) -> Feedback:
    return Feedback(
        embedding=random.normal(0, 0.1, (len(shape.twins) + shape.target_words + shape.steps, width)),
        gate=random.normal(0.7, 0.3, (feedback.place_count(shape.longest_source, shape.steps), width)),
        hidden=random.normal(0, width**-0.5, (width, 2 * width)),
        hidden_bias=np.zeros(2 * width),
        output=random.normal(0, 0.02, (2 * width, shape.target_words)),
        output_bias=np.zeros(shape.target_words),
    )
