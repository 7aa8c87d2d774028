"""Decoding audio as it arrives."""

from collections.abc import Callable
from typing import Any

from bornlm.errors import BornlmError
from bornlm.speech.decoding.search import UtteranceSearch
from bornlm.speech.decoding.transcripts import Transcript, Word


class Stream:
    """What `Decoder.stream` returns. It keeps no frames, and its result is that of `decode` on all of them at once."""

    def __init__(self, search: UtteranceSearch, finish: Callable[[UtteranceSearch], Transcript]) -> None:
        self._search: UtteranceSearch | None = search
        self._finish = finish

    def feed(self, emissions: Any) -> None:
        """The next frames, however few."""
        self._open().feed(emissions)

    @property
    def settled(self) -> list[Word]:
        """The first words, which no later frame can change."""
        search = self._open()
        search.settle()
        return search.settled.copy()

    @property
    def text(self) -> str:
        """The best text so far. Its last word may be unfinished."""
        return " ".join([word.text for word in self.settled + self._open().unsettled()])

    def finish(self) -> Transcript:
        search, self._search = self._open(), None
        return self._finish(search)

    def _open(self) -> UtteranceSearch:
        if self._search is None:
            raise BornlmError("this stream is finished; start another with the decoder's stream()")
        return self._search
