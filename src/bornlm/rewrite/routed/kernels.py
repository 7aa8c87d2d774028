"""The inner loops of training the routed family."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.rewrite.routed.routes import FLOOR, RouteWeights
from bornlm.rewrite.sentences import EncodedPairs

_ZERO, _TWO = np.float32(0), np.float32(2)


class SweepArrays(NamedTuple):
    """What `sweep` reads and writes for a batch of pairs, beside the weights."""

    logprobs: Array  # [pairs]
    route_scores: Array  # [pairs, routes]: the log prior going in, and the posterior coming out
    gains: Array  # [target tokens, target words], or one row for all tokens
    gain_gradient: Array  # like `gains`, for their logarithms
    first_token: Array  # [pairs]: each pair's first row of `gains`
    scratch: Array  # [channels + 2, target words]


@helper
def _intensities(
    weights: RouteWeights, route: int, step: int, source: Array, gains: Array, scratch: Array
) -> np.float32:
    """Put one step's intensities in scratch[0] and its amplitudes in scratch[2:]. Returns sum gain * intensity."""
    position, constant, lexicon = weights.position[route, step], weights.constant[route, step], weights.lexicon
    amplitudes, intensity = scratch[2:], scratch[0]
    for w in range(len(intensity)):
        intensity[w] = constant[w] * constant[w] + FLOOR
    for a in range(len(amplitudes)):
        amplitude = amplitudes[a]
        for w in range(len(amplitude)):
            amplitude[w] = 0
        for k in range(len(source)):
            weight, row = position[a, k], lexicon[source[k], a]
            for w in range(len(row)):
                amplitude[w] += weight * row[w]
        for w in range(len(amplitude)):
            intensity[w] += amplitude[w] * amplitude[w]
    total = _ZERO
    for w in range(len(intensity)):
        total += gains[w] * intensity[w]
    return total


@helper
def _length(row: Array) -> int:
    length = 0
    while length < len(row) and row[length]:
        length += 1
    return length


@kernel
def sweep(
    weights: RouteWeights, gradients: RouteWeights, pairs: EncodedPairs, arrays: SweepArrays, margin: float, learn: bool
) -> None:
    """Fill in each pair's log-probability; with `learn`, the gradient of their sum is added to `gradients`.

    A route is dropped once it falls `margin` below the best, since later steps can only lower it.
    """
    position, constant, lexicon = weights.position, weights.constant, weights.lexicon
    position_gradient, constant_gradient, lexicon_gradient = gradients.position, gradients.constant, gradients.lexicon
    sources, targets, gains, scratch = pairs.sources, pairs.targets, arrays.gains, arrays.scratch
    amplitudes, intensity, slope = scratch[2:], scratch[0], scratch[1]
    stride = int(len(gains) > 1)
    for n in range(len(sources)):
        source, steps = sources[n, : _length(sources[n])], _length(targets[n]) + 1
        scores, first = arrays.route_scores[n], arrays.first_token[n]
        likeliest, best = 0, -np.inf
        for t in range(len(scores)):
            if scores[t] > scores[likeliest]:
                likeliest = t
        for turn in range(len(scores)):
            t = (likeliest + turn) % len(scores)
            for j in range(steps):
                if scores[t] < best - margin:
                    break
                gain, word = gains[(first + j) * stride], targets[n, j]
                total = _intensities(weights, t, j, source, gain, scratch)
                scores[t] += math.log(gain[word] * intensity[word] / total)
            best = max(best, scores[t])
        mass = 0.0
        for t in range(len(scores)):
            scores[t] = 0 if scores[t] < best - margin else math.exp(scores[t] - best)
            mass += scores[t]
        arrays.logprobs[n] = best + math.log(mass)

        for t in range(len(scores)):
            scores[t] /= mass
            for j in range(steps if learn and scores[t] > 0 else 0):
                gain, word = gains[(first + j) * stride], targets[n, j]
                total = _intensities(weights, t, j, source, gain, scratch)
                share = scores[t] / total
                if stride:
                    into = arrays.gain_gradient[first + j]
                    for w in range(len(into)):
                        into[w] -= share * gain[w] * intensity[w]
                    into[word] += scores[t]
                for w in range(len(slope)):
                    slope[w] = -_TWO * share * gain[w]
                slope[word] += _TWO * scores[t] / intensity[word]
                into, row = constant_gradient[t, j], constant[t, j]
                for w in range(len(slope)):
                    into[w] += slope[w] * row[w]
                for a in range(len(amplitudes)):
                    pull = amplitudes[a]
                    for w in range(len(pull)):
                        pull[w] *= slope[w]
                    for k in range(len(source)):
                        weight, row, into = position[t, j, a, k], lexicon[source[k], a], lexicon_gradient[source[k], a]
                        overlap = _ZERO
                        for w in range(len(pull)):
                            overlap += pull[w] * row[w]
                            into[w] += weight * pull[w]
                        position_gradient[t, j, a, k] += overlap
