"""The routed read-out. A control register picks a route t, which moves amplitude from source positions k to step j:

    amplitude[t, j, a, w] = sum over k of position[t, j, a, k] * lexicon[source[k], a, w]
    intensity[t, j, w]    = sum over channels a of amplitude^2  +  constant[t, j, w]^2  +  FLOOR
    P(w | t, j)           is proportional to gain[w] * intensity[t, j, w]

The gain is 1 without feedback. Word 0 ends the sentence.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

FLOOR = np.float32(1e-6)


class Routes(NamedTuple):
    position: Array  # [routes, steps, channels, longest source]
    constant: Array  # [routes, steps, target words]
    lexicon: Array  # [source words, channels, target words]; row 0, the padding, is zero
    cue: Array  # [source words, cue width]
    control: Array  # [longest source * cue width, routes]


def cues(routes: Routes, sources: Array) -> Array:
    return routes.cue[sources].reshape(len(sources), -1)


def log_prior(routes: Routes, sources: Array) -> Array:
    """log P(route | source), as [sentence, route]."""
    logits = cues(routes, sources) @ routes.control
    logits -= logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def intensities(routes: Routes, entries: Array, step: int) -> Array:
    """[sentence, route, word], from `entries`, the sources' rows of the lexicon."""
    total = np.tile(routes.constant[:, step] ** 2 + FLOOR, (len(entries), 1, 1))
    for channel in range(entries.shape[2]):
        amplitude = np.ascontiguousarray(routes.position[:, step, channel]) @ entries[:, :, channel]
        total += np.square(amplitude, out=amplitude)
    return total
