"""A pattern, compiled for a vocabulary."""

import re
import warnings
from dataclasses import dataclass
from unicodedata import normalize

from bornlm.acceptors import Acceptor, usable_ids
from bornlm.acceptors.regex.characters import CharacterParser
from bornlm.acceptors.regex.classes import Classes, named_classes
from bornlm.acceptors.regex.parser import Parser
from bornlm.acceptors.regex.segments import SegmentParser
from bornlm.acceptors.regex.subsets import determinise
from bornlm.acceptors.regex.syntax import Tree
from bornlm.acceptors.regex.tokens import TokenParser
from bornlm.acceptors.weighted import WeightedAcceptor
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.phonetics.accents import split_unknown_letters
from bornlm.text import Vocabulary

_DIALECTS: dict[str, type[Parser]] = {"token": TokenParser, "char": CharacterParser, "segment": SegmentParser}


@dataclass(frozen=True, eq=False, repr=False)
class Pattern(WeightedAcceptor):
    """A regular set of whole sequences. `~p`, `p & q` and `p - q` are patterns too."""

    text: str
    acceptor: Acceptor  # the minimal automaton, from which `table` is made
    tree: Tree | None = None  # only one that was parsed has it

    @classmethod
    def of(cls, text: str, vocabulary: Vocabulary, acceptor: Acceptor, tree: Tree | None = None) -> "Pattern":
        if not len(minimal := acceptor.minimal()):
            raise BornlmError("no sequence of the model's symbols matches the pattern")
        return cls(vocabulary, minimal.arc_table, text, minimal, tree)

    def __repr__(self) -> str:
        return f"Pattern({self.text!r}, states={len(self.acceptor)})"

    def __invert__(self) -> "Pattern":
        if self.acceptor.universal[0]:
            raise BornlmError("every sequence matches the pattern, so none matches its complement")
        return Pattern.of(f"not {self.text}", self.vocabulary, self.acceptor.complement())

    def _combined(self, other: WeightedAcceptor, negated: bool, if_empty: str) -> WeightedAcceptor:
        result = super()._combined(other, negated, if_empty)
        if not isinstance(other, Pattern):
            return result
        text = f"({self.text}) and {'not ' * negated}({other.text})"
        return Pattern.of(text, self.vocabulary, Acceptor.of_set(result.table, self.acceptor.usable))


def as_spelled_by(vocabulary: Vocabulary, text: str) -> str:
    """In NFC, except that a letter and its marks stay apart if a character model knows them only so."""
    composed = normalize("NFC", text)
    if composed == text or vocabulary.unit != "char":
        return composed
    return split_unknown_letters(composed, vocabulary.symbols)


def compile_pattern(pattern: str | Pattern, vocabulary: Vocabulary, classes: Classes | None = None) -> Pattern:
    """Warns of each part that could have been meant in another way. A compiled pattern is only checked."""
    if isinstance(pattern, Pattern):
        if pattern.vocabulary != vocabulary:
            raise BornlmError("the pattern was compiled for another vocabulary; compile it with this model")
        return pattern
    if not isinstance(pattern, str):
        raise BornlmError(f"a pattern is a string, or what model.compile returns, not {pattern!r:.40}")
    dialect = _DIALECTS[vocabulary.unit]
    parser = dialect(as_spelled_by(vocabulary, pattern), vocabulary, named_classes(classes, vocabulary))
    tree = parser.parse()
    for note in parser.notes:
        warnings.warn(note, BornlmWarning, stacklevel=3)
    word_ids = frozenset(i for symbol, i in parser.ids.items() if re.match(r"\w", symbol))
    acceptor = determinise(tree, len(vocabulary), usable_ids(vocabulary), word_ids)
    return Pattern.of(pattern, vocabulary, acceptor, tree)
