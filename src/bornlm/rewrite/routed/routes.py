"""The routed read-out. A control register picks a route t, which moves amplitude from source positions k to step j:

    amplitude[t, j, a, w] = sum over k of position[t, j, a, k] * lexicon[source[k], a, w]
    intensity[t, j, w]    = sum over channels a of amplitude^2  +  constant[t, j, w]^2  +  FLOOR
    P(w | t, j)           is proportional to gain[w] * intensity[t, j, w]

The gain is 1 without feedback. Word 0 ends the sentence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

FLOOR = np.float32(1e-6)


class RouteWeights(NamedTuple):
    position: Array  # [routes, steps, channels, longest source]
    constant: Array  # [routes, steps, target words]
    lexicon: Array  # [source words, channels, target words]; row 0, the padding, is zero
    cue: Array  # [source words, cue width]
    control: Array  # [longest source * cue width, routes]; in a committee, [..., members, routes of each]


def cues(routes: RouteWeights, sources: Array) -> Array:
    return routes.cue[sources].reshape(len(sources), -1)


def log_prior(routes: RouteWeights, sources: Array) -> Array:
    """log P(route | source), as [sentence, route]."""
    logits = np.tensordot(cues(routes, sources), routes.control, 1)
    logits -= logits.max(-1, keepdims=True)
    members = routes.control[0].size // routes.control.shape[-1]
    return (logits - np.log(members * np.exp(logits).sum(-1, keepdims=True))).reshape(len(sources), -1)


def committee(members: Sequence[RouteWeights]) -> RouteWeights:
    """The even mixture of models of one size, as one model: each member's routes use only its own channels."""
    own, (routes, steps, _, longest) = np.eye(len(members), dtype=np.float32), members[0].position.shape
    position, constant, lexicon, cue, control = map(list, zip(*members, strict=True))
    controls = np.reshape(control, (len(members), longest, -1, routes))
    return RouteWeights(
        position=np.einsum("mtjak,mn->mtjnak", position, own).reshape(len(members) * routes, steps, -1, longest),
        constant=np.concatenate(constant),
        lexicon=np.concatenate(lexicon, 1),
        cue=np.concatenate(cue, 1),
        control=np.einsum("mkct,mn->kmcnt", controls, own).reshape(-1, len(members), routes),
    )


def intensities(routes: RouteWeights, entries: Array, chosen: Array, step: int) -> Array:
    """[sentence, i, word] for route chosen[sentence, i]. `entries` is the lexicon's [sentence, channel, k, word]."""
    amplitudes = routes.position[:, step][chosen].transpose(0, 2, 1, 3) @ entries
    return np.einsum("naiw,naiw->niw", amplitudes, amplitudes) + (routes.constant[:, step] ** 2 + FLOOR)[chosen]
