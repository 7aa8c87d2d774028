"""Matching an acoustic model's tokens to a language model's symbols.

Each token has one or more *spellings*, and a spelling is a few *steps*. A step is a letter, which lexicons and
hotwords follow, and perhaps a symbol for the model to score.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, quote
from bornlm.speech.decoding.tokens import AcousticTokens, is_marker, piece_texts, separator_among
from bornlm.text import END, Vocabulary
from bornlm.text.vocabulary import split_symbols

# The first four letters are not written. They are a break between words; one that no token marks, and so may not be
# there; the joint between two of the model's word pieces; and the end of the text.
BREAK, GAP, JOINT, LAST = range(4)
JOINT_MARK, _GAP_MARK, _LAST_MARK = "\x02", "\x01", "\x03"
_UNWRITTEN = " " + _GAP_MARK + JOINT_MARK + _LAST_MARK
NO_SYMBOL, NO_LETTER = -1, -1


class Kind(Enum):
    """What the model's symbols are to the tokens."""

    NONE = "there is no model"
    WORDS = "words, which tokens spell"
    LETTERS = "characters, which tokens hold"
    SAME_PIECES = "word pieces, which are the tokens"
    OTHER_PIECES = "word pieces, which tokens spell letter by letter"
    PHONES = "phones or the like, which are the tokens and are written as words"


class Spellings(NamedTuple):
    """Token t has the spellings from firsts[t] to firsts[t + 1]. The last spelling ends the text, and is no token's."""

    firsts: Array
    starts: Array  # spelling s has the steps from starts[s] to starts[s + 1]
    letters: Array
    symbols: Array
    space: int  # a character model's space, which is free when repeated and at either end of the text


class Alphabet:
    def __init__(self, tokens: AcousticTokens, vocabulary: Vocabulary, scores_end: bool = True) -> None:
        self.tokens, self.vocabulary = tokens, vocabulary
        self.ids = {symbol: index for index, symbol in enumerate(vocabulary.symbols, 1) if not is_marker(symbol)}
        self._model_case = _one_case("".join(self.ids))
        self.has_both_cases = self._model_case is None and (joined := "".join(self.ids)) != joined.lower()
        self._guesses_case = self.has_both_cases and _one_case("".join(tokens.texts)) is not None
        self._token_case = str.lower if self._guesses_case else self._model_case or str
        self.token_texts = list(map(self._token_case, tokens.texts))
        self.has_breaks = " " in "".join(tokens.texts)
        separator = separator_among(vocabulary.symbols)
        self._space = NO_SYMBOL if separator is None else vocabulary.symbols.index(separator) + 1
        self.kind = self._find_kind()
        self.has_words = self.has_breaks or self.kind not in (Kind.LETTERS, Kind.NONE)  # else a text is one run
        characters = chain(_UNWRITTEN, *self.token_texts)
        self.letters = {character: index for index, character in enumerate(dict.fromkeys(characters))}
        choices = [self._spell(name, text) for name, text in zip(tokens.names, self.token_texts, strict=True)]
        ending = " " + _LAST_MARK, [NO_SYMBOL, END if scores_end and self.kind != Kind.NONE else NO_SYMBOL]
        steps, symbols = zip(*chain(*choices), ending, strict=True)
        self.characters = "".join(steps)  # of each step
        self.texts = [text.translate({ord(_GAP_MARK): " ", ord(JOINT_MARK): "", ord(_LAST_MARK): ""}) for text in steps]
        self.spellings = Spellings(
            firsts=_offsets(choices),
            starts=_offsets(steps),
            letters=np.array(list(map(self._letter, self.characters)), np.int32),
            symbols=np.array(list(chain(*symbols)), np.int32),
            space=self._space if self.kind == Kind.LETTERS else NO_SYMBOL,
        )
        self._check_known()

    def in_model_case(self, text: str) -> str:
        return self._model_case(text) if self._model_case else text

    def symbol_of(self, name: str) -> int:
        return self.ids.get(name) or self.ids.get(self._token_case(name), self.vocabulary.unknown)

    def symbols_of(self, words: Sequence[str]) -> list[int]:
        """Of a text that another will follow."""
        if self.kind == Kind.LETTERS:
            symbols = self._letter_symbols("".join(word + " " for word in words))
            return [symbol for symbol in symbols if symbol != NO_SYMBOL]
        if words and self.kind in (Kind.SAME_PIECES, Kind.OTHER_PIECES):
            raise BornlmError("a model of word pieces cannot go on from an earlier text; leave out `lm_start_state`")
        return [] if self.kind == Kind.NONE else list(map(self.symbol_of, words))

    def encode(self, texts: Sequence[str]) -> tuple[Array, Array, Array]:
        """The letters of all the texts that tokens can spell, where each starts, and which texts those are."""
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        table = np.zeros(points.max(initial=0) + 1, np.int32)
        table[points] = 1
        used = np.flatnonzero(table)
        table[used] = [self._letter(chr(point)) for point in used.tolist()]
        letters, lengths = table[points], np.diff(_offsets(texts))
        spelled = np.ones(len(texts), bool)
        spelled[np.repeat(np.arange(len(texts)), lengths)[letters == NO_LETTER]] = False
        return letters[np.repeat(spelled, lengths)], np.append(0, np.cumsum(lengths[spelled])), np.flatnonzero(spelled)

    def _letter(self, character: str) -> int:
        cases = (character, character.lower(), character.upper())
        return next((self.letters[each] for each in cases if each in self.letters), NO_LETTER)

    def _find_kind(self) -> Kind:
        if not self.vocabulary.symbols:
            return Kind.NONE
        plain = [symbol for symbol, index in self.ids.items() if index != self._space]
        if self.vocabulary.unit != "token" or (self._space != NO_SYMBOL and all(len(name) == 1 for name in plain)):
            return Kind.LETTERS
        shared = set(plain) & {*self.tokens.names, *map(self._token_case, self.tokens.names)}
        are_tokens = 2 * len(shared) > len(plain)
        texts = piece_texts(plain) or plain
        marked = sum(text.strip() != name for text, name in zip(texts, plain, strict=True))
        if marked > len(plain) / 10:  # fewer are only odd words
            if self.tokens.are_pieces and are_tokens:
                return Kind.SAME_PIECES
            if max(map(len, self.token_texts)) == 1 and not any(text.endswith(" ") for text in texts):
                return Kind.OTHER_PIECES
            raise BornlmError(
                "the model's word pieces are not those of `tokens`; "
                "train it on text that the acoustic model's tokenizer has split, or on whole words"
            )
        if are_tokens and not self.tokens.are_pieces and (not self.has_breaks or max(map(len, shared)) > 1):
            return Kind.PHONES
        return Kind.WORDS

    def _spell(self, name: str, text: str) -> list[tuple[str, list[int]]]:
        """Each spelling's characters and symbols."""
        if not text:
            return []
        if self.kind == Kind.LETTERS:
            cases = dict.fromkeys([text, text.title(), text.upper()] if self._guesses_case else [text])
            spellings = [(case, self._letter_symbols(case)) for case in cases]
            return [each for each in spellings if self.vocabulary.unknown not in each[1]] or spellings[:1]
        if self.kind in (Kind.SAME_PIECES, Kind.PHONES):
            symbol = self.symbol_of(name)
            if self.kind == Kind.PHONES and text == " ":
                return [(text, [NO_SYMBOL if symbol == self.vocabulary.unknown else symbol])]
            text += " " * (self.kind == Kind.PHONES)
            return [(text, [symbol] + [NO_SYMBOL] * (len(text) - 1))]
        texts = [text]
        if self.kind == Kind.OTHER_PIECES and text != " ":
            texts.append(JOINT_MARK + text)
        if self.kind != Kind.NONE and not self.has_breaks:
            texts.append(_GAP_MARK + text)
        return [(each, [NO_SYMBOL] * len(each)) for each in texts]

    def _letter_symbols(self, text: str) -> list[int]:
        """For each character, the symbol that starts there."""
        symbols = []
        for name in split_symbols(text, "segment" if self.vocabulary.unit == "segment" else "char"):
            symbol = self._space if name == " " else self.ids.get(name, self.vocabulary.unknown)
            symbols += [symbol] + [NO_SYMBOL] * (len(name) - 1)
        return symbols

    def _check_known(self) -> None:
        scored = self.spellings.symbols[self.spellings.symbols > END]
        if self.kind == Kind.LETTERS and not np.isin(scored, [self._space, self.vocabulary.unknown], invert=True).any():
            raise BornlmError(mismatch(self.ids, self.tokens))


def mismatch(symbols: Iterable[str], tokens: AcousticTokens) -> str:
    examples = ", ".join(map(quote, list(symbols)[:3]))
    letters = ", ".join(map(quote, [text.strip() for text in tokens.texts if text.strip()][:3]))
    return (
        f"`tokens`, such as {letters}, cannot spell the model's symbols, such as {examples}; "
        "train the model on text that is written as the acoustic model writes it"
    )


def _one_case(text: str) -> Callable[[str], str] | None:
    """What puts other text in the letter case of this one, if it has just one."""
    return str.lower if text.islower() else str.upper if text.isupper() else None


def _offsets(lists: Sequence[Sequence[object]]) -> Array:
    return np.cumsum([0, *map(len, lists)], dtype=np.int32)
