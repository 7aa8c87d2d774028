"""Beam search for the routed family's most probable outputs."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

from bornlm.rewrite.routed.routes import RouteWeights, intensities, log_prior
from bornlm.text import END

BEAM = 8
UNLIKELY = 1e-3  # the greedy pass leaves out a route that the control register picks less often
_FLOATS = 1 << 19  # in the largest array, so that a chunk of sentences stays in the cache

# The gain of each word from the sources, the outputs so far and the step, a row for each hypothesis.
Gains = Callable[[Array, Array, Array], Array]


def search(routes: RouteWeights, gains: Gains | None, sources: Array, count: int) -> tuple[Array, Array]:
    """The `count` best outputs of each source as [sentence, rank, step], and their log-probabilities.

    An output that holds no END ran out of steps. A rank that could not be filled has a log-probability of -inf.
    """
    beam, (_, channels, words) = max(BEAM, 2 * count), routes.lexicon.shape
    size = max(1, _FLOATS // (max(channels * sources.shape[1], beam) * words))
    parts = [_search(routes, gains, sources[at : at + size], count, beam) for at in range(0, len(sources), size)]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _search(routes: RouteWeights, gains: Gains | None, sources: Array, count: int, beam: int) -> tuple[Array, Array]:
    """A hypothesis carries its posterior over the routes, so its score is its probability under the whole mixture.

    Most sources have one output of over a half, which no other can beat. So a greedy pass is tried first.
    """
    if count > 1:
        return _beam_search(routes, gains, sources, count, beam)
    outputs, scores = _beam_search(routes, gains, sources, 1, 1)
    if (doubtful := scores[:, 0] <= np.log(0.5)).any():
        outputs[doubtful], scores[doubtful] = _beam_search(routes, gains, sources[doubtful], 1, beam)
    return outputs, scores


def _beam_search(
    routes: RouteWeights, gains: Gains | None, sources: Array, count: int, beam: int
) -> tuple[Array, Array]:
    _, steps, words = routes.constant.shape
    entries, sentence = routes.lexicon[sources].transpose(0, 2, 1, 3), np.arange(len(sources))[:, None]
    prior = np.exp(log_prior(routes, sources))
    prior *= prior >= (UNLIKELY if beam == 1 else 1e-20)
    live = _largest(prior, np.count_nonzero(prior, 1).max())
    posterior = prior[sentence, live][:, None]
    outputs, scores = np.full((len(sources), 1, steps), END, np.int32), np.zeros((len(sources), 1))
    ended = np.zeros(scores.shape, bool)
    for step in range(steps):
        intensity = intensities(routes, entries, live, step)
        if gains is None:
            posterior /= intensity.sum(2)[:, None]
            following = posterior @ intensity
        else:
            rows = outputs.reshape(-1, steps)
            gain = gains(sources.repeat(scores.shape[1], 0), rows, np.full(len(rows), step)).reshape(*ended.shape, -1)
            posterior /= gain @ intensity.transpose(0, 2, 1)
            following = posterior @ intensity * gain
        following[ended] = np.arange(words) == END
        following[:, :, END] *= step > 0  # no target is empty

        weights = np.exp(scores - scores[:, :1]).astype(np.float32)
        chosen = _largest((following * weights[:, :, None]).reshape(len(sources), -1), beam)
        parent, word = np.divmod(chosen, words)
        with np.errstate(divide="ignore"):
            scores = scores[sentence, parent] + np.log(following[sentence, parent, word])
        outputs, ended = outputs[sentence, parent], (word == END) | np.isneginf(scores)
        outputs[:, :, step] = word
        if ended[:, :count].all():
            break
        posterior = posterior[sentence, parent] * intensity[sentence, :, word]
        posterior /= posterior.sum(2, keepdims=True)
        posterior *= posterior > 1e-20  # subnormal numbers are slow
    return outputs[:, :count], scores[:, :count]


def _largest(values: Array, count: int) -> Array:
    """The columns of each row's `count` largest values, from the largest."""
    if count == 1:
        return values.argmax(1)[:, None]
    columns = np.argpartition(values, -min(count, values.shape[1]), axis=1)[:, -count:]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(values, columns, 1), 1, kind="stable"), 1)
