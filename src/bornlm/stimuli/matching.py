"""Pseudowords that match reference words in length, shape and log-probability."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import Acceptor
from bornlm.acceptors.regex import Classes, Pattern
from bornlm.errors import BornlmError, BornlmWarning, check_type, finite_number, whole_number, yes_or_no
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.model.exclusion import excluded_lines, respell_each, word_list
from bornlm.model.sketch import LONGEST_WORD
from bornlm.stimuli.beam import NARROWING, Candidates, WordBeam
from bornlm.stimuli.neighbours import neighbourhoods
from bornlm.stimuli.shapes import Shapes, Template, make_template
from bornlm.text import Corpus, make_corpus, report_unseen, spelling_mismatch
from bornlm.text.from_lists import list_of_sequences
from bornlm.text.vocabulary import SEPARATORS

MOST_MATCHES = 1000
FIRST_WIDTH = 96  # of the beam, for each match that is wanted


class Pseudoword(NamedTuple):
    """A match, or with no `sequence` and a `note`, the reason why a reference lacks one. What is not known is None."""

    row: int  # the reference's place in the list, from 0
    reference: str
    sequence: str | None = None
    logprob: float | None = None
    reference_logprob: float | None = None
    gap: float | None = None  # the distance between those two
    shared: int | None = None  # positions that have the reference's symbol
    neighbours: int | None = None
    old20: float | None = None
    reference_neighbours: int | None = None
    reference_old20: float | None = None
    note: str = ""


def match(
    model: LanguageModel,
    words: Iterable[str | Sequence[str]],
    k: int = 3,
    *,
    exclude: Sequences = (),
    classes: Classes | None = None,
    pattern: str | Pattern | None = None,
    min_shared: int = 0,
    max_shared: int | None = None,
    max_gap: float | None = None,
    tolerance: float = 0.05,
    reuse: bool = False,
    seed: int = 0,
) -> list[Pseudoword]:
    """For each word, `k` new ones of its length and shape that are near it in log-probability, the nearest first.

    Args:
        exclude: The real words, among which neighbours are counted. No match is one of them, nor one of `words`, nor a
            word that the model was trained on.
        classes: What makes a shape: "ipa", "arpabet", "latin" or "any", a file's path, or a dict from names to
            symbols. By default, the vowels and consonants of the model's alphabet.
        pattern: What every match must also fit.
        min_shared: The fewest positions at which a match has its reference's symbol.
        max_shared: The most.
        max_gap: The largest gap to accept, in nats.
        tolerance: The search for a word stops when all its gaps are this small.
        reuse: Whether one pseudoword may serve several references.
    """
    check_type("`model`", model, LanguageModel, "a language model")
    vocabulary, typed = model.vocabulary, list_of_sequences(words)
    references, lexicon = respell_each(typed, vocabulary), word_list(exclude, vocabulary)
    if spelling_mismatch(references.unseen, vocabulary):
        report_unseen(references.unseen, vocabulary, "`words`")
    least = whole_number("min_shared", min_shared, 0)
    most = max(least, LONGEST_WORD) if max_shared is None else whole_number("max_shared", max_shared, least)
    shapes = Shapes(vocabulary, classes)
    matcher = _Matcher(
        model,
        shapes,
        None if pattern is None else model.compile(pattern, shapes.classes).acceptor,
        range(least, min(most, LONGEST_WORD) + 1),
        whole_number("k", k, 1, MOST_MATCHES),
        np.inf if max_gap is None else _nats("max_gap", max_gap),
        _nats("tolerance", tolerance),
        yes_or_no("reuse", reuse),
        whole_number("seed", seed, 0),
        set().union(*(excluded_lines(real, model.next_probabilities()) for real in (references, lexicon))),
    )
    if not len(lexicon) and not (model.sketch and len(model.sketch.word_filter)):
        message = "this model keeps no record of its training words, so a match may be one; list them in `exclude`"
        warnings.warn(message, BornlmWarning, stacklevel=2)
    lines = [word if isinstance(word, str) else SEPARATORS[vocabulary.unit].join(word) for word in typed]
    rows = list(matcher.rows(references, lines))
    return _with_neighbourhoods(rows, references, lexicon) if len(lexicon) and rows else rows


def _nats(name: str, value: float) -> float:
    if finite_number(f"`{name}`", value) < 0:
        raise BornlmError(f"`{name}` is a distance in nats, so it cannot be {value}")
    return float(value)


class _Nearby(NamedTuple):
    gap: float
    line: str
    logprob: float
    shared: int


@dataclass
class _Matcher:
    model: LanguageModel
    shapes: Shapes
    acceptor: Acceptor | None
    shared: range
    k: int
    max_gap: float
    tolerance: float
    reuse: bool
    seed: int
    taken: set[str]  # the real words, and unless `reuse`, the matches so far
    beam: WordBeam = field(init=False)

    def __post_init__(self) -> None:
        self.beam = WordBeam(self.model.instrument)

    def rows(self, references: Corpus, lines: list[str]) -> Iterator[Pseudoword]:
        token_logprobs, offsets = self.model.token_logprobs(references), references.offsets
        for row, line in enumerate(lines):
            span = slice(offsets[row], offsets[row + 1])
            profile = np.cumsum(token_logprobs[span])
            found, note = self._match(references.symbols[span][:-1], profile, np.random.default_rng([self.seed, row]))
            for gap, sequence, logprob, shared in found:
                yield Pseudoword(row, line, sequence, logprob, float(profile[-1]), gap, shared)
            if note:
                yield Pseudoword(row, line, reference_logprob=float(profile[-1]), note=note)
            if not self.reuse:
                self.taken.update(nearby.line for nearby in found)

    def _match(self, reference: Array, profile: Array, random: np.random.Generator) -> tuple[list[_Nearby], str]:
        """The matches, and why there are too few if there are. `profile` is the log-probability after each token."""
        if not 0 < len(reference) <= LONGEST_WORD:
            return [], f"the reference has more than {LONGEST_WORD} symbols" if len(
                reference
            ) else "the reference is empty"
        if len(unknown := np.flatnonzero(reference == self.model.vocabulary.unknown)):
            return [], f"the model does not know symbol {unknown[0] + 1} of the reference"
        if profile[-1] == -np.inf:
            return [], "the model gives the reference no probability"
        choices = self.shapes.choices(reference)
        template = make_template(reference, choices, self.acceptor, self.shared)
        if template is None:
            if make_template(reference, choices, self.acceptor, range(LONGEST_WORD + 1)) is None:
                return [], "no word of this shape fits the pattern"
            fitting = "" if self.acceptor is None else " that fits the pattern"
            return [], f"no word of this shape{fitting} shares that many symbols with the reference"
        found, complete = self._search(reference, template, profile, random)
        return found, "" if len(found) == self.k else self._shortfall(len(found), complete)

    def _search(
        self, reference: Array, template: Template, profile: Array, random: np.random.Generator
    ) -> tuple[list[_Nearby], bool]:
        """Ever wider beams, until the matches are near enough or nothing nearer is left."""
        beam, target, shift = self.beam, profile[-1], 0.0
        found: list[_Nearby] = []
        has_room_for_all = template.size() <= beam.widest // NARROWING
        width = beam.widest if has_room_for_all else min(beam.widest, FIRST_WIDTH * self.k)
        reach = self.max_gap
        while True:
            candidates = beam.search(template, profile[:-1] + shift, width, target - reach - 1e-4, random)
            found = self._nearest(found, candidates, reference, target)
            reach = found[-1].gap if len(found) == self.k else reach
            if candidates.complete or width == beam.widest or (len(found) == self.k and reach <= self.tolerance):
                return found, candidates.complete
            # The next beam allows for how far this one fell short or overshot.
            middle = np.median(candidates.logprobs) if len(candidates.logprobs) else target - reach
            shift, width = shift + np.clip(target - middle, -10, 10), min(beam.widest, 4 * width)

    def _nearest(self, found: list[_Nearby], candidates: Candidates, reference: Array, target: float) -> list[_Nearby]:
        """The `k` nearest among those found before and the candidates that are new words."""
        vocabulary, nearest, added = self.model.vocabulary, {nearby.line: nearby for nearby in found}, 0
        gaps, join = np.abs(candidates.logprobs - target), SEPARATORS[vocabulary.unit].join
        order = np.flatnonzero(gaps <= (found[-1].gap if len(found) == self.k else self.max_gap))
        order = order[gaps[order] < np.inf]
        if self.model.sketch is not None:
            order = order[~self.model.sketch.may_hold(candidates.words[order])]
        for index in order[np.argsort(gaps[order], kind="stable")].tolist():
            word = candidates.words[index]
            line = join([vocabulary.names[symbol] for symbol in word.tolist()])
            if line not in self.taken and line not in nearest and self._reads_back(line, word):
                shared = int(np.count_nonzero(word == reference))
                nearest[line] = _Nearby(float(gaps[index]), line, float(candidates.logprobs[index]), shared)
                if (added := added + 1) == self.k:
                    break
        return sorted(nearest.values())[: self.k]

    def _reads_back(self, line: str, word: Array) -> bool:
        """Symbols with no spaces between them may run together, as a letter and an accent do."""
        if self.model.vocabulary.unit == "token":
            return True
        with suppress(BornlmError):
            return make_corpus([line], vocabulary=self.model.vocabulary).symbols[:-1].tolist() == word.tolist()
        return False

    def _shortfall(self, count: int, complete: bool) -> str:
        start = f"only {count} of {self.k} matches: " if count else "no match: "
        limited = self.acceptor is not None or self.shared != range(LONGEST_WORD + 1)
        faults = ["real", *["already used"] * (not self.reuse)]
        faults += [f"over {self.max_gap:g} nats away"] * (self.max_gap < np.inf)
        words = f"every {'other ' * bool(count)}{'allowed ' * limited}word of this shape"
        return f"{start}{words}{'' if complete else ' that the search found'} is {' or '.join(faults)}"


def _with_neighbourhoods(rows: list[Pseudoword], references: Corpus, lexicon: Corpus) -> list[Pseudoword]:
    sequences = encode([row.sequence or "" for row in rows], lexicon.vocabulary, keep_empty=True)
    own, theirs = (neighbourhoods(words, lexicon) for words in (sequences, references))
    return [
        row._replace(
            neighbours=None if row.sequence is None else int(own.neighbours[index]),
            old20=None if row.sequence is None else float(own.old20[index]),
            reference_neighbours=int(theirs.neighbours[row.row]),
            reference_old20=float(theirs.old20[row.row]),
        )
        for index, row in enumerate(rows)
    ]
