"""The arrays of one CTC search, and choosing which hypotheses go on to the next frame."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper
from bornlm.inference.beam import KeyTable, cutoff, find_or_add, forget, log_add, mix, new_key_table
from bornlm.inference.beam_tree import Tree, append, new_tree
from bornlm.speech.decoding.writing import HYPOTHESIS

_FEWEST_TOKENS = 32  # that a frame may try, however narrow the beam is
# The room that a search begins with.
PATH_NODES, SPARE_CANDIDATES = 1 << 14, 1000


class Pruning(NamedTuple):
    width: int  # hypotheses
    margin: float  # below the best score
    token_floor: float  # a token with a lower log-probability is not tried, unless it is the frame's best
    slack: float  # the most that a token is expected to add to a hypothesis's outlook
    recombines: bool  # whether only the best is kept of those whose last few words are the same


class Paths(NamedTuple):
    """Alignments. A node is a frame that is not blank, and its label is the spelling of its token."""

    tree: Tree
    frames: Array
    entries: Array  # what the token finished
    logprobs: Array


class Beam(NamedTuple):
    hypotheses: Array  # the best comes first
    size: Array  # (1): how many of them are in use
    candidates: Array
    scores: Array  # (2, candidates): theirs, and scratch space
    merged: KeyTable
    nearest: Array  # the best score at each distance
    tokens: Array  # those worth trying in this frame, the most probable first
    paths: Paths


def new_beam(width: int, distances: int) -> Beam:
    most, nodes = width + distances, PATH_NODES
    columns = np.empty(nodes, np.int64), np.empty(nodes, np.int32), np.empty(nodes, np.float32)
    return Beam(
        hypotheses=np.zeros(most, HYPOTHESIS),
        size=np.ones(1, np.int64),
        nearest=np.empty(distances),
        tokens=np.empty(max(width, _FEWEST_TOKENS), np.int32),
        paths=Paths(new_tree(nodes), *columns),
        **candidate_arrays(most + SPARE_CANDIDATES),
    )


def candidate_arrays(size: int) -> dict[str, Any]:
    return {"candidates": np.empty(size, HYPOTHESIS), "scores": np.empty((2, size)), "merged": new_key_table(size)}


@helper
def prune(pruning: Pruning, beam: Beam, count: int, recombines: bool) -> None:
    """Move the best candidates, and the best at each distance, to the beam."""
    candidates, scores, scratch, nearest = beam.candidates, beam.scores[0], beam.scores[1], beam.nearest
    for distance in range(len(nearest)):
        nearest[distance] = -np.inf
    best = 0
    for i in range(count):
        each = candidates[i]
        each.acoustic = log_add(each.after_blank, each.after_token)
        scores[i], distance = each.acoustic + each.outlook, min(each.distance, len(nearest) - 1)
        nearest[distance], best = max(nearest[distance], scores[i]), i if scores[i] > scores[best] else best
    if recombines:
        _recombine(beam, count)
    floor, close = max(scores[best] - pruning.margin, -1e300), 0
    for i in range(count):
        scratch[close] = scores[i]
        close += scores[i] >= floor
    floor, kept, others = max(floor, cutoff(scratch, close, pruning.width)), 0, 0
    for turn in range(count):
        i = best if turn == 0 else 0 if turn == best else turn
        distance = min(candidates[i].distance, len(nearest) - 1)
        is_nearest = scores[i] == nearest[distance] and scores[i] > -np.inf
        if is_nearest or (scores[i] >= floor and others < pruning.width):
            beam.hypotheses[kept] = candidates[i]
            beam.hypotheses[kept].kept_for_distance = is_nearest
            kept, others = kept + 1, others + (not is_nearest)
            if is_nearest:
                nearest[distance] = np.inf
    beam.size[0] = kept


@helper
def _recombine(beam: Beam, count: int) -> None:
    """Of those with the same recent text, keep the best. Otherwise old doubts fill the beam of a long recording."""
    scores = beam.scores[0]
    forget(beam.merged)
    for i in range(count):
        each = beam.candidates[i]
        key = mix(mix(mix(each.recent, each.token), each.grammar_state), each.hotword_state)
        place = find_or_add(beam.merged, key, i)
        if place == i:
            beam.scores[1, i] = i  # the best so far with this key
        else:
            rival = int(beam.scores[1, place])
            winner, loser = (i, rival) if scores[i] > scores[rival] else (rival, i)
            beam.scores[1, place], scores[loser] = winner, -np.inf


@helper
def record(beam: Beam, logprobs: Array, frame: int) -> None:
    """Add this frame to each alignment in which it is not blank."""
    paths = beam.paths
    for i in range(beam.size[0]):
        each = beam.hypotheses[i]
        if each.after_token > -np.inf:
            node = each.token_path = append(paths.tree, each.token_path, each.spelling)
            paths.frames[node], paths.entries[node] = frame, each.entry
            paths.logprobs[node] = logprobs[each.token] if len(logprobs) else 0.0
