"""The lines that a word list keeps out of a model's samples, however the list was typed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from unicodedata import normalize

from bornlm.text import Corpus, Vocabulary, make_corpus, report_unseen, spelling_mismatch
from bornlm.text.from_lists import list_of_sequences


def respell(words: Iterable[str | Sequence[str]], vocabulary: Vocabulary) -> Corpus:
    """Without the white space around each word, and with each unknown symbol in the letter case that the model knows.

    A symbol that the model knows is never changed, so X-SAMPA's S stays apart from s.
    """
    typed = list_of_sequences(words)
    trimmed = [word.strip() if isinstance(word, str) else word for word in typed]
    if vocabulary.unit == "char":  # the model may have learned that white space from this very list
        padded = [word for word in typed if isinstance(word, str) and word != word.strip()]
        trimmed += [word for word in padded if vocabulary.knows(word.rstrip("\r\n"))]
    corpus = make_corpus(trimmed, vocabulary=vocabulary)
    if not corpus.unseen.count:
        return corpus
    as_typed = make_corpus(trimmed, unit=vocabulary.unit)
    known, other_case = set(vocabulary.symbols), {symbol.lower(): symbol for symbol in vocabulary.symbols}
    symbols = [name if name in known else other_case.get(name.lower(), name) for name in as_typed.vocabulary.symbols]
    lines = replace(as_typed, vocabulary=Vocabulary(tuple(symbols), vocabulary.unit)).lines()
    return make_corpus(lines, vocabulary=vocabulary, keep_empty=True)


def excluded_lines(words: Corpus, first_symbols: Mapping[str, float]) -> set[str]:
    """Each way in which the model may write the words. `first_symbols` is the distribution of a sample's first."""
    if spelling_mismatch(words.unseen, words.vocabulary):
        report_unseen(words.unseen, words.vocabulary, "`exclude`")
    lines = set(words.lines())
    # In a model of names, a capital marks the start and tells no words apart.
    if sum(share for symbol, share in first_symbols.items() if symbol[0].isupper()) > 0.75:
        lines |= {recase(line) for line in lines for recase in (str.capitalize, str.title)}
    if words.vocabulary.has_marks:
        lines |= {normalize("NFD", line) for line in lines}
    return lines
