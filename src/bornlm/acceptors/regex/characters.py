"""Patterns for a character model: ordinary regular expressions."""

import re
from collections.abc import Callable
from unicodedata import category

from bornlm.acceptors.regex.parser import Parser
from bornlm.acceptors.regex.syntax import Anchor, OneOf, Tree
from bornlm.text import UNKNOWN

_ANCHORS = {
    **dict.fromkeys(["^", r"\A"], Anchor.START),
    **dict.fromkeys(["$", r"\Z", r"\z"], Anchor.END),
    r"\b": Anchor.BOUNDARY,
    r"\B": Anchor.INSIDE,
}
_CATEGORY = re.compile("L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfson]?")
_CODE = r"\\(?:[afnrtv]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|N\{[^}]*\})"


class CharacterParser(Parser):
    ignore_case = False

    def parse(self) -> Tree:
        self.ignore_case = bool(self.take(r"\(\?i\)"))
        return super().parse()

    def atom(self) -> Tree:
        if match := self.take(r"[$^]|\\[AZzbB]"):
            self.note_operator(match[0], "an anchor")
            return _ANCHORS[match[0]]
        at, ids = self.at, self._class()
        return self._cased(self._character(), at) if ids is None else OneOf(ids)

    def member(self, first: bool) -> frozenset[int] | None:
        at = self.at
        if not first and self.take(r"\]"):
            return None
        if self.take(r"\[:\w+:\]"):
            raise self.error(at, r"POSIX classes are not supported; write \p{L}, \d or a range such as a-z")
        if (ids := self._class()) is not None:
            return ids
        low = self._character()
        if not self.take(r"-(?=[^\]])"):
            return self._cased(low, at).ids
        high = self._character()
        if high < low:
            raise self.error(at, f"the range {self.text[at : self.at]} runs backwards")
        return self._matching(f"[{re.escape(low)}-{re.escape(high)}]")

    def quoted(self, symbol: str) -> str:
        return "\\" + symbol

    def advice(self, symbol: str) -> str:
        if symbol == " ":
            return "this is a character model, so a space in a pattern is a symbol"
        return f'did you mean "{symbol.swapcase()}"?' if symbol.swapcase() in self.ids else ""

    def spell(self, members: list[str]) -> list[str]:
        return [symbol for member in members for symbol in ([member] if member == UNKNOWN else member)]

    def _cased(self, character: str, at: int) -> OneOf:
        ids = self._matching(re.escape(character)) if self.ignore_case else None
        return OneOf(ids, literal=True) if ids else self.literal(character, at)

    def _character(self) -> str:
        at = self.at
        if match := self.take(_CODE):
            try:
                return match[0].encode().decode("unicode_escape")
            except UnicodeDecodeError:
                raise self.error(at, f"{match[0]} names no character") from None
        if match := self.take(r"(?s)[^\\]|\\[^a-zA-Z0-9]"):
            return match[0][-1]
        if self.take(r"\\[1-9]"):
            raise self.error(at, "back-references are not supported, since no finite automaton can check them")
        raise self.error(at, f"{self.text[at : at + 2]} is not an escape that can stand here")

    def _class(self) -> frozenset[int] | None:
        """An escape such as \\d or \\p{Lu}. Its capital form is everything else."""
        if not (match := self.take(r"\\([dswDSW])|\\([pP])(?:\{([^}]*)\}|(\w))")):
            return None
        letter, name = match[1] or match[2], match[3] or match[4] or ""
        if match[1]:
            ids = self._matching("\\" + letter.lower())
        elif _CATEGORY.fullmatch(name):
            ids = self._select(lambda symbol: category(symbol).startswith(name))
        else:
            raise self.error(
                match.start(), rf"{match[0]} is not a Unicode general category, such as \p{{L}} or \p{{Lu}}"
            )
        return ids if letter.islower() else self.everything - ids

    def _matching(self, expression: str) -> frozenset[int]:
        return self._select(re.compile(expression, re.IGNORECASE if self.ignore_case else 0).fullmatch)

    def _select(self, test: Callable[[str], object]) -> frozenset[int]:
        return frozenset(i for symbol, i in self.ids.items() if symbol != UNKNOWN and test(symbol))
