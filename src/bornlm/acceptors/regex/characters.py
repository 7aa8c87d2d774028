"""Patterns for a character model: ordinary regular expressions."""

import re
from collections.abc import Callable
from unicodedata import category

from bornlm.acceptors.regex.parser import Parser
from bornlm.acceptors.regex.syntax import Anchor, OneOf, Tree
from bornlm.errors import quote
from bornlm.text import UNKNOWN

_ANCHORS = {
    **dict.fromkeys(["^", r"\A"], Anchor.START),
    **dict.fromkeys(["$", r"\Z", r"\z"], Anchor.END),
    r"\b": Anchor.BOUNDARY,
    r"\B": Anchor.INSIDE,
}
_CATEGORY = re.compile("L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfson]?")
_CODE = r"\\(?:[afnrtv]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]*\})"
# Outside a set, \1 to \99 are back-references and \b is an anchor.
_OCTAL = r"\\(?:[0-3][0-7]{2}|0[0-7]?)"
_ONLY_IN_SET = r"\\(?:b|[1-7][0-7]?(?![0-7]))"


class CharacterParser(Parser):
    REPEAT = r"[*+?]|\{(?=[0-9,])([0-9]*)(?:(,)([0-9]*))?\}"  # with a space in them, braces are characters
    ignore_case = False

    def parse(self) -> Tree:
        while flags := self.take(r"\(\?[imsu]+\)"):  # m and s concern line feeds, which no sequence holds
            self.ignore_case |= "i" in flags[0]
        return super().parse()

    def atom(self) -> Tree:
        if match := self.take(r"[$^]|\\[AZzbB]"):
            self.note_operator(match[0], "an anchor")
            return _ANCHORS[match[0]]
        if (ids := self._class()) is not None:
            return OneOf(ids)
        at, character = self.at, self.character(in_set=False)
        ids = self._ids_of(character)
        if not ids and character.isprintable():
            return self.literal(character, at)  # probably a slip, which is refused
        if not ids:
            self._note_lacking(character)
        return OneOf(ids, literal=True)

    def member(self, first: bool, negated: bool) -> frozenset[int] | None:
        at = self.at
        if not first and self.take(r"\]"):
            return None
        if self.take(r"\[:\w+:\]"):
            raise self.error(at, r"POSIX classes are not supported; write \p{L}, \d or a range such as a-z")
        if (ids := self._class()) is not None:
            return ids
        low = self.character(in_set=True)
        if not self.take(r"-(?=[^\]])"):
            if not (ids := self._ids_of(low)) and not negated:
                self._note_lacking(low)
            return ids
        high = self.character(in_set=True)
        if len(low + high) > 2:
            raise self.error(
                at, f"the range {self.text[at : self.at]} must run between plain letters; list its members"
            )
        if high < low:
            raise self.error(at, f"the range {self.text[at : self.at]} runs backwards")
        return self._matching(f"[{re.escape(low)}-{re.escape(high)}]")

    def quoted(self, symbol: str) -> str:
        return "\\" + symbol

    def advice(self, symbol: str) -> str:
        if symbol == "{":
            return "a repeat is written without spaces, as {3}, {2,5}, {2,} or {,5}"
        if symbol == " ":
            return "this is a character model, so a space in a pattern is a symbol"
        return f'did you mean "{symbol.swapcase()}"?' if symbol.swapcase() in self.ids else ""

    def spell(self, members: list[str]) -> list[str]:
        return [symbol for member in members for symbol in ([member] if member == UNKNOWN else member)]

    def _ids_of(self, character: str) -> frozenset[int]:
        if self.ignore_case:
            return self._matching(re.escape(character))
        return frozenset([self.ids[character]] if character in self.ids else [])

    def _note_lacking(self, character: str) -> None:
        self.notes[f"the model has no symbol {quote(character)}, so that part of the pattern matches nothing"] = None

    def character(self, in_set: bool) -> str:
        at = self.at
        if match := self.take(f"{_CODE}|{_OCTAL}|{_ONLY_IN_SET}" if in_set else f"{_CODE}|{_OCTAL}"):
            try:
                return match[0].encode().decode("unicode_escape")
            except UnicodeError:
                raise self.error(at, f"{match[0]} names no character") from None
        if match := self.take(r"(?s)[^\\]|\\[^a-zA-Z0-9]"):
            return match[0][-1]
        if not in_set and self.take(r"\\[1-9]"):
            raise self.error(at, "back-references are not supported, since no finite automaton can check them")
        raise self.error(at, f"{self.text[at : at + 2]} is not an escape that can stand here")

    def _class(self) -> frozenset[int] | None:
        """An escape such as \\d or \\p{Lu}. Its capital form is everything else. A segment goes by its first letter."""
        if not (match := self.take(r"\\([dswDSW])|\\([pP])(?:\{([^}]*)\}|(\w))")):
            return None
        letter, name = match[1] or match[2], match[3] or match[4] or ""
        if match[1]:
            ids = self._matching(rf"(?s)\{letter.lower()}.*")
        elif _CATEGORY.fullmatch(name):
            ids = self._select(lambda symbol: category(symbol[0]).startswith(name))
        else:
            raise self.error(
                match.start(), rf"{match[0]} is not a Unicode general category, such as \p{{L}} or \p{{Lu}}"
            )
        return ids if letter.islower() else self.everything - ids

    def _matching(self, expression: str) -> frozenset[int]:
        return self._select(re.compile(expression, re.IGNORECASE if self.ignore_case else 0).fullmatch)

    def _select(self, test: Callable[[str], object]) -> frozenset[int]:
        return frozenset(i for symbol, i in self.ids.items() if symbol != UNKNOWN and test(symbol))
