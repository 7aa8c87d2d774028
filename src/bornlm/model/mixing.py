"""Making a mixture from models or their files, and refusing two that do not go together."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from bornlm import storage
from bornlm.errors import BornlmError, BornlmWarning, Source, check_type, quote, source_name
from bornlm.instrument import scoring
from bornlm.instrument.arpa.ngram import completed
from bornlm.instrument.arpa.source import KENLM_BINARY, beginning_of, is_ngram_file
from bornlm.instrument.arpa.spelling import SMALL_UNITS, Spelling
from bornlm.model.kenlm_binary import KenlmBinary
from bornlm.model.language_model import LanguageModel, Sequences, load, load_arpa
from bornlm.model.mixture import Mixture, MixtureSide, checked_weight
from bornlm.text import Unit

ROUNDING = 1e-5  # what a file's digits leave of a sum of probabilities
EXCESS = 0.01  # an n-gram may sum to this much over one
LEAST_SHARED = 0.1  # of the probability of one model's symbols, or else the two are over different symbols


def mix(
    model: LanguageModel | Source,
    ngram: LanguageModel | Source,
    *,
    weight: float | None = None,
    dev: Sequences | None = None,
    unit: Unit | None = None,
    space: str | None = None,
) -> Mixture:
    """Two models as one distribution over all their symbols. The first's `weight` is given, or is the best for `dev`.

    Each is a model, or the path of a model file or an ARPA file. `ngram` may also be a KenLM binary. An n-gram file is
    read in the unit of the other model unless it declares its own, and two of them as `load` reads them, with `unit`
    and `space`.
    """
    if (weight is None) == (dev is None):
        raise BornlmError("a mixture needs either a weight or dev sequences to fit one on")
    weight = 0.5 if weight is None else checked_weight(weight)
    names = _name(model, "model", "the first model"), _name(ngram, "ngram", "the second model")
    first, second = _open_both(model, ngram, Spelling(unit, space))
    if first.vocabulary.unit != second.vocabulary.unit:
        raise BornlmError(
            f"the unit of {names[0]} is {first.vocabulary.unit}, and that of {names[1]} is {second.vocabulary.unit}; "
            "train or load both with the same `unit`"
        )
    if isinstance(second, LanguageModel):
        second = _normalised(second, names[1])
    else:
        _check_sums(second.unigrams, second.distribution(second.start), names[1])
    mixture = Mixture.of(_normalised(first, names[0]), second, weight)
    _check_overlap(mixture, names[1])
    return mixture if dev is None else mixture.fitted(dev)


def _name(model: LanguageModel | Source, argument: str, otherwise: str) -> str:
    check_type(f"`{argument}`", model, LanguageModel | str | os.PathLike, "a language model or the path of one")
    return otherwise if isinstance(model, LanguageModel) else source_name(model)


def _open_both(
    first: LanguageModel | Source, second: LanguageModel | Source, spelling: Spelling
) -> tuple[LanguageModel, LanguageModel | KenlmBinary]:
    """A model that has a unit of its own is opened first, since an n-gram file is read to match it."""
    first, second = _unless_ngram_file(first), _unless_ngram_file(second)
    if isinstance(first, LanguageModel) and isinstance(second, LanguageModel):
        if spelling.space is not None:
            raise BornlmError("`space` is for reading an ARPA or KenLM file, and neither model is one")
        return first, second
    if not isinstance(first, LanguageModel):
        first = load_arpa(first, _to_match(second, spelling) if isinstance(second, LanguageModel) else spelling)
    if isinstance(second, LanguageModel):
        return first, second
    is_binary = beginning_of(second).startswith(KENLM_BINARY)
    return first, (KenlmBinary if is_binary else load_arpa)(second, _to_match(first, spelling))


def _unless_ngram_file(model: LanguageModel | Source) -> LanguageModel | Source:
    """The loaded model, or the path if it is an n-gram file's. Only an ARPA file can come through a pipe."""
    if isinstance(model, LanguageModel) or is_ngram_file(model) or not Path(model).is_file():
        return model
    if (beginning := beginning_of(model)) and not storage.MODEL_FILE.matches(beginning):
        raise BornlmError(f"{model} is neither a KenLM binary nor an ARPA file nor a bornlm model")
    return load(model)


def _to_match(partner: LanguageModel, spelling: Spelling) -> Spelling:
    return replace(spelling, partner=partner.vocabulary)


def _normalised(model: LanguageModel, name: str) -> LanguageModel:
    """Only an n-gram can fail to sum to one. If its unigrams fall short, its <unk> takes what is left everywhere."""
    instrument = model.instrument
    if not instrument.is_ngram:
        return model
    unigrams = lowest_order(model)
    _check_sums(unigrams, scoring.distribution(instrument, scoring.start_state(instrument)), name)
    return model if unigrams.sum() > 1 - ROUNDING else replace(model, instrument=completed(instrument))


def _check_sums(unigrams: Array, first_symbols: Array, name: str) -> None:
    if (total := max(unigrams.sum(), first_symbols.sum())) > 1 + EXCESS:
        raise BornlmError(f"{name} is not a distribution: its probabilities sum to {total:.3f}")


def lowest_order(model: LanguageModel | KenlmBinary) -> Array:
    """An n-gram's unigram probabilities. For any other model, a rough measure of how common each symbol is."""
    if isinstance(model, KenlmBinary):
        return model.unigrams
    instrument = model.instrument
    entries, weights = instrument.automaton.row(0)
    strengths = np.trace(instrument.effects, axis1=1, axis2=2)[instrument.automaton.operators[entries]]
    if instrument.unknown_operators is not None:
        strengths[-1] = 1
    return weights * strengths


def _check_overlap(mixture: Mixture, second_name: str) -> None:
    first, second, vocabulary = mixture.first, mixture.second, mixture.vocabulary
    known_to_second = second.symbols != second.symbols[-1]
    shared = (first.symbols != first.symbols[-1]) & known_to_second
    lacking = [symbol for symbol, known in zip(vocabulary.symbols, known_to_second[1:-1], strict=True) if not known]
    if not lacking:
        return
    examples = ", ".join(map(quote, lacking[:5]))
    if max(_share_of(shared, first), _share_of(shared, second)) < LEAST_SHARED:
        unit = "tokens" if vocabulary.unit == "token" else f"{SMALL_UNITS[vocabulary.unit]}, with spaces between them"
        raise BornlmError(
            f"{second_name} is over other symbols: it lacks the model's {examples}; train both on the same {unit}"
        )
    message = f"{second_name} lacks {len(lacking):,} of the model's symbols, such as {examples}; they share its <unk>"
    warnings.warn(message, BornlmWarning, stacklevel=3)


def _share_of(chosen: Array, side: MixtureSide) -> float:
    """The chosen symbols' part of the unigram probability of a side's own, leaving out the end and <unk>."""
    unigrams = lowest_order(side.model)
    return float(unigrams[side.symbols[1:][chosen[1:]]].sum() / (unigrams[1:-1].sum() or 1))
