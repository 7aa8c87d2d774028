"""A pattern, compiled for a vocabulary."""

import re
import warnings
from dataclasses import dataclass
from unicodedata import normalize

from bornlm.errors import BornlmError, BornlmWarning
from bornlm.patterns.automaton import Automaton
from bornlm.patterns.characters import CharacterParser
from bornlm.patterns.classes import Classes, named_classes
from bornlm.patterns.parser import usable_ids
from bornlm.patterns.subsets import determinise
from bornlm.patterns.syntax import OneOf, Repeat, Tree
from bornlm.patterns.tokens import TokenParser
from bornlm.text import Vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """A regular set of whole sequences. `~pattern` is every other sequence."""

    text: str
    vocabulary: Vocabulary
    automaton: Automaton
    tree: Tree | None = None  # a complement has none

    def __post_init__(self) -> None:
        if not len(self.automaton):
            raise BornlmError("no sequence of the model's symbols matches the pattern")

    def __repr__(self) -> str:
        return f"Pattern({self.text!r}, states={len(self.automaton)})"

    def __invert__(self) -> "Pattern":
        if self.automaton.universal[0]:
            raise BornlmError("every sequence matches the pattern, so none matches its complement")
        return Pattern(f"not {self.text}", self.vocabulary, self.automaton.complement().minimal())


def compile_pattern(pattern: str | Pattern, vocabulary: Vocabulary, classes: Classes | None = None) -> Pattern:
    """Warns of each part that could have been meant in another way. A compiled pattern is only checked."""
    if isinstance(pattern, Pattern):
        if pattern.vocabulary != vocabulary:
            raise BornlmError("the pattern was compiled for another vocabulary; compile it with this model")
        return pattern
    if not isinstance(pattern, str):
        raise BornlmError(f"a pattern is a string, or what model.compile returns, not {pattern!r:.40}")
    dialect = TokenParser if vocabulary.unit == "token" else CharacterParser
    parser = dialect(normalize("NFC", pattern), vocabulary, named_classes(classes))
    tree = parser.parse()
    for note in parser.notes:
        warnings.warn(note, BornlmWarning, stacklevel=3)
    word_ids = frozenset(i for symbol, i in parser.ids.items() if re.fullmatch(r"\w", symbol))
    automaton = determinise(tree, len(vocabulary), usable_ids(vocabulary), word_ids)
    return Pattern(pattern, vocabulary, automaton.minimal(), tree)


def anything(vocabulary: Vocabulary) -> Pattern:
    """The pattern that every sequence matches."""
    usable = usable_ids(vocabulary)
    tree = Repeat(OneOf(frozenset(usable)), 0, None)
    return Pattern(".*", vocabulary, determinise(tree, len(vocabulary), usable, frozenset()).minimal(), tree)
