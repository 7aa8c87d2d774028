"""Counting the errors of hypotheses against references."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, repeat

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, check_type, quote
from bornlm.extras import require
from bornlm.speech.nbest import NBest
from bornlm.speech.rescoring import ScoredLists
from bornlm.text import TOKEN, split_lines
from bornlm.text.markers import check_no_markers, drop_markers


@dataclass(frozen=True)
class ErrorMeasure:
    """Edits of words (or phones), or else of characters, after `symbol_map` on both sides. "" there deletes."""

    symbol_map: Mapping[str, str] = field(default_factory=dict)
    characters: bool = False

    def __post_init__(self) -> None:
        check_type("`symbol_map`", self.symbol_map, Mapping, "a mapping from symbols to symbols")
        for target in self.symbol_map.values():
            check_type("each value of `symbol_map`", target, str | None, "a str")
        check_type("`characters`", self.characters, int | np.bool_, "True or False")

    def split(self, text: str) -> list[str]:
        if not isinstance(text, str):
            raise BornlmError(f"`text` must be a str, not {type(text).__name__}")
        if "s>" in text:
            text = drop_markers(text)
            check_no_markers(text, quote(text))
        words = text.split() if text.isprintable() else TOKEN.findall(text)
        if self.symbol_map:
            words = list(filter(None, map(self.symbol_map.get, words, words)))
        return list(" ".join(words)) if self.characters else words

    def references(self, lists: NBest, references: Mapping[str, str]) -> list[list[str]]:
        """The reference of each utterance, split."""
        check_type("`lists`", lists, NBest, "an NBest")
        check_type("`references`", references, Mapping, "a mapping from ids to texts, as read_references gives")
        if missing := [utterance for utterance in lists.utterances if utterance not in references]:
            others = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
            raise BornlmError(f"there is no reference for {missing[0]}{others} of {lists.name}")
        for utterance in lists.utterances:
            check_type(f"the reference for {utterance}", references[utterance], str, "a str")
        texts = (references[utterance].replace("\n", " ") + "\n" for utterance in lists.utterances)
        return list(map(self.split, split_lines("".join(texts))))

    def errors(self, lists: NBest, references: Mapping[str, str]) -> Array:
        """The edit distance of every hypothesis, by jiwer's own engine, without the alignments that slow jiwer."""
        from rapidfuzz.distance.Levenshtein import distance

        errors: list[int] = []
        truths = self.references(lists, references)
        for reference, (start, stop) in zip(truths, pairwise(lists.offsets.tolist()), strict=True):
            errors += map(distance, repeat(reference), map(self.split, lists.texts[start:stop]))
        return np.array(errors)


WORDS = ErrorMeasure()


def check_measurable(scored: ScoredLists, measure: ErrorMeasure) -> None:
    check_type("`scored`", scored, ScoredLists, "the result of score_lists")
    check_type("`measure`", measure, ErrorMeasure, "an ErrorMeasure")


@dataclass(frozen=True)
class ErrorReport:
    """Rates are edits over reference symbols, pooled. The three kinds of edit are those left after rescoring."""

    error_rate_before: float  # of each utterance's least cost
    error_rate_after: float
    error_rate_oracle: float  # of each utterance's fewest errors
    substitutions: int
    deletions: int
    insertions: int
    reference_symbols: int
    utterances: int


def error_report(
    scored: ScoredLists,
    references: Mapping[str, str],
    weight: float,
    penalty: float = 0.0,
    measure: ErrorMeasure = WORDS,
) -> ErrorReport:
    """Before is each utterance's least cost, and after is its best with this weight and penalty."""
    check_measurable(scored, measure)
    return compare_choices(scored.lists, references, scored.choose(0.0), scored.choose(weight, penalty), measure)


def compare_choices(
    lists: NBest, references: Mapping[str, str], before: Array, after: Array, measure: ErrorMeasure
) -> ErrorReport:
    """Of two rows for each utterance. As in jiwer, if every reference is empty, a rate is the number of insertions."""
    jiwer = require("jiwer", "speech")
    truths, errors = measure.references(lists, references), measure.errors(lists, references)
    edits = jiwer.process_words(truths, [measure.split(lists.texts[row]) for row in after.tolist()], list, list)
    symbols, oracle = sum(map(len, truths)), np.minimum.reduceat(errors, lists.offsets[:-1]).sum()
    rates = float(errors[before].sum() / max(symbols, 1)), float(edits.wer), float(oracle / max(symbols, 1))
    return ErrorReport(*rates, edits.substitutions, edits.deletions, edits.insertions, symbols, len(truths))
