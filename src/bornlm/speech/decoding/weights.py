"""Choosing a decoder's weight and bonus, and counting its errors, with the code that does so for n-best lists."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bornlm.errors import BornlmError, check_type
from bornlm.speech.decoding.decoder import Decoder
from bornlm.speech.decoding.files import EmissionsFile
from bornlm.speech.decoding.hotwords import checked_phrases
from bornlm.speech.decoding.transcripts import Transcript
from bornlm.speech.error_rates import WORDS, ErrorMeasure, ErrorReport, compare_choices
from bornlm.speech.nbest import NBest
from bornlm.speech.rescoring import ScoredLists
from bornlm.speech.tuning import tune

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Pattern

_LIST_LENGTH = 30
_MOST_ROUNDS = 5


def tune_decoder(
    decoder: Decoder,
    utterances: Mapping[str, Any],
    references: Mapping[str, str],
    *,
    weight: float | None = None,
    bonus: float | None = None,
    hotwords: Iterable[str] | None = None,
    pattern: "str | Pattern | None" = None,
    measure: ErrorMeasure = WORDS,
) -> Decoder:
    """The decoder with the weight and the bonus that make the fewest errors on these utterances. One given stays.

    Each round decodes n-best lists, pools them with the earlier ones, and tunes on the pool, until that gains nothing.
    """
    hotwords, references = checked_phrases(hotwords), _checked_references(decoder, utterances, references, measure)
    decoder = decoder.with_weights(
        decoder.weight if weight is None else weight, decoder.bonus if bonus is None else bonus
    )
    pool: dict[tuple[str, str], tuple[float, float, int]] = {}
    for _ in range(_MOST_ROUNDS):
        for key, transcripts in decoder.nbest_lists(
            utterances, _LIST_LENGTH, hotwords=hotwords, pattern=pattern
        ).items():
            for each in transcripts:
                logprob, length = decoder.trust * each.logprob, decoder.length_of(each.text)
                cost = decoder.weight * logprob + decoder.bonus * length - each.score
                pool[key, each.text] = min(pool.get((key, each.text), (np.inf, 0, 0)), (cost, logprob, length))
        # With ids that are together and in order, the lists keep the order of these rows.
        rows = sorted(pool)
        (ids, texts), (costs, logprobs, lengths) = zip(*rows, strict=True), np.array([pool[row] for row in rows]).T
        lists = NBest.of(ids, costs, list(map(decoder.comparable, texts)), _name_of(utterances))
        scored = ScoredLists(lists, logprobs.copy(), lengths.astype(np.int64))
        tuned = tune(scored, references, weight=weight, penalty=None if bonus is None else -bonus, measure=measure)
        errors = measure.errors(lists, references)
        if errors[scored.choose(*tuned)].sum() >= errors[scored.choose(decoder.weight, -decoder.bonus)].sum():
            break
        decoder = decoder.with_weights(tuned[0], 0.0 - tuned[1])
    return decoder


def decoding_report(
    decoder: Decoder,
    utterances: Mapping[str, Any],
    decoded: Mapping[str, list[Transcript]],
    references: Mapping[str, str],
    measure: ErrorMeasure = WORDS,
) -> ErrorReport:
    """Before is the greedy text, and after is the first that was decoded. The oracle chooses among all of them."""
    references, ids, texts = _checked_references(decoder, utterances, references, measure), [], []
    for key in utterances:
        transcripts = decoded.get(key) if isinstance(decoded, Mapping) else None
        if not (isinstance(transcripts, list) and set(map(type, transcripts)) == {Transcript}):
            raise BornlmError("`decoded` must be what the decoder's nbest_lists returned for these utterances")
        ids += [key] * (1 + len(transcripts))
        texts += [decoder.greedy(utterances[key]), *(each.text for each in transcripts)]
    lists = NBest.of(ids, np.zeros(len(ids)), list(map(decoder.comparable, texts)), _name_of(utterances))
    greedy = lists.offsets[:-1]
    return compare_choices(lists, references, greedy, greedy + 1, measure)


def _checked_references(
    decoder: Decoder, utterances: Mapping[str, Any], references: Mapping[str, str], measure: ErrorMeasure
) -> dict[str, str]:
    """In the case in which errors are counted. One that is missing is reported now, before any decoding."""
    check_type("`decoder`", decoder, Decoder, "a Decoder")
    check_type("`utterances`", utterances, Mapping, "a dict from each id to its emissions")
    check_type("`measure`", measure, ErrorMeasure, "an ErrorMeasure")
    ids = list(utterances)
    measure.references(NBest.of(ids, np.zeros(len(ids)), [""] * len(ids), _name_of(utterances)), references)
    return {key: decoder.comparable(references[key]) for key in ids}


def _name_of(utterances: Mapping[str, Any]) -> str:
    return utterances.name if isinstance(utterances, EmissionsFile) else "`utterances`"
