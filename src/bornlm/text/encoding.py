"""From normalised lines to a Corpus, a block at a time, with no Python loop over symbols."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count, repeat

import numpy as np
from numpy.typing import NDArray

from bornlm.phonetics.accents import split_unknown_letters
from bornlm.phonetics.segments import split_as_known
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.markers import check_no_markers, drop_markers
from bornlm.text.vocabulary import END, UNKNOWN, UNSEEN, Unit, Vocabulary

_SLICE = 1 << 18


class CorpusBuilder:
    """Collects blocks of lines. Without a vocabulary it stores provisional codes until the end."""

    def __init__(self, unit: Unit, vocabulary: Vocabulary | None, locate: Callable[[int], str]) -> None:
        self._unit = unit
        self._locate = locate  # names a line, given its number, in a message
        self._vocabulary = vocabulary
        self._token_codes = defaultdict(count(2).__next__, {b"</s>": END, UNKNOWN.encode(): 1})
        self._symbols = array("i")
        self._offsets = array("q", [0])
        self._weights = array("d")
        self._groups = array("q")
        self._group_ids: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._unseen = Unseen()

    def add(
        self, lines: list[str], numbers: Sequence[int], weights: Iterable[float] | None, keys: Iterable[Hashable] | None
    ) -> None:
        if not lines:
            return
        text = "\n".join(lines) + "\n"
        if "s>" in text:
            lines = [drop_markers(line, self._unit) for line in lines]
            text = "\n".join(lines) + "\n"
            for number, line in zip(numbers, lines, strict=True) if "s>" in text else ():
                check_no_markers(line, self._locate(number), self._unit)
        codes, ends = self._encode_chars(text) if self._unit == "char" else self._encode_tokens(text)
        self._offsets.frombytes((ends.nonzero()[0].astype(np.int64) + (len(self._symbols) + 1)).tobytes())
        self._symbols.frombytes(codes.tobytes())
        self._weights.extend(array("d", [1.0]) * len(lines) if weights is None else weights)
        if keys is not None:
            self._groups.extend(map(self._group_ids.__getitem__, keys))

    def finish(self) -> Corpus:
        symbols = np.frombuffer(self._symbols, np.int32)
        return Corpus(
            self._vocabulary or self._renumber(symbols),
            symbols,
            np.frombuffer(self._offsets, np.int64),
            np.frombuffer(self._weights, np.float64),
            np.frombuffer(self._groups, np.int64) if self._groups else None,
            Unseen(self._unseen.count, self._unseen.examples, among=len(symbols) - len(self._weights)),
        )

    def _encode_tokens(self, text: str) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        if self._unit == "token":
            tokens = text.encode().replace(b"\n", b" </s> ").split()
        else:
            segments = split_as_known(text, {"\n", *self._vocabulary.names} if self._vocabulary else None)
            tokens = "\0".join(segments).encode().replace(b"\n", b"</s>").split(b"\0")
        if self._vocabulary is None:
            codes = np.fromiter(map(self._token_codes.__getitem__, tokens), np.int32, len(tokens))
        else:
            ids = map(self._vocabulary.token_ids.get, tokens, repeat(UNSEEN))
            codes = np.fromiter(ids, np.int32, len(tokens))
            self._replace_unseen(codes, self._vocabulary, lambda at: tokens[at].decode())
        return codes, codes == END

    def _encode_chars(self, text: str) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        text = text.replace(UNKNOWN, "\0")
        if self._vocabulary is not None and not text.isascii() and self._vocabulary.has_marks:
            text = split_unknown_letters(text, self._vocabulary.symbols)
        codes = points = np.frombuffer(text.encode("utf-32-le"), "<i4")
        if self._vocabulary is not None:
            codes = self._vocabulary.char_ids.take(points, mode="clip")
            self._replace_unseen(codes, self._vocabulary, text.__getitem__)
        return codes, points == ord("\n")

    def _replace_unseen(self, ids: NDArray[np.int32], vocabulary: Vocabulary, spell: Callable[[int], str]) -> None:
        places = (ids == UNSEEN).nonzero()[0]
        if len(places):
            ids[places] = vocabulary.unknown
            self._unseen += Unseen(len(places), tuple(map(spell, places[:1000].tolist())))

    def _renumber(self, codes: NDArray[np.int32]) -> Vocabulary:
        """Builds the vocabulary, and turns the codes into its ids in place."""
        slices = [codes[start : start + _SLICE] for start in range(0, len(codes), _SLICE)]
        if self._unit != "char":
            tokens = list(self._token_codes)
            symbols = tuple(sorted(token.decode() for token in tokens[2:]))
            vocabulary = Vocabulary(symbols, self._unit, any((part == 1).any() for part in slices))
            ids = np.array([vocabulary.token_ids[token] for token in tokens], np.int32)
        else:
            chars = {chr(point) for part in slices for point in np.bincount(part).nonzero()[0].tolist()}
            vocabulary = Vocabulary(tuple(sorted(chars - {"\n", "\0"})), "char", "\0" in chars)
            ids = vocabulary.char_ids
        for part in slices:
            part[:] = ids.take(part)
        return vocabulary
