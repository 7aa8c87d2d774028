"""The prefix beam search over a block of frames, with a lexicon and look-ahead.

In each frame every hypothesis either stays as it is, by a blank or by repeating its last token, or writes a token.
Those that then have the same text and last token are merged, so a text's score sums over its alignments.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.inference.beam import find_or_add, forget, log_add, mix
from bornlm.inference.beam_histories import FULL, BeamHistories
from bornlm.inference.beam_tree import room_in
from bornlm.speech.decoding.ctc_beam import Beam, Pruning, prune, record
from bornlm.speech.decoding.emissions import Frames
from bornlm.speech.decoding.grammar import ANY_TEXT
from bornlm.speech.decoding.writing import NO_ENTRY, WritingRules, write

NO_TOKEN = -1
# Why the kernel returned.
DONE, PAUSED, HISTORIES_FULL, CANDIDATES_FULL, PATHS_FULL = range(5)

_WORK_IN_A_CALL = 1 << 20  # candidates, after which Python gets to hear Ctrl-C
_RECOMBINE_EVERY = 4  # frames


@kernel
def search(
    rules: WritingRules,
    pruning: Pruning,
    beam: Beam,
    histories: BeamHistories,
    frames: Frames,
    row: int,
    clock: int,
    ends: bool,
) -> tuple[int, int]:
    """Goes on from `row`. Row 0 is frame number `clock`. Returns why it stopped, and the row to go on from.

    With `ends`, the end of the text is written after the last row, as if it were the only token of one more frame.
    """
    work = 0
    for t in range(row, len(frames.blanks) + ends):
        if work > _WORK_IN_A_CALL:
            return PAUSED, t
        if room_in(beam.paths.tree) < len(beam.hypotheses):
            return PATHS_FULL, t
        is_end = t == len(frames.blanks)
        logprobs, blank, tried = beam.paths.logprobs[:0], -np.inf, 1
        if not is_end:
            logprobs, blank = frames.tokens[t], frames.blanks[t]
            tried = _choose_tokens(beam.tokens, logprobs, blank, pruning.token_floor)
        if tried == 0 and rules.grammar.reads == ANY_TEXT:
            for i in range(beam.size[0]):
                _stay(beam.hypotheses, i, blank, -np.inf)
            continue
        status, count = _expand(rules, pruning, beam, histories, logprobs, blank, tried)
        if status != DONE:
            return status, t
        prune(pruning, beam, count, pruning.recombines and (clock + t) % _RECOMBINE_EVERY == 0)
        record(beam, logprobs, clock + t)
        work += count + tried * beam.size[0]
    return DONE, 0


@helper
def _choose_tokens(chosen: Array, logprobs: Array, blank: float, floor: float) -> int:
    best = blank
    for logprob in logprobs:
        best = max(best, logprob)
    floor, count = min(floor, best), 0
    for token, logprob in enumerate(logprobs):
        if logprob >= floor and logprob > -np.inf:
            place = min(count, len(chosen) - 1)
            if place == count or logprob > logprobs[chosen[place]]:
                count = place + 1
                while place > 0 and logprobs[chosen[place - 1]] < logprob:
                    chosen[place] = chosen[place - 1]
                    place -= 1
                chosen[place] = token
    return count


@helper
def _stay(hypotheses: Array, i: int, blank: float, repeat: float) -> None:
    """One more frame that writes nothing. `acoustic` is right afterwards only if the token cannot be repeated."""
    stays = hypotheses[i]
    if stays.after_token > stays.after_blank:
        stays.blank_path = stays.token_path
    stays.after_blank = stays.acoustic = stays.acoustic + blank
    stays.after_token += repeat
    stays.entry = NO_ENTRY


@helper
def _expand(
    rules: WritingRules,
    pruning: Pruning,
    beam: Beam,
    histories: BeamHistories,
    logprobs: Array,
    blank: float,
    tried: int,
) -> tuple[int, int]:
    """Fill the candidates, and return a status and their number. No `logprobs` stand for the end of the text."""
    candidates, nearest, firsts = beam.candidates, beam.nearest, rules.spellings.firsts
    count, is_end, floor, lowest = beam.size[0], len(logprobs) == 0, -np.inf, np.inf
    weakest = np.inf if tried == 0 or is_end else logprobs[beam.tokens[tried - 1]]
    forget(beam.merged)
    for distance in range(len(nearest)):
        nearest[distance] = -np.inf
    for i in range(count):
        candidates[i] = beam.hypotheses[i]
        stays = candidates[i]
        repeats = not is_end and stays.token != NO_TOKEN and logprobs[stays.token] >= weakest
        _stay(candidates, i, blank, logprobs[stays.token] if repeats else -np.inf)
        find_or_add(beam.merged, mix(stays.key, stays.token), i)
        score = max(stays.after_blank, stays.after_token) + stays.outlook
        floor, lowest = max(floor, score - pruning.margin), min(lowest, score)
    if count >= pruning.width:
        floor = max(floor, lowest)

    for i in range(beam.size[0]):
        source = beam.hypotheses[i]
        tries_all = source.kept_for_distance and rules.grammar.reads != ANY_TEXT and not is_end
        for rank in range(len(logprobs) if tries_all else tried):
            token, first, stop, logprob = len(firsts), firsts[-1], firsts[-1] + 1, 0.0
            if not is_end:
                token = rank if tries_all else beam.tokens[rank]
                first, stop, logprob = firsts[token], firsts[token + 1], logprobs[token]
                if source.acoustic + source.outlook + logprob + pruning.slack < floor and not tries_all:
                    break
            after_blank = token == source.token or source.after_blank >= source.after_token
            path = source.blank_path if after_blank else source.token_path
            acoustic = (source.after_blank if token == source.token else source.acoustic) + logprob
            spelling: Any = np.int64(first)  # both keep one type, so that `write` is compiled once
            choice: Any = np.int64(0)
            while spelling < stop and acoustic > -np.inf:
                if count == len(candidates):
                    return CANDIDATES_FULL, 0
                candidates[count] = source
                new = candidates[count]
                choices, allowed = write(rules, histories, new, spelling, choice)
                if choices == FULL:
                    return HISTORIES_FULL, 0
                spelling, choice = (spelling, choice + 1) if choice + 1 < choices else (spelling + 1, 0)
                score = acoustic + new.outlook
                if not allowed or (
                    score < floor and not (tries_all and score > nearest[min(new.distance, len(nearest) - 1)])
                ):
                    continue
                distance = min(new.distance, len(nearest) - 1)
                floor, nearest[distance] = max(floor, score - pruning.margin), max(nearest[distance], score)
                place = find_or_add(beam.merged, mix(new.key, token), count)
                if place == count:
                    new.after_blank, new.after_token, new.token, new.token_path = -np.inf, acoustic, token, path
                    count += 1
                else:
                    same = candidates[place]
                    if acoustic > same.after_token:
                        same.token_path, same.spelling, same.entry = path, new.spelling, new.entry
                    same.after_token = log_add(same.after_token, acoustic)
    return DONE, count
