"""The interface of pyctcdecode 0.5, on this decoder. A text's score is the one that it defines:

    acoustic + alpha * (ln P(text) + ln(10) * unk_score_offset * unknown words) + beta * words
             + hotword_weight * hotwords

The search is this package's, with look-ahead, so it may find a text that scores higher.
"""

import math
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

from bornlm.errors import Source, check_type, finite_number, whole_number
from bornlm.model import LanguageModel, load
from bornlm.model.mixture import Mixture
from bornlm.speech.decoding.alphabet import Alphabet
from bornlm.speech.decoding.hotwords import checked_phrases
from bornlm.speech.decoding.language import Language
from bornlm.speech.decoding.lexicon import model_lexicon
from bornlm.speech.decoding.rules import CallRules, RuleMaker
from bornlm.speech.decoding.searcher import WIDEST_BEAM, Searcher, SearchSettings, named_batch
from bornlm.speech.decoding.tokens import AcousticTokens
from bornlm.speech.decoding.transcripts import Transcript
from bornlm.speech.decoding.unknown_words import offset_words

_BEAM_WIDTH, _BEAM_PRUNE_LOGP, _TOKEN_MIN_LOGP, _HOTWORD_WEIGHT = 100, -10.0, -5.0, 10.0
_FAR = 1e6  # stands for an infinite threshold

WordFrames = list[tuple[str, tuple[int, int]]]
# The words so far, which a later call can go on from.
LmState = tuple[str, ...] | None


def build_ctcdecoder(
    labels: list[str],
    kenlm_model_path: LanguageModel | Mixture | Source | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = 0.5,
    beta: float = 1.5,
    unk_score_offset: float = -10.0,
    lm_score_boundary: bool = True,
) -> "BeamSearchDecoderCTC":
    """As in pyctcdecode. The model is an ARPA file, or any model of this package or its file."""
    model = load(kenlm_model_path) if isinstance(kenlm_model_path, str | os.PathLike) else kenlm_model_path
    return BeamSearchDecoderCTC(labels, model, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)


class BeamSearchDecoderCTC:
    """What `build_ctcdecoder` returns. A batch runs on all cores, so its `pool` is not used and may be None."""

    def __init__(
        self,
        labels: list[str],
        model: LanguageModel | Mixture | None,
        unigrams: Collection[str] | None,
        alpha: float,
        beta: float,
        unk_score_offset: float,
        lm_score_boundary: bool,
    ) -> None:
        self._tokens = AcousticTokens(labels, None, None)
        self._model, self._unigrams = model, checked_phrases(unigrams, "`unigrams`")
        self._alpha, self._beta, self._offset, self._boundary = alpha, beta, unk_score_offset, lm_score_boundary
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build()

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        self._alpha, self._beta = self._alpha if alpha is None else alpha, self._beta if beta is None else beta
        offset = self._offset if unk_score_offset is None else unk_score_offset
        boundary = self._boundary if lm_score_boundary is None else lm_score_boundary
        if (offset, boundary) != (self._offset, self._boundary):
            self._offset, self._boundary = offset, boundary
            self._build()

    def cleanup(self) -> None:
        """Does nothing, since a decoder is freed like any other object."""

    def decode(
        self,
        logits: Any,
        beam_width: int = _BEAM_WIDTH,
        beam_prune_logp: float = _BEAM_PRUNE_LOGP,
        token_min_logp: float = _TOKEN_MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: LmState = None,
    ) -> str:
        call = self._call(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        return self._searcher.best(logits, *call, 1, self._history(lm_start_state))[0].text

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = _BEAM_WIDTH,
        beam_prune_logp: float = _BEAM_PRUNE_LOGP,
        token_min_logp: float = _TOKEN_MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: LmState = None,
    ) -> list[tuple[str, LmState, WordFrames, float, float]]:
        """For each text: the text, a state to go on from, each word's frames, the acoustic score and the total."""
        call = self._call(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, prune_history)
        beams = map(_beam, self._searcher.best(logits, *call, beam_width, self._history(lm_start_state)))
        before = checked_phrases(lm_start_state)
        return [(beam[0], None if self._model is None else (*before, *beam[0].split()), *beam[1:]) for beam in beams]

    def decode_batch(
        self,
        pool: object,
        logits_list: Iterable[Any],
        beam_width: int = _BEAM_WIDTH,
        beam_prune_logp: float = _BEAM_PRUNE_LOGP,
        token_min_logp: float = _TOKEN_MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
    ) -> list[str]:
        call = self._call(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        return [best.text for (best,) in self._searcher.best_of_each(named_batch(logits_list, None), *call, 1).values()]

    def decode_beams_batch(
        self,
        pool: object,
        logits_list: Iterable[Any],
        beam_width: int = _BEAM_WIDTH,
        beam_prune_logp: float = _BEAM_PRUNE_LOGP,
        token_min_logp: float = _TOKEN_MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
    ) -> list[list[tuple[str, WordFrames, float, float]]]:
        """As `decode_beams`, without the states."""
        call = self._call(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, prune_history)
        lists = self._searcher.best_of_each(named_batch(logits_list, None), *call, beam_width)
        return [list(map(_beam, transcripts)) for transcripts in lists.values()]

    def _build(self) -> None:
        language = Language.of(self._model)
        check_type("`lm_score_boundary`", self._boundary, int, "True or False")
        if not self._boundary:
            language = language.with_no_start()
        alphabet = Alphabet(self._tokens, language.vocabulary, scores_end=self._boundary)
        lexicon = model_lexicon(alphabet, language, self._unigrams or None)
        offset = math.log(10) * finite_number("`unk_score_offset`", self._offset)
        unknown = offset_words(lexicon.arrays.unknown, offset, language.unigrams[-1])
        lexicon = replace(lexicon, arrays=lexicon.arrays._replace(unknown=unknown))
        self._searcher = Searcher(RuleMaker(alphabet, language, lexicon, grades_hotwords=False))

    def _call(
        self,
        width: int,
        prune: float,
        token_floor: float,
        hotwords: Iterable[str] | None,
        hotword_weight: float,
        prune_history: bool = True,
    ) -> tuple[CallRules, SearchSettings]:
        """As in pyctcdecode, each word of a phrase is a hotword by itself, and beta needs a model."""
        words = [word for phrase in checked_phrases(hotwords) for word in phrase.split()]
        check_type("`prune_history`", prune_history, int, "True or False")
        settings = SearchSettings(
            weight=finite_number("`alpha`", self._alpha),
            bonus=finite_number("`beta`", self._beta) * (self._model is not None),
            hotword_bonus=finite_number("`hotword_weight`", hotword_weight),
            beam=whole_number("`beam_width`", width, 1, WIDEST_BEAM),
            margin=-_threshold("`beam_prune_logp`", prune),
            token_floor=_threshold("`token_min_logp`", token_floor),
            frame_seconds=1.0,
            recombines=bool(prune_history),
        )
        return self._searcher.rules(words, None), settings

    def _history(self, state: LmState) -> list[int]:
        return self._searcher.maker.alphabet.symbols_of(checked_phrases(state, "`lm_start_state`"))


def _beam(transcript: Transcript) -> tuple[str, WordFrames, float, float]:
    frames = [(word.text, (round(word.start), round(word.end))) for word in transcript.words]
    return transcript.text, frames, transcript.acoustic, transcript.score


def _threshold(name: str, value: float) -> float:
    return finite_number(name, max(value, -_FAR) if isinstance(value, Real) else value)
