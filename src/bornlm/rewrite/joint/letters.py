"""The symbols that the joint family reads: letters with their parts split off, and stand-ins for unseen ones."""

from collections.abc import Container, Iterable
from itertools import chain
from typing import NamedTuple
from unicodedata import category, normalize

from bornlm.errors import quote
from bornlm.rewrite.sentences import Words
from bornlm.text.vocabulary import Unit

_APOSTROPHES = "'’ʼ"


def pays_to_decompose(sentences: Iterable[Words], unit: Unit) -> bool:
    """Whether NFD at least halves the alphabet, as it does for Korean. A few accented letters do better whole."""
    letters = set(chain.from_iterable(sentences))
    return unit == "char" and 2 * len(set(decomposed(letters))) <= len(letters)


def decomposed(letters: Iterable[str]) -> Words:
    return tuple(normalize("NFD", "".join(letters)))


class AdaptedSpelling(NamedTuple):
    """A spelling in known letters alone. Unseen spaces and punctuation cut it into parts, and lie around them."""

    parts: list[Words]
    between: list[str]  # one more than the parts
    remark: str
    unreadable: list[str]  # letters with no stand-in


def adapt(letters: Words, known: Container[str], *, copies: bool) -> AdaptedSpelling:
    """`copies` says whether the output will keep what lies between the parts."""
    parts: list[list[str]] = [[]]
    between, changes, unreadable = [""], {}, []
    for letter in letters:
        if (stand_in := _stand_in(letter, known)) is not None:
            parts[-1] += stand_in
            if stand_in != letter:
                changes[letter] = f"read as {quote(stand_in)}" if stand_in else "skipped"
        elif category(letter)[0] in "PZ":
            if parts[-1]:
                parts.append([])
                between.append("")
            between[-1] += letter
            changes[letter] = "copied" if copies else "read as a break between words"
        else:
            unreadable.append(letter)
    if parts[-1]:
        between.append("")
    listed = [f"{quote(letter)} is {change}" for letter, change in changes.items()]
    remark = f"training never saw some of its characters, so {', '.join(listed[:5])}" + ", ..." * (len(listed) > 5)
    return AdaptedSpelling([tuple(part) for part in parts if part], between, remark, unreadable)


def _stand_in(letter: str, known: Container[str]) -> str | None:
    """The letter itself, or else in the other case, or else without its accents. A lone accent gives ""."""
    if letter in _APOSTROPHES:
        return next((mark for mark in letter + _APOSTROPHES if mark in known), "")
    bare = "".join(part for part in normalize("NFKD", letter) if category(part) not in ("Mn", "Cf"))
    for form in (letter, normalize("NFKC", letter), bare):
        for cased in (form, form.lower(), form.upper(), form.casefold()):
            if all(part in known for part in cased):
                return cased
    return None
