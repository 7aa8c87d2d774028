"""Spelling an acoustic model's tokens in a language model's symbols."""

from collections.abc import Iterable
from unicodedata import normalize

from bornlm.errors import BornlmError, as_list, check_type, quote
from bornlm.speech.decoding.tokens import SEPARATORS, WORD_START, is_marker
from bornlm.text import Vocabulary
from bornlm.text.vocabulary import split_symbols

USUAL_SEPARATOR = "|"
_FEW_LETTERS = 2  # a list with fewer letters than this says nothing about its kind


class TokenSpeller:
    """`spellings[i]` holds the ids of the symbols that token i stands for.

    A character model spells a word piece out. `space` is the model's symbol between words; if it has none, that is
    None, and the separator stands for no symbol. Tokens that would be scored wrongly are refused.
    """

    def __init__(self, vocabulary: Vocabulary, tokens: Iterable[str], separator: str | None) -> None:
        self._tokens = _checked(tokens, separator)
        self._vocabulary, self._separator = vocabulary, separator
        self._ids = {symbol: index for index, symbol in enumerate(vocabulary.symbols, 1)}
        self.space = next((self._ids[name] for name in (" ", separator) if name in self._ids), None)
        self._pieces = list(map(self._split, self._tokens))
        self._symbols = {symbol for piece in self._pieces for symbol in piece if symbol != " "}
        self._check_case()
        self._check_separator()
        self._check_kind()
        self._check_known()
        self.spellings = list(map(self._spell, self._pieces))

    def _split(self, token: str) -> list[str]:
        """The token's symbols by name, with " " for a break between words."""
        if token == self._separator:
            return [" "]
        if self._vocabulary.unit == "token" or is_marker(token):
            return [normalize("NFC", token)]
        if self._separator is not None:
            token = token.replace(self._separator, " ")
        if WORD_START not in self._ids:
            token = token.replace(WORD_START, " ")
        return split_symbols(normalize("NFC", token), self._vocabulary.unit)

    def _spell(self, piece: list[str]) -> tuple[int, ...]:
        ids = (self.space if name == " " else self._ids.get(name, self._vocabulary.unknown) for name in piece)
        return tuple(index for index in ids if index is not None)

    def _unknown_tokens(self) -> list[str]:
        return [
            token
            for token, piece in zip(self._tokens, self._pieces, strict=True)
            if any(name != " " and name not in self._ids for name in piece)
        ]

    def _check_case(self) -> None:
        """An acoustic model that writes one case means both, and the other case's probability would be lost.

        A lexicon in lower case is left alone, since that is the usual form of its words in any text.
        """
        unused = {symbol.lower(): symbol for symbol in self._ids if symbol not in self._symbols}
        cased = sorted(name for name in self._symbols if name.lower() != name.upper() and not is_marker(name))
        clashing = [name for name in cased if name.lower() in unused]
        if self._vocabulary.unit == "token":
            clashing = [name for name in clashing if not (name.islower() and name in self._ids)]
        if 2 * len(clashing) > len(cased):
            raise BornlmError(
                f"the model has {quote(unused[clashing[0].lower()])} where `tokens` has only {quote(clashing[0])}; "
                "train the model on text in one letter case, and give the tokens in that case"
            )

    def _check_separator(self) -> None:
        if self._separator is None:
            return
        has_breaks = any(" " in piece for piece in self._pieces)
        is_given = self._separator != USUAL_SEPARATOR
        if has_breaks and (not is_given or any(self._separator in token for token in self._tokens)):
            return
        # An underscore at either end of the list is the blank.
        blanks = {"_"} & {self._tokens[0], self._tokens[-1]}
        likely = [token for token in self._unknown_tokens() if token.lower() in set(SEPARATORS) - blanks]
        if likely or is_given or self.space is not None:
            remedy = f"`separator={likely[0]!r}`" if likely else "the token between words as `separator`"
            raise BornlmError(
                f"the separator {quote(self._separator)} is not in `tokens`; give {remedy}, "
                "or `separator=None` if the acoustic model has none"
            )

    def _check_kind(self) -> None:
        if self._vocabulary.unit != "token":
            for token in self._tokens:
                if len(token) > 2 and (token.startswith("##") or token.endswith("@@")):
                    raise BornlmError(
                        f"the word piece {quote(token)} marks where a word goes on; "
                        f"rewrite `tokens` so that {WORD_START} marks where one starts"
                    )
            return
        letters = {name for name in self._symbols if not is_marker(name)}
        if len(letters) >= _FEW_LETTERS and all(len(name) == 1 for name in letters):
            words = [symbol for symbol in self._ids if len(symbol) > 1 and letters.issuperset(symbol)]
            if 2 * len(words) > len(self._ids):
                raise BornlmError(
                    f"`tokens` holds letters, and the model's symbols are words, such as {quote(words[0])}; "
                    'train it with `unit="char"`, or give the words of a LexiconDecoder'
                )

    def _check_known(self) -> None:
        unknown = [token for token in self._unknown_tokens() if not is_marker(token)]
        if len(unknown) > max(1, len(self._tokens) / 2):
            raise BornlmError(
                f"{len(unknown):,} of {len(self._tokens):,} tokens are unknown to the model, such as "
                f"{', '.join(map(quote, unknown[:5]))}; give each as one of its symbols, in its letter case"
            )


def _checked(tokens: Iterable[str], separator: str | None) -> list[str]:
    listed = as_list("`tokens`", tokens, "a list of str")
    check_type("`separator`", separator, str | None, "a str or None")
    if separator == "":
        raise BornlmError("`separator` is empty; give the token between words, or None if there is none")
    if isinstance(tokens, dict | set | frozenset) or not listed:
        raise BornlmError("`tokens` must be a list of the acoustic model's tokens, in the order of their indices")
    for token in listed:
        check_type("each of `tokens`", token, str, "a str")
    return listed
