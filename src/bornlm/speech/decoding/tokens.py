"""What each of an acoustic model's tokens writes."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from unicodedata import normalize

from bornlm.errors import BornlmError, as_list, check_type, quote, whole_number

WORD_START = "▁"  # as SentencePiece marks it
# What acoustic models put between words. The first of these that a list holds is its separator.
SEPARATORS = (" ", "|", "<space>", "[space]", WORD_START, "<sp>", "sil", "<sil>", "_")

_BLANK = re.compile(r"|[<\[](pad|blank|blk|b|eps|epsilon|ctc_blank)[>\]]", re.IGNORECASE)
_BLANK_AT_AN_END = ("-", "_", "<s>")
_KALDI_MARKER = re.compile(r"#\d+")


def is_marker(token: str) -> bool:
    """Blanks and the like, such as "<pad>" and "[UNK]". A model is not expected to know them."""
    return (len(token) > 2 and token[0] + token[-1] in ("<>", "[]")) or bool(_KALDI_MARKER.fullmatch(token))


def separator_among(names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    return next((by_lower_case[name] for name in SEPARATORS if name in by_lower_case), None)


def piece_texts(pieces: Iterable[str]) -> list[str] | None:
    """What word pieces write, with a space for each break between words; or None if these are not word pieces."""
    pieces = list(pieces)
    if any(len(piece) > 1 and piece[0] == WORD_START for piece in pieces):
        return [piece.replace(WORD_START, " ") for piece in pieces]
    if any(re.match("##[^#]", piece) for piece in pieces):
        return [piece[2:] if len(piece) > 2 and piece.startswith("##") else " " + piece for piece in pieces]
    if any(re.search("[^@]@@$", piece) for piece in pieces):
        return [piece[:-2] if len(piece) > 2 and piece.endswith("@@") else piece + " " for piece in pieces]
    return None


def tokens_in_order(indices: Mapping[str, int], where: str) -> list[str]:
    """From each token's index, as in Hugging Face's vocab.json."""
    tokens: dict[int, str] = {}
    for token, index in indices.items():
        if not isinstance(index, Integral) or isinstance(index, bool):
            raise BornlmError(f"{where}: the index of {quote(str(token))} is {index!r:.30}, not a whole number")
        if tokens.setdefault(int(index), token) != token:
            raise BornlmError(f"{where}: {quote(tokens[int(index)])} and {quote(token)} both have the index {index}")
    if missing := [index for index in range(len(tokens)) if index not in tokens]:
        raise BornlmError(f"{where}: no token has the index {missing[0]}; the indices must count up from 0")
    return [tokens[index] for index in range(len(tokens))]


class AcousticTokens:
    """`texts[i]` is what token i writes, with a space for a break between words.

    A marker such as <s> or <unk> writes nothing, so it counts as the blank, whichever of them the true blank is.
    """

    def __init__(self, tokens: Iterable[str] | Mapping[str, int], blank: str | int | None, separator: str | None):
        names = (
            tokens_in_order(tokens, "`tokens`")
            if isinstance(tokens, Mapping)
            else as_list("`tokens`", tokens, "a list of str")
        )
        if isinstance(tokens, set | frozenset | str) or not names:
            raise BornlmError("`tokens` must be a list of the acoustic model's tokens, in the order of their indices")
        for name in names:
            check_type("each of `tokens`", name, str, "a str")
        self.names = [normalize("NFC", name) for name in names]
        self._given_blank = self._index_of_blank(blank)
        self._has_blank = self._given_blank is not None or any(map(_BLANK.fullmatch, self.names))
        self.separator = self._find_separator(separator)
        spoken = {i: name for i, name in enumerate(self.names) if name and not is_marker(name)}
        spoken.pop(-1 if self._given_blank is None else self._given_blank, None)
        pieces = piece_texts(spoken.values())
        self.are_pieces = pieces is not None
        texts = dict(zip(spoken, pieces or spoken.values(), strict=True))
        self.texts = [" " if name == self.separator else texts.get(i, "") for i, name in enumerate(self.names)]
        if not "".join(self.texts).strip():
            raise BornlmError("`tokens` holds no letters or words, only markers such as <pad>")

    def blank_columns(self, columns: int) -> list[int]:
        """For emissions with so many columns. One more than the tokens is a blank that they do not list."""
        silent = [i for i, text in enumerate(self.texts[:columns]) if not text]
        if columns == len(self.names) + 1 and not self._has_blank:
            return [*silent, columns - 1]
        if columns > len(self.names) or any(self.texts[columns:]):
            raise BornlmError(
                f"the emissions have {columns:,} columns, and `tokens` has {len(self.names):,} tokens; "
                "give the acoustic model's own list, and arrays of the shape (frames, tokens)"
            )
        ends = [] if self._has_blank else [i for i in (0, columns - 1) if self.names[i] in _BLANK_AT_AN_END][:1]
        if not (self._has_blank and silent) and not ends:
            raise BornlmError("none of `tokens` has a usual name for the blank, such as <pad>; name it with `blank`")
        return sorted({*silent, *ends})

    def _index_of_blank(self, blank: str | int | None) -> int | None:
        """`blank` is a token or its index; or "first" or "last", for a column that the list leaves out."""
        if blank is None:
            return None
        if isinstance(blank, str):
            if blank in self.names:
                return self.names.index(blank)
            if blank not in ("first", "last"):
                raise BornlmError(f"`blank` is {quote(blank)}, which is not one of the tokens, nor first or last")
            index = 0 if blank == "first" else len(self.names)
            self.names.insert(index, "")
            return index
        return whole_number("`blank`", blank, -len(self.names), len(self.names) - 1) % len(self.names)

    def _find_separator(self, separator: str | None) -> str | None:
        check_type("`separator`", separator, str | None, "a str")
        if separator is not None:
            if not separator or separator not in self.names:
                raise BornlmError(f"`separator` is {quote(separator)}, which is not one of the tokens")
            return separator
        if piece_texts(self.names):
            return None
        ends = () if self._has_blank else (0, len(self.names) - 1)
        names = (
            name for i, name in enumerate(self.names) if i != self._given_blank and not (name == "_" and i in ends)
        )
        return separator_among(names)
