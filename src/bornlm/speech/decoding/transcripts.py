"""A decoder's results, and reading them off an alignment."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import exp
from typing import NamedTuple

from bornlm.speech.decoding.writing import NO_ENTRY


class Word(NamedTuple):
    """Times are in seconds, from the word's first token to the end of its last."""

    text: str
    start: float
    end: float
    confidence: float  # the geometric mean of the acoustic model's probabilities for its tokens


@dataclass(frozen=True)
class Transcript:
    """score = acoustic + weight * trust * logprob + bonus * length + the hotwords' bonuses, in natural logarithms."""

    text: str
    words: tuple[Word, ...]
    score: float
    acoustic: float  # the log-probability of the text's alignments
    logprob: float  # the language model's, with the end


class WordReader:
    """Turns an alignment into words, a part at a time. A copy can read on without changing the original."""

    def __init__(self, texts: list[str], name_of: Callable[[int], str | None], frame_seconds: float) -> None:
        """`texts` are those of the spellings, and `name_of` gives an entry's word, if that replaces its letters."""
        self._texts, self._name_of, self._seconds = texts, name_of, frame_seconds
        self._last_spelling = self._last_frame = -2
        self._letters, self._start, self._end = "", 0, 0
        self._tokens, self._total, self._peak = 0, 0.0, 0.0  # `_peak` is the last token's best log-probability

    def read(self, alignment: Iterable[tuple[int, int, int, float]]) -> list[Word]:
        """The words that these frames finish. Each is a spelling, a frame's number, an entry and a log-probability."""
        words = []
        for spelling, frame, entry, logprob in alignment:
            text = self._texts[spelling]
            if spelling == self._last_spelling and frame == self._last_frame + 1:
                if text[-1] != " ":
                    self._end, self._peak = frame + 1, max(self._peak, logprob)
            else:
                for place, part in enumerate(text.split(" ")):
                    if place and self._letters:
                        words.append(self.unfinished(entry)[0])
                        self._letters, entry = "", NO_ENTRY
                    if part:
                        self._add(part, frame, logprob)
            self._last_spelling, self._last_frame = spelling, frame
        return words

    def unfinished(self, entry: int = NO_ENTRY) -> list[Word]:
        """The word that is being read, if there is one."""
        if not self._letters:
            return []
        text = (entry != NO_ENTRY and self._name_of(entry)) or self._letters
        start, end = round(self._start * self._seconds, 6), round(self._end * self._seconds, 6)
        return [Word(text, start, end, exp((self._total + self._peak) / self._tokens))]

    def _add(self, letters: str, frame: int, logprob: float) -> None:
        if not self._letters:
            self._start, self._tokens, self._total, self._peak = frame, 0, 0.0, 0.0
        self._letters, self._end = self._letters + letters, frame + 1
        self._tokens, self._total, self._peak = self._tokens + 1, self._total + self._peak, logprob
