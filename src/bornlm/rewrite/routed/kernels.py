"""The inner loops of training the routed family."""

import math

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.rewrite.routed.routes import FLOOR

_ZERO, _TWO = np.float32(0), np.float32(2)


@helper
def _intensities(
    position: Array, constant: Array, lexicon: Array, source: Array, gains: Array, amplitudes: Array, intensity: Array
) -> np.float32:
    """Fill in one step of one route, and return the total of gain times intensity."""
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
    parameters: tuple[Array, Array, Array],
    gradients: tuple[Array, Array, Array],
    sources: Array,
    targets: Array,
    logprobs: Array,
    routes: Array,
    gains: Array,
    gain_gradient: Array,
    scratch: Array,
    margin: float,
    learn: bool,
) -> None:
    """Fill in each pair's log-probability; with `learn`, the gradient of their sum is added to `gradients`.

    `parameters` are position, constant and lexicon. `routes[n, t]` comes in as the log prior and leaves as the
    posterior. `gains` has a row for each target token, or one row for all; `gain_gradient` is for their logarithms.
    A route is dropped once it falls `margin` below the best, since later steps can only lower it.
    """
    position, constant, lexicon = parameters
    position_gradient, constant_gradient, lexicon_gradient = gradients
    amplitudes, intensity, slope = scratch[2:], scratch[0], scratch[1]
    stride, first = int(len(gains) > 1), 0
    for n in range(len(sources)):
        source, steps, scores = sources[n, : _length(sources[n])], _length(targets[n]) + 1, routes[n]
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
                total = _intensities(position[t, j], constant[t, j], lexicon, source, gain, amplitudes, intensity)
                scores[t] += math.log(gain[word] * intensity[word] / total)
            best = max(best, scores[t])
        mass = 0.0
        for t in range(len(scores)):
            scores[t] = 0 if scores[t] < best - margin else math.exp(scores[t] - best)
            mass += scores[t]
        logprobs[n] = best + math.log(mass)

        for t in range(len(scores)):
            scores[t] /= mass
            for j in range(steps if learn and scores[t] > 0 else 0):
                gain, word = gains[(first + j) * stride], targets[n, j]
                total = _intensities(position[t, j], constant[t, j], lexicon, source, gain, amplitudes, intensity)
                share = scores[t] / total
                if stride:
                    into = gain_gradient[first + j]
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
        first += steps
