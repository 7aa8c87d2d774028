"""The lines that a word list keeps out of a model's samples, however the list was typed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from unicodedata import normalize

from bornlm.errors import BornlmError
from bornlm.text import Corpus, Vocabulary, make_corpus, report_unseen, spelling_mismatch
from bornlm.text.from_lists import list_of_sequences


def word_list(words: Iterable[str | Sequence[str]] | Corpus, vocabulary: Vocabulary) -> Corpus:
    """An `exclude` argument as a corpus."""
    if isinstance(words, Corpus) and words.vocabulary != vocabulary:
        raise BornlmError("the corpus has another vocabulary; pass the model's to read_corpus(vocabulary=...)")
    return words if isinstance(words, Corpus) else respell(words, vocabulary)


def respell(words: Iterable[str | Sequence[str]], vocabulary: Vocabulary) -> Corpus:
    """`respell_each` without the blank lines, and with each word also as typed if the model can write it so."""
    typed = [word for word in list_of_sequences(words) if not isinstance(word, str) or word.strip()]
    padded = [word.rstrip("\r\n") for word in typed if isinstance(word, str) and word != word.strip()]
    # The model may have learned that white space from this very list.
    kept = [word for word in padded if vocabulary.unit != "token" and vocabulary.knows(word)]
    return _in_known_case(_trimmed(typed) + kept, vocabulary)


def respell_each(words: Iterable[str | Sequence[str]], vocabulary: Vocabulary) -> Corpus:
    """Without the white space around each word, and with each unknown symbol in the letter case that the model knows.

    A symbol that the model knows is never changed, so X-SAMPA's S stays apart from s.
    """
    return _in_known_case(_trimmed(list_of_sequences(words)), vocabulary)


def _trimmed(words: list[str | Sequence[str]]) -> list[str | Sequence[str]]:
    return [word.strip() if isinstance(word, str) else word for word in words]


def _in_known_case(words: list[str | Sequence[str]], vocabulary: Vocabulary) -> Corpus:
    corpus = make_corpus(words, vocabulary=vocabulary, keep_empty=True)
    if not corpus.unseen.count:
        return corpus
    as_typed = make_corpus(words, unit=vocabulary.unit, keep_empty=True)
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
