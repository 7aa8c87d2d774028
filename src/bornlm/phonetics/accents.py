"""Reading an accented letter that a character model knows only as a letter and its marks."""

import re
from collections.abc import Iterable
from functools import cache
from unicodedata import category, normalize


def split_unknown_letters(text: str, symbols: Iterable[str]) -> str:
    """A model that knows "a" and a tilde can write them in a row, which NFC turns into an "ã" that it may not know."""
    known, chars = set(symbols), set(text)
    if all(char.isascii() for char in chars - known):
        return text

    @cache
    def spell(letter: str) -> str:
        parts = normalize("NFD", letter)
        bases = [] if known.issuperset(letter) else [base for base in known if normalize("NFD", base)[0] == parts[0]]
        for base in sorted(bases, key=lambda base: (-len(normalize("NFD", base)), base)):
            marks = parts
            for part in normalize("NFD", base):
                marks = marks.replace(part, "", 1)
            if known.issuperset(marks) and normalize("NFD", base + marks) == parts:
                return base + marks
        return letter

    marks = "".join(char for char in chars if category(char).startswith("M"))
    return re.sub(f".[{marks}]+|[^\0-\x7f]" if marks else "[^\0-\x7f]", lambda match: spell(match[0]), text)


def can_merge(symbol: str) -> bool:
    """Whether NFC can merge a symbol with the one before it, as it does accents and Hangul's vowels and finals."""
    return category(symbol[0])[0] == "M" or "\u1161" <= symbol <= "\u11c2"
