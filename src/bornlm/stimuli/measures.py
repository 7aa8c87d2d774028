"""A sequence's log-probability, and the forms of it that studies of acceptability use."""

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import check_type
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.model.evaluation import sequence_totals
from bornlm.model.mixing import lowest_order
from bornlm.model.mixture import Mixture, MixtureSide


def measures(model: LanguageModel | Mixture, sequences: Sequences, *, device: str = "cpu") -> dict[str, Array]:
    """Each of these for each sequence. Tokens are its symbols and its end.

    `logprob`, and `tokens`, their number.
    `logprob_per_token`: the one over the other.
    `slor`: the same, after taking off the tokens' log-frequencies, so that rare symbols alone cost nothing.
    `logprob_without_end`: the log-probability that a sequence starts with these symbols.
    """
    check_type("`model`", model, LanguageModel | Mixture, "a language model")
    corpus = encode(sequences, model.vocabulary, keep_empty=True)
    logprobs, tokens = model.token_logprobs(corpus, device), np.diff(corpus.offsets)
    totals = sequence_totals(corpus, logprobs)
    logprobs[corpus.offsets[1:] - 1] = 0
    with np.errstate(divide="ignore", invalid="ignore"):  # an n-gram may give a symbol no probability
        slor = (totals - sequence_totals(corpus, np.log(_frequencies(model))[corpus.symbols])) / tokens
    return {
        "logprob": totals,
        "tokens": tokens,
        "logprob_per_token": totals / tokens,
        "slor": slor,
        "logprob_without_end": sequence_totals(corpus, logprobs),
    }


def _frequencies(model: LanguageModel | Mixture) -> Array:
    if isinstance(model, Mixture):
        return model.weight * _of_side(model.first) + (1 - model.weight) * _of_side(model.second)
    if model.sketch is not None:
        return model.sketch.frequencies.astype(float)
    weights = lowest_order(model)
    return weights if model.instrument.is_ngram else weights / weights.sum()


def _of_side(side: MixtureSide) -> Array:
    own = _frequencies(side.model) if isinstance(side.model, LanguageModel) else lowest_order(side.model)
    return own[side.symbols] * side.factors
