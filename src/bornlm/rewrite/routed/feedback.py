"""Feedback: a filter in front of the measurement, set by the source and by the words already measured.

It is a classical network with one hidden layer. Its input is a sum of word embeddings, each multiplied by a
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
    output: Array  # [units, target words]
    output_bias: Array  # [target words]


class Activity(NamedTuple):
    """One pass, with all that its gradient needs."""

    words: Array
    places: Array
    inputs: Array
    units: Array
    gains: Array


def place_count(longest_source: int, steps: int) -> int:
    return 2 * longest_source + 2 * steps + 1


def run(
    net: Feedback, sources: Array, outputs: Array, step: Array, masks: tuple[Array, Array] | None = None
) -> Activity:
    """The gain of each word, for rows that have written `outputs[row, :step[row]]`. `masks` are dropout's."""
    words, places = _sites(net, sources, outputs, step)
    inputs = np.zeros((len(words), net.embedding.shape[1]), net.embedding.dtype)
    _gather(net.embedding, net.gate, words, places, inputs)
    if masks:
        inputs *= masks[0]
    units = np.maximum(inputs @ net.hidden + net.hidden_bias, 0)
    if masks:
        units *= masks[1]
    logits = units @ net.output
    logits += net.output_bias
    logits -= logits.max(1, keepdims=True)
    return Activity(words, places, inputs, units, np.exp(np.maximum(logits, -40, out=logits), out=logits))


def pull_back(net: Feedback, activity: Activity, masks: tuple[Array, Array], slope: Array, into: Feedback) -> None:
    """From the gradient for the log gains to that for the parameters. `into` starts at zero."""
    np.matmul(activity.units.T, slope, out=into.output)
    slope.sum(0, out=into.output_bias)
    slope = slope @ net.output.T
    slope *= masks[1]
    slope *= activity.units > 0
    np.matmul(activity.inputs.T, slope, out=into.hidden)
    slope.sum(0, out=into.hidden_bias)
    slope = slope @ net.hidden.T * masks[0]
    _scatter(net.embedding, net.gate, activity.words, activity.places, slope, into.embedding, into.gate)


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
def _gather(embedding: Array, gate: Array, words: Array, places: Array, inputs: Array) -> None:
    for row in range(len(words)):
        total = inputs[row]
        for site in range(words.shape[1]):
            if words[row, site]:
                word, place = embedding[words[row, site]], gate[places[row, site]]
                for i in range(len(total)):
                    total[i] += word[i] * place[i]


@kernel
def _scatter(
    embedding: Array, gate: Array, words: Array, places: Array, slopes: Array, to_embedding: Array, to_gate: Array
) -> None:
    for row in range(len(words)):
        slope = slopes[row]
        for site in range(words.shape[1]):
            if words[row, site]:
                word, place = embedding[words[row, site]], gate[places[row, site]]
                to_word, to_place = to_embedding[words[row, site]], to_gate[places[row, site]]
                for i in range(len(slope)):
                    to_word[i] += slope[i] * place[i]
                for i in range(len(slope)):
                    to_place[i] += slope[i] * word[i]
