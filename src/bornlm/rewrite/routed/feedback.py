"""Feedback: a filter in front of the measurement, set by the source and by the words already measured.

It is a classical network with two hidden layers. Its input is a sum of word embeddings, each multiplied by a
gate for the place where the word stands.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel


class Feedback(NamedTuple):
    embedding: Array  # [source words + target words + steps, width]
    gate: Array  # [places, width]
    hidden: Array  # [width, units]
    hidden_bias: Array  # [units]
    second: Array  # [units, units]: a residual layer
    output: Array  # [units, target words]
    output_bias: Array  # [target words]


class Dropout(NamedTuple):
    units: float  # the share of the inputs and hidden units that is dropped
    words: float  # and of the words
    random: np.random.Generator


class FeedbackActivations(NamedTuple):
    """One pass, with all that its gradient needs."""

    words: Array
    places: Array
    inputs: Array
    first: Array
    second: Array
    scale: float  # of what dropout kept
    gains: Array


def run(
    net: Feedback, sources: Array, outputs: Array, step: Array, dropout: Dropout | None = None
) -> FeedbackActivations:
    """The gain of each word, for rows that have written `outputs[row, :step[row]]`."""
    words, places = _sites(net, sources, outputs, step)
    dropped = round(256 * dropout.units) if dropout else 0
    scale = 256 / (256 - dropped)

    def thin(layer: Array) -> Array:
        if dropout:  # random bytes are several times quicker to draw than floats
            layer *= np.frombuffer(dropout.random.bytes(layer.size), np.uint8).reshape(layer.shape) >= dropped
            layer *= scale
        return layer

    if dropout:
        words[:, :-1] *= dropout.random.random(words[:, :-1].shape) >= dropout.words
    inputs = np.zeros((len(words), net.embedding.shape[1]), np.float32)
    _gather(net, words, places, inputs)
    first = thin(np.maximum(thin(inputs) @ net.hidden + net.hidden_bias, 0))
    second = thin(np.maximum(first @ net.second, 0))
    logits = (first + second) @ net.output
    logits += net.output_bias
    logits -= logits.max(1, keepdims=True)
    gains = np.exp(np.maximum(logits, -40, out=logits), out=logits)
    return FeedbackActivations(words, places, inputs, first, second, scale, gains)


def pull_back(net: Feedback, forward: FeedbackActivations, slope: Array, into: Feedback) -> None:
    """From the gradient for the log gains to that for the parameters. `into` starts at zero."""
    words, places, inputs, first, second, scale, _ = forward

    def through(layer: Array, slope: Array) -> Array:
        """A unit is zero if dropout or the rectifier stopped it."""
        slope = slope * (layer != 0)
        slope *= scale
        return slope

    np.matmul((first + second).T, slope, out=into.output)
    slope.sum(0, out=into.output_bias)
    slope = slope @ net.output.T
    second_slope = through(second, slope)
    np.matmul(first.T, second_slope, out=into.second)
    slope = through(first, slope + second_slope @ net.second.T)
    np.matmul(inputs.T, slope, out=into.hidden)
    slope.sum(0, out=into.hidden_bias)
    _scatter(net, words, places, through(inputs, slope @ net.hidden.T), into)


def _sites(net: Feedback, sources: Array, outputs: Array, step: Array) -> tuple[Array, Array]:
    """The rows of `embedding` (0 for none) and of `gate` to multiply.

    A source word counts twice: by its position, and by its offset from the step. An output word counts by how
    far back it is, and the step has an embedding of its own.
    """
    longest, steps, step = sources.shape[1], outputs.shape[1], step[:, None]
    first_step = len(net.embedding) - steps
    k, back = np.arange(longest), step - np.arange(steps)
    written = (outputs + first_step - len(net.output_bias)) * (back > 0)
    words = np.hstack([sources, sources, written, first_step + step])
    places = np.hstack([k + 0 * step, longest + steps + k - step, 2 * longest + steps + back, 0 * step - 1])
    return words, places


@kernel
def _gather(net: Feedback, words: Array, places: Array, inputs: Array) -> None:
    for row in range(len(words)):
        total = inputs[row]
        for site in range(words.shape[1]):
            if words[row, site]:
                word, place = net.embedding[words[row, site]], net.gate[places[row, site]]
                for i in range(len(total)):
                    total[i] += word[i] * place[i]


@kernel
def _scatter(net: Feedback, words: Array, places: Array, slopes: Array, into: Feedback) -> None:
    for row in range(len(words)):
        slope = slopes[row]
        for site in range(words.shape[1]):
            if words[row, site]:
                word, place = net.embedding[words[row, site]], net.gate[places[row, site]]
                to_word, to_place = into.embedding[words[row, site]], into.gate[places[row, site]]
                for i in range(len(slope)):
                    to_word[i] += slope[i] * place[i]
                for i in range(len(slope)):
                    to_place[i] += slope[i] * word[i]
