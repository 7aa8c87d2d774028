"""How an n-gram file's words stand for a model's symbols.

The words of a token model are its symbols. A model of characters or segments has one word for each, and since white
space separates words, another word stands for its space.
"""

import re
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, check_type, quote
from bornlm.text import END, TOKEN, UNKNOWN, WHITESPACE, Unit, Vocabulary
from bornlm.text.vocabulary import checked_unit, split_symbols

# Besides symbols, a file's words may stand for these.
START, UNUSED = -1, -2

SPACES = ("▁", "|", "<space>", "<sp>", "_")  # the usual words for the space
UNKNOWN_WORDS = (UNKNOWN, "<UNK>")
SMALL_UNITS = {"char": "characters", "segment": "segments"}  # of which the space can be one
RESERVED = ("<s>", "</s>", *UNKNOWN_WORDS)

# The comment with which an exported character model begins, so that it is read back as one.
_DECLARATION = re.compile(
    r"^# A model of (characters|segments)(?:, with (\S+) for the space)?\.\r?$", re.MULTILINE | re.ASCII
)
# For each value of `saw_unknown`, the comment in an exported file whose n-grams would suggest the other.
UNKNOWN_COMMENTS = {True: "# Its training text held <unk>.", False: "# Its training text held no <unk>."}
_WORD_OF_BLANK = {blank: f"<U+{ord(blank):04X}>" for blank in WHITESPACE if blank not in " \n"}


@dataclass(frozen=True)
class Spelling:
    """How to read a file's words. The `unit` is by default the one that it declares, the partner's, or tokens."""

    unit: Unit | None = None
    space: str | None = None  # the word for a character model's space, if it is not one of the usual ones
    partner: Vocabulary | None = None  # of the model that this one will be mixed with
    declared: bool = False  # whether the file has said which word is the space, or that none is

    def __post_init__(self) -> None:
        if self.unit is not None:
            checked_unit(self.unit)
        check_type("`space`", self.space, str | None, "a word")
        if self.space is None or self.declared:
            return
        if self.unit == "token" or (self.partner is not None and " " not in self.partner.symbols):
            raise BornlmError("`space` is for a model that has the space among its symbols, and this one does not")
        if self.partner is not None and self.space in self.partner.symbols:
            raise BornlmError(f"`space` {quote(self.space)} is also one of the model's symbols; spell it otherwise")

    def with_declaration(self, preamble: str) -> "Spelling":
        """Completed by what the text before \\data\\ declares."""
        if self.unit == "token" or self.space is not None or not (found := _DECLARATION.search(preamble)):
            return self
        return replace(
            self, unit=self.unit or ("char" if found[1] == "characters" else "segment"), space=found[2], declared=True
        )

    def read(self, words: list[str], probabilities: Array, where: str) -> tuple[Vocabulary, Array]:
        """The vocabulary, and for each word its symbol, START or UNUSED. `probabilities` are the unigrams'."""
        usual: Unit = "token" if self.space is None else "char"
        unit = self.unit or (usual if self.partner is None else self.partner.unit)
        names = _composed(words)
        if unit != "token":
            blanks = {word: blank for blank, word in _WORD_OF_BLANK.items()} | {self._space_word(names, where): " "}
            names = [blanks.get(name, name) for name in names]
        usable = {name for name in names if unit == "token" or len(split_symbols(name, unit)) == 1}.difference(RESERVED)
        vocabulary = Vocabulary(tuple(sorted(usable)), unit)
        ids = dict(zip(vocabulary.names, range(len(vocabulary)), strict=True))
        ids |= {"<s>": START, "<UNK>": vocabulary.unknown}
        symbols = np.array([ids.get(name, UNUSED) for name in names], np.int32)
        if END not in symbols:
            raise BornlmError(f"{where} has no unigram for </s>, so its sequences would never end")
        unused = symbols == UNUSED
        if probabilities[unused].sum() > probabilities[(symbols > END) & (symbols != vocabulary.unknown)].sum():
            example = quote(words[np.argmax(probabilities * unused)])
            raise BornlmError(
                f"{where} is over other symbols: most of its words, such as {example}, are not {SMALL_UNITS[unit]}; "
                f"train the n-gram on {SMALL_UNITS[unit]}, with spaces between them"
            )
        return vocabulary, symbols

    def _space_word(self, words: list[str], where: str) -> str | None:
        taken = () if self.partner is None else self.partner.symbols
        if self.space is None and (self.declared or (self.partner is not None and " " not in taken)):
            return None
        tried = [word for word in SPACES if word not in taken] if self.space is None else [self.space]
        found = [word for word in tried if word in words]
        if len(found) > 1:
            raise BornlmError(f"{where}: the space could be {' or '.join(map(quote, found))}; choose with `space`")
        if not found and (self.space is not None or self.partner is not None):
            raise BornlmError(
                f"{where} has no word for the model's space (tried {', '.join(map(quote, tried))}); name it with "
                "`space`, or train the n-gram on characters with ▁ for the space"
            )
        return found[0] if found else None


def _composed(words: list[str]) -> list[str]:
    """In NFC, as all text is read. A word keeps its own spelling if another word already has that one."""
    names, taken = list(words), set(words)
    for place, word in enumerate(words):
        if not word.isascii() and (composed := normalize("NFC", word)) not in taken:
            names[place] = composed
            taken.add(composed)
    return names


def written_words(vocabulary: Vocabulary, space: str | None) -> tuple[list[str], str]:
    """The word to write for each of the vocabulary's ids, and the text that goes before \\data\\."""
    check_type("`space`", space, str | None, "a word")
    if "<UNK>" in vocabulary.symbols:
        raise BornlmError(
            "the model has the symbol <UNK>, which ARPA readers take for <unk>; write <unk> in the training text"
        )
    if " " not in vocabulary.symbols:
        if space is not None:
            raise BornlmError("`space` is for a model that has the space among its symbols, and this one does not")
    elif space is None:
        space = next(word for word in SPACES if word not in vocabulary.symbols)
    elif not TOKEN.fullmatch(space) or not space.isprintable() or space in (*RESERVED, *vocabulary.symbols):
        raise BornlmError(f"`space` must be one word that means nothing else in the model, not {quote(space)}")
    blanks = _WORD_OF_BLANK | {" ": space or " "}
    declaration = (
        f"# A model of {SMALL_UNITS.get(vocabulary.unit)}{f', with {space} for the space' if space else ''}.\n"
    )
    return [blanks.get(name, name) for name in vocabulary.names], declaration if vocabulary.unit != "token" else ""
