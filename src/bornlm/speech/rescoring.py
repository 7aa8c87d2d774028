"""Choosing from n-best lists with a language model."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.errors import BornlmError
from bornlm.model import LanguageModel
from bornlm.model.evaluation import sequence_totals
from bornlm.speech.mixture import Mixture
from bornlm.speech.nbest import NBest
from bornlm.text import report_unseen
from bornlm.text.encoding import CorpusBuilder

_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class ScoredLists:
    """N-best lists, with each hypothesis's log-probability and its length in the model's symbols."""

    lists: NBest
    logprobs: Array
    lengths: Array

    def choose(self, weight: float, penalty: float = 0.0) -> Array:
        """Each utterance's row with the least cost - weight * logprob + penalty * length; on a tie, the first."""
        if not (math.isfinite(weight) and math.isfinite(penalty)):
            raise BornlmError(f"the weight and the penalty must be finite numbers, not {weight} and {penalty}")
        rows = np.empty(len(self.lists.utterances), np.int64)
        _choose(rows, self.lists.offsets, self.lists.costs, self.logprobs, self.lengths, float(weight), float(penalty))
        return rows


def score_lists(model: LanguageModel | Mixture, lists: NBest) -> ScoredLists:
    """Scores each distinct text once, in sorted order, so that every shared prefix is computed once."""
    texts = sorted(dict.fromkeys(lists.texts))

    def locate(index: int) -> str:
        return f"{lists.name}, utterance {lists.utterance_of(lists.texts.index(texts[index]))}"

    builder = CorpusBuilder(model.vocabulary.unit, model.vocabulary, locate)
    for start in range(0, len(texts), _BLOCK):
        builder.add(texts[start : start + _BLOCK], range(len(texts))[start : start + _BLOCK], None, None)
    corpus = builder.finish()
    report_unseen(corpus.unseen, model.vocabulary, lists.name)
    places = dict(zip(texts, range(len(texts)), strict=True))
    rows = np.fromiter(map(places.__getitem__, lists.texts), np.int64, len(lists.texts))
    logprobs = sequence_totals(corpus, model.token_logprobs(corpus))
    return ScoredLists(lists, logprobs[rows], np.diff(corpus.offsets)[rows] - 1)


def rescore(model: LanguageModel | Mixture, lists: NBest, weight: float, penalty: float = 0.0) -> dict[str, str]:
    """The text of each utterance with the least cost - weight * logprob + penalty * length."""
    return lists.transcripts(score_lists(model, lists).choose(weight, penalty))


@kernel
def _choose(
    rows: Array, offsets: Array, costs: Array, logprobs: Array, lengths: Array, weight: float, penalty: float
) -> None:
    for utterance in range(len(rows)):
        best, least = offsets[utterance], np.inf
        for row in range(offsets[utterance], offsets[utterance + 1]):
            # A weight of 0 ignores even an impossible hypothesis's log-probability.
            total = costs[row] - (weight * logprobs[row] if weight else 0.0) + penalty * lengths[row]
            if total < least:
                best, least = row, total
        rows[utterance] = best
