"""Maximum likelihood for the routed family: analytic gradients, and AdamW."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.fitting.adam import adam_step
from bornlm.fitting.loop import State
from bornlm.rewrite.routed import feedback
from bornlm.rewrite.routed.feedback import Dropout, Feedback
from bornlm.rewrite.routed.kernels import SweepArrays, sweep
from bornlm.rewrite.routed.layout import place_count
from bornlm.rewrite.routed.routes import RouteWeights, cues, log_prior
from bornlm.rewrite.sentences import EncodedPairs

MARGIN = 7.0  # training ignores a route that is e^7 times less likely than the best
SPLIT_EVERY = 50  # steps
MISFIT = 0.05  # a route is worth splitting if its pairs lose more than this, in nats each
DENSE = 4_000_000  # in a lexicon with more entries, a step changes only the rows of the batch's words
_WORK = 1 << 31  # the most products in one call of the kernel, so that Ctrl-C need not wait
_VECTOR = 32  # target words are padded to a multiple of this, which spares the kernel its scalar loops


@dataclass(frozen=True)
class RoutedSize:
    routes: int
    channels: int
    feedback: int = 0  # the width of the filter's embeddings; 0 for no filter
    cue: int = 8


class Hyperparameters(NamedTuple):
    rate: float = 0.04
    decay: float = 0.1
    feedback_rate: float = 0.005
    feedback_decay: float = 0.1
    dropout: float = 0.2
    word_dropout: float = 0.0


class CorpusShape(NamedTuple):
    """What the corpus fixes."""

    twins: Array  # for each source id, the target id of the same spelling, or 0
    target_words: int  # END included
    longest_source: int
    steps: int


class RoutedLearner:
    def __init__(self, shape: CorpusShape, size: RoutedSize, hyperparameters: Hyperparameters, seed: list[int]) -> None:
        self._words, self._hyperparameters, self._seed = shape.target_words, hyperparameters, seed
        random = np.random.default_rng(seed)
        start = _start_routes(shape, size, random)._asdict()
        if size.feedback:
            start |= _start_feedback(shape, size.feedback, random)._asdict()
        self.values = {name: array.astype(np.float32) for name, array in start.items()}
        self.gradients = {name: np.zeros_like(array) for name, array in self.values.items()}
        self._moments = {name: np.zeros((2, *array.shape), np.float32) for name, array in self.values.items()}
        self._tally = np.zeros((2, size.routes))  # each route's recent share of the pairs, and of the loss
        self._routes, self._net = _parts(self.values)
        self._scratch = np.zeros((size.channels + 2, self._routes.lexicon.shape[2]), np.float32)

    def step(self, batch: EncodedPairs, count: int, pace: float) -> float:
        random, hyperparameters = np.random.default_rng([*self._seed, count]), self._hyperparameters
        logprob = self.logprob(batch, random)
        for name, values in self.values.items():
            rate, decay = (
                (hyperparameters.rate, hyperparameters.decay)
                if name in RouteWeights._fields
                else (hyperparameters.feedback_rate, hyperparameters.feedback_decay)
            )
            arrays = values, self.gradients[name], *self._moments[name]
            sparse = name == "lexicon" and values.size > DENSE
            for rows in np.unique(batch.sources) if sparse else [...]:
                adam_step(*(array[rows].ravel() for array in arrays), rate * pace, rate * pace * decay, count)
        if count % SPLIT_EVERY == 0 and pace > 0.5 and not self._net:
            self._split(random)
        return logprob

    def _split(self, random: np.random.Generator) -> None:
        """Make each idle route a noisy copy of one that fits its pairs badly, so that the two can share them out.

        Left alone, a few routes win all the pairs early, and cannot then learn agreement. The copy takes Adam's
        moments too: without them its first steps are so large that it loses again.
        """
        (use, loss), routes = self._tally, self._routes
        idle = np.flatnonzero(use < 1e-3 * use.sum())
        poor = [route for route in np.argsort(-loss) if loss[route] > MISFIT * use[route] and route not in idle]
        for new, old in zip(idle, poor, strict=False):
            for name, axis in (("position", 0), ("constant", 0), ("control", 1)):
                for array in (self.values[name], *self._moments[name]):
                    array.swapaxes(0, axis)[new] = array.swapaxes(0, axis)[old]
            for route in (new, old):
                routes.position[route] += random.normal(0, 0.01, routes.position.shape[1:])
            routes.constant[new] *= np.exp(random.normal(0, 0.5, routes.constant.shape[1:]))
            self._tally[:, new] = self._tally[:, old] = self._tally[:, old] / 2

    def logprob(self, batch: EncodedPairs, random: np.random.Generator | None = None, margin: float = MARGIN) -> float:
        """The pairs' log-probability. Given `random`, for dropout, it also fills in `gradients`."""
        routes, net, (into, net_into) = self._routes, self._net, _parts(self.gradients)
        gains = np.zeros((batch.tokens if net else 1, self._scratch.shape[1]), self._scratch.dtype)
        gains[:, : self._words] = 1
        if net:
            rows, step = np.nonzero(np.arange(batch.targets.shape[1]) <= np.count_nonzero(batch.targets, 1)[:, None])
            dropout = (
                Dropout(self._hyperparameters.dropout, self._hyperparameters.word_dropout, random) if random else None
            )
            forward = feedback.run(net, batch.sources[rows], batch.targets[rows], step, dropout)
            gains[:, : self._words] = forward.gains
        gain_slope, posterior = np.zeros_like(gains), log_prior(routes, batch.sources)
        prior = np.exp(np.maximum(posterior, -30))
        logprobs, learn = np.empty(len(posterior)), random is not None
        tokens = np.count_nonzero(batch.targets, 1) + 1
        first_token = tokens.cumsum() - tokens
        at_once = max(1, _WORK // (routes.position.size * routes.lexicon.shape[2]))
        for part in (slice(first, first + at_once) for first in range(0, len(logprobs), at_once)):
            arrays = SweepArrays(logprobs[part], posterior[part], gains, gain_slope, first_token[part], self._scratch)
            sweep(routes, into, batch.take(part), arrays, margin, learn)
        if random:
            self._tally *= 0.8
            self._tally += posterior.sum(0), -logprobs @ posterior
            slope = posterior - prior
            np.matmul(cues(routes, batch.sources).T, slope, out=into.control)
            np.add.at(into.cue, batch.sources, (slope @ routes.control.T).reshape(*batch.sources.shape, -1))
        if net and net_into and random:
            gain_slope[np.abs(gain_slope) < 1e-12] = 0  # their products would be subnormal, and slow
            feedback.pull_back(net, forward, gain_slope[:, : self._words], net_into)
        return float(logprobs.sum())

    def state(self) -> State:
        return {name: array.copy() for name, array in self._changing().items()}

    def restore(self, state: State) -> None:
        for name, array in self._changing().items():
            array[...] = state[name]

    def _changing(self) -> State:
        moments = {f"{name}.moments": array for name, array in self._moments.items()}
        return self.values | moments | {"tally": self._tally}

    def export(self) -> State:
        arrays = {name: array.copy() for name, array in self.values.items()}
        arrays["lexicon"][0] = 0
        return arrays | {name: arrays[name][..., : self._words].copy() for name in ("constant", "lexicon")}


def _parts(arrays: State) -> tuple[RouteWeights, Feedback | None]:
    net = Feedback(*(arrays[name] for name in Feedback._fields)) if "gate" in arrays else None
    return RouteWeights(*(arrays[name] for name in RouteWeights._fields)), net


def _start_routes(shape: CorpusShape, size: RoutedSize, random: np.random.Generator) -> RouteWeights:
    """Every route starts as a blur of the whole source, and a word that both sides have starts as itself."""
    sources, words = len(shape.twins), -(-shape.target_words // _VECTOR) * _VECTOR
    lexicon = random.normal(0.1, 0.05, (sources, size.channels, words))
    lexicon[:, 0] -= 0.1
    shared = np.flatnonzero(shape.twins)
    lexicon[shared, 0, shape.twins[shared]] += 0.5
    return RouteWeights(
        position=random.normal(0.3, 0.1, (size.routes, shape.steps, size.channels, shape.longest_source)),
        constant=random.normal(0.3, 0.03, (size.routes, shape.steps, words)),
        lexicon=lexicon,
        cue=random.normal(0, 0.1, (sources, size.cue)),
        control=random.normal(0, 0.1, (shape.longest_source * size.cue, size.routes)),
    )


def _start_feedback(shape: CorpusShape, width: int, random: np.random.Generator) -> Feedback:
    return Feedback(
        embedding=random.normal(0, 0.1, (len(shape.twins) + shape.target_words + shape.steps, width)),
        gate=random.normal(0.7, 0.3, (place_count(shape.longest_source, shape.steps), width)),
        hidden=random.normal(0, width**-0.5, (width, 2 * width)),
        hidden_bias=np.zeros(2 * width),
        second=random.normal(0, 0.5 * (2 * width) ** -0.5, (2 * width, 2 * width)),
        output=random.normal(0, 0.02, (2 * width, shape.target_words)),
        output_bias=np.zeros(shape.target_words),
    )
