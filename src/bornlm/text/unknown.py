"""Telling the user about symbols that the model does not know."""

import warnings

from bornlm.errors import BornlmError, BornlmWarning
from bornlm.text.corpus import Unseen
from bornlm.text.vocabulary import Vocabulary


def report_unseen(unseen: Unseen, vocabulary: Vocabulary, where: str, may_refuse: bool = True) -> None:
    """Warns of any unknown symbols. With `may_refuse`, input that plainly does not fit the model is an error."""
    cause = spelling_mismatch(unseen, vocabulary)
    if not cause and mostly_unknown(unseen.count, unseen.among):
        cause = "check that this is the right model, and the right column or format"
    if cause and may_refuse:
        raise BornlmError(f"{where}: {unseen}; {cause}")
    if unseen.count:
        ending = f"; {cause}" if cause else " and read as <unk>"
        warnings.warn(f"{where}: {unseen}{ending}", BornlmWarning, stacklevel=2)


def mostly_unknown(count: int, among: int) -> bool:
    return count >= 20 and 2 * count > among


def spelling_mismatch(unseen: Unseen, vocabulary: Vocabulary) -> str | None:
    """Why most symbols are unknown, if the text is plainly spelled in another way than the model's."""
    examples, knows = unseen.examples, vocabulary.knows
    # Spaces between a character model's symbols are just under half of all.
    if unseen.count < 5 or unseen.count <= unseen.among * (0.4 if examples == (" ",) else 0.5):
        return None
    if examples == (" ",):
        return "the model reads characters and knows no space, so remove the spaces between the symbols"
    if all(knows(symbol.lower()) or knows(symbol.upper()) for symbol in examples):
        return "the model knows them in the other letter case"
    if vocabulary.unit == "token" and 2 * sum(all(map(knows, symbol)) for symbol in examples) > len(examples):
        return 'the model reads symbols with spaces between them, so add those, or train or load it with `unit="char"`'
    if vocabulary.unit == "token" and all(map(str.isdecimal, examples)):
        return "if they are Kaldi's word numbers, turn them into words with int2sym.pl"
    return None
