"""A model, a mixture or no model at all, in the one form that the decoder reads."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import check_type
from bornlm.inference.beam_histories import LEAST_PROBABILITY, Term, single_term
from bornlm.instrument import Instrument
from bornlm.model import LanguageModel
from bornlm.model.mixture import Mixture
from bornlm.text import Vocabulary


@dataclass(frozen=True, eq=False)
class Language:
    vocabulary: Vocabulary  # with no symbols, if there is no model
    terms: tuple[Term, ...]
    unigrams: Array  # each symbol's log-probability when nothing is known of its history

    @classmethod
    def of(cls, model: LanguageModel | Mixture | None) -> "Language":
        check_type("`model`", model, LanguageModel | Mixture | None, "a language model, a mixture or None")
        if model is None:  # the kernel needs arrays of some model, though it never steps this one
            kraus = np.full((1, 2, 1, 1, 1), np.sqrt(0.5), complex)
            coin = Instrument.from_kraus(kraus, np.zeros((1, 2), int), 0, np.ones((1, 1), complex))
            model = LanguageModel(Vocabulary((), "token"), coin)
        terms: tuple[Term, ...]
        if isinstance(model, Mixture):
            sides = (model.first.arrays, model.weight), (model.second.arrays, 1 - model.weight)
            terms = tuple(Term(side.model, side.symbols, weight * side.factors) for side, weight in sides)
        else:
            terms = single_term(model.instrument.arrays)
        unigrams = sum(term.shares * _unigrams(term)[term.symbols] for term in terms)
        return cls(model.vocabulary, terms, np.log(np.maximum(unigrams, LEAST_PROBABILITY)))

    def with_no_start(self) -> "Language":
        """A text then begins in the empty history, and not after <s>."""
        terms = tuple(term._replace(model=term.model._replace(start_context=0)) for term in self.terms)
        return replace(self, terms=terms)


def _unigrams(term: Term) -> Array:
    """The probabilities in context 0, which is the empty history, when the memory is fully mixed. `left` is ignored."""
    model = term.model
    listed = slice(model.automaton.alphabet)
    traces = np.trace(model.effects, axis1=1, axis2=2)[model.automaton.operators[listed]]
    masses = model.automaton.weights[listed] * traces
    aside = model.automaton.weights[model.unknown] if model.unknown >= 0 else 0.0
    masses *= (1 - aside) / masses.sum()
    masses[-1] += aside
    return masses
