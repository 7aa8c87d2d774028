"""Patterns for a token model, where an atom is a whole symbol."""

import re
from difflib import get_close_matches

from bornlm.acceptors.regex.parser import CLASS, Parser
from bornlm.acceptors.regex.syntax import OneOf, Tree
from bornlm.errors import quote
from bornlm.text import TOKEN

_BLANK = r" \t\n\r\f\v"
_OPERATORS = r"()\[\]{}|*+?."
_BARE = rf"(?:(?!{CLASS})[^{_BLANK}{_OPERATORS}])+"
# A quote counts only around a whole symbol, so that the tokens 's, don't and '' need none.
_QUOTED = rf"""(?:'([^'{_BLANK}]+)'|"([^"{_BLANK}]+)")(?![^{_BLANK}{_OPERATORS}<])"""


class TokenParser(Parser):
    SPACE = f"[{_BLANK}]*"
    REPEAT = r"[*+?]|\{ *(?=[0-9,])([0-9]*) *(?:(,) *([0-9]*) *)?\}"  # spaces never matter between tokens

    def parse(self) -> Tree:
        tree = super().parse()
        words = TOKEN.findall(self.text)
        for word in words:
            if len(word) > 1 and re.search(f"[{_OPERATORS}]", word):
                self.note_operator(word, "a pattern with operators")
        if words and (ends := {"^"} & {words[0]} | {"$"} & {words[-1]}):
            self.notes[f'"{min(ends)}" was read as the symbol, not as an anchor'] = None
        return tree

    def atom(self) -> Tree:
        at = self.at
        if symbol := self._symbol(_BARE):
            return symbol
        stray = self.text[at]
        if stray in self.ids:
            raise self.error(at, f'"{stray}" is an operator; for the symbol, write {self.quoted(stray)}')
        raise self.error(
            at, "a repeat is {3}, {2,5}, {2,} or {,5}" if stray == "{" else f'this "{stray}" closes nothing'
        )

    def member(self, first: bool, negated: bool) -> frozenset[int] | None:
        symbol = self._symbol(rf"(?:(?!{CLASS})[^{_BLANK}\]])+")
        if symbol is None:
            self.take(r"\]")
        return symbol.ids if symbol else None

    def quoted(self, symbol: str) -> str:
        return f'"{symbol}"' if "'" in symbol else f"'{symbol}'"

    def advice(self, symbol: str) -> str:
        if symbol[0] in "'\"" or symbol.endswith("\\"):
            return "a symbol that holds an operator goes between two quotes, as in '.'"
        if symbol[0] == "^" or symbol == "$":
            return "a pattern matches a whole sequence, so it needs no anchors"
        for word in TOKEN.findall(self.text):
            if word in self.ids and word.startswith(symbol) and re.search(f"[{_OPERATORS}]", word):
                return f"for the symbol {word}, write {self.quoted(word)}"
        same = [name for name in self.ids if name.casefold() == symbol.casefold()]
        if not same and set(symbol) <= self.ids.keys():
            return "put spaces between symbols"
        close = same or get_close_matches(symbol, self.ids, 3, 0.65)
        if close:
            return f"did you mean {' or '.join(map(quote, close))}?"
        return f"its symbols are {' '.join(self.ids)}" if len(self.ids) <= 100 else ""

    def _symbol(self, bare: str) -> OneOf | None:
        if match := self.take(_QUOTED):
            self.note_operator(match[0], "a quoted symbol")
            return self.literal(match[1] or match[2], match.start())
        return self.literal(match[0], match.start()) if (match := self.take(bare)) else None
