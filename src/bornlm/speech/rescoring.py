"""Choosing from n-best lists with a language model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.errors import BornlmError, check_type, finite_number
from bornlm.model import LanguageModel
from bornlm.model.evaluation import sequence_totals
from bornlm.model.mixture import Mixture
from bornlm.speech.nbest import NBest
from bornlm.text import report_unseen
from bornlm.text.encoding import CorpusBuilder

_BLOCK = 4096


class _Hypotheses(NamedTuple):
    offsets: Array  # [utterances + 1]
    costs: Array  # the others are [hypotheses]
    logprobs: Array
    lengths: Array


@dataclass(frozen=True, eq=False)
class ScoredLists:
    """N-best lists, with each hypothesis's log-probability and its length in the model's symbols."""

    lists: NBest
    logprobs: Array
    lengths: Array

    def __post_init__(self) -> None:
        check_type("`lists`", self.lists, NBest, "an NBest")
        for name in ("logprobs", "lengths"):
            try:
                values = np.asarray(getattr(self, name))
            except ValueError:  # its rows differ in length
                values = np.empty(0)
            if values.shape != self.lists.costs.shape or values.dtype.kind not in "iuf" or not (values < np.inf).all():
                raise BornlmError(f"`{name}` must hold a number for each of the {len(self.lists.costs):,} hypotheses")
            object.__setattr__(self, name, values.astype(float if name == "logprobs" else np.int64, copy=False))

    def choose(self, weight: float, penalty: float = 0.0) -> Array:
        """Each utterance's row with the least cost - weight * logprob + penalty * length; on a tie, the first."""
        weight, penalty = finite_number("`weight`", weight), finite_number("`penalty`", penalty)
        rows = np.empty(len(self.lists.utterances), np.int64)
        _choose(_Hypotheses(self.lists.offsets, self.lists.costs, self.logprobs, self.lengths), weight, penalty, rows)
        return rows


def score_lists(model: LanguageModel | Mixture, lists: NBest) -> ScoredLists:
    """Scores each distinct text once, in sorted order, so that every shared prefix is computed once."""
    check_type("`model`", model, LanguageModel | Mixture, "a language model or a mixture")
    check_type("`lists`", lists, NBest, "an NBest, as read_nbest gives")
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
    rows = score_lists(model, lists).choose(weight, penalty)
    return lists.transcripts(rows)


@kernel
def _choose(hypotheses: _Hypotheses, weight: float, penalty: float, rows: Array) -> None:
    offsets, costs, logprobs, lengths = hypotheses
    for utterance in range(len(rows)):
        best, least = offsets[utterance], np.inf
        for row in range(offsets[utterance], offsets[utterance + 1]):
            # A weight of 0 ignores even an impossible hypothesis's log-probability.
            total = costs[row] - (weight * logprobs[row] if weight else 0.0) + penalty * lengths[row]
            if total < least:
                best, least = row, total
        rows[utterance] = best
