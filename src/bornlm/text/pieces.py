"""Reading a file in bounded memory even if one sequence, such as a genome, fills it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from unicodedata import normalize

from bornlm.text.from_lists import make_corpus
from bornlm.text.readers.rows import Rows
from bornlm.text.vocabulary import Vocabulary

_REACH = 32  # the characters on each side of a cut that are looked at


def cut_between_symbols(blocks: Iterable[Rows], vocabulary: Vocabulary) -> Iterator[Rows]:
    """Readers cut a long row anywhere, and repeat its line number. This moves each cut to where it splits no symbol."""
    rest = ""
    for rows, later in pairwise(chain(blocks, [None])):
        if rows is not None:
            texts = [normalize("NFC", rest + rows.texts[0]), *rows.texts[1:]] if rest else [*rows.texts]
            rest, unfinished = "", later is not None and later.line_numbers[0] == rows.line_numbers[-1]
            if unfinished:
                cut = _last_cut(texts[-1], vocabulary)
                texts[-1], rest = texts[-1][:cut], texts[-1][cut:]
            yield replace(rows, texts=texts, unfinished=unfinished)


def _last_cut(text: str, vocabulary: Vocabulary) -> int:
    """A place near the end where the two sides, read apart, give the symbols that they give together. Else 0."""
    for cut in range(len(text) - _REACH, _REACH, -1)[:1000]:
        before, after = text[cut - _REACH : cut], text[cut : cut + _REACH]
        would_be_trimmed = vocabulary.unit == "segment" and (before[-1].isspace() or after[0].isspace())
        if before.strip() and after.strip() and "s>" not in before + after and not would_be_trimmed:
            corpus = make_corpus([before, after, before + after], vocabulary=vocabulary)
            first, second, both = (
                corpus.symbols[start : stop - 1].tolist() for start, stop in pairwise(corpus.offsets)
            )
            if first + second == both:
                return cut
    return 0
