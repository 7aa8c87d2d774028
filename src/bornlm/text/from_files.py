"""From a file to a Corpus: all at once for training, or chunk by chunk for scoring."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bornlm.errors import BornlmError, Source, check_type, source_name, yes_or_no
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.encoding import CorpusBuilder
from bornlm.text.pieces import cut_between_symbols
from bornlm.text.readers.formats import read_rows
from bornlm.text.readers.layout import Layout, checked_layout
from bornlm.text.readers.lines import BLOCK_BYTES
from bornlm.text.readers.mistakes import check_format, check_tokens
from bornlm.text.readers.rows import Rows
from bornlm.text.unknown import report_unseen, spelling_mismatch
from bornlm.text.vocabulary import Unit, Vocabulary, choose_unit

_FIXED_UNITS: dict[str, Unit] = {"fasta": "char", "pautomac": "token"}


@dataclass(frozen=True, kw_only=True)
class Chunk(Rows):
    corpus: Corpus  # with a sequence for each row; that of an unfinished row has an end which is none


def read_corpus(
    source: Source, layout: Layout | None = None, *, unit: Unit | None = None, vocabulary: Vocabulary | None = None
) -> Corpus:
    """The whole file, with a vocabulary built from it unless one is given."""
    where, layout = source_name(source), checked_layout(layout)
    blocks = read_checked_rows(source, layout, unit, vocabulary)
    corpus = _encode(blocks, _unit_of(source, layout, unit, vocabulary), vocabulary, where)
    if not corpus.weights.any():
        raise BornlmError(f"{where}: every count is zero" if len(corpus) else f"{where} holds no sequences")
    report_unseen(corpus.unseen, corpus.vocabulary, where)
    return corpus


def read_chunks(
    source: Source, layout: Layout, vocabulary: Vocabulary, *, every_row: bool, cut: bool = False
) -> Iterator[Chunk]:
    """The file, some rows at a time, and then a warning if it had unknown symbols.

    With `every_row`, each row stands for itself: blank ones are kept, and unknown symbols are no error.
    With `cut` as well, a long sequence of text or FASTA is spread over several chunks.
    """
    check_type("`vocabulary`", vocabulary, Vocabulary, "a model's .vocabulary")
    where, unseen, cut = source_name(source), Unseen(), yes_or_no("cut", cut) and yes_or_no("every_row", every_row)
    blocks = read_checked_rows(source, checked_layout(layout), None, vocabulary, every_row=every_row, cut=cut)
    for index, rows in enumerate(cut_between_symbols(blocks, vocabulary) if cut else blocks):
        corpus = _encode([rows], vocabulary.unit, vocabulary, where)
        unseen += corpus.unseen
        if index == 0 and spelling_mismatch(unseen, vocabulary):
            report_unseen(unseen, vocabulary, where)
        yield Chunk(**vars(rows), corpus=corpus)
    report_unseen(unseen, vocabulary, where, may_refuse=not every_row)


def read_checked_rows(
    source: Source, layout: Layout, unit: Unit | None, vocabulary: Vocabulary | None, **options: bool
) -> Iterator[Rows]:
    """`read_rows`, with a look at the first of them in case the format or the unit was left out by mistake."""
    where, format = source_name(source), layout.format_of(source)
    size = BLOCK_BYTES if _unit_of(source, layout, unit, vocabulary) == "token" else BLOCK_BYTES // 3
    for index, rows in enumerate(read_rows(source, layout, size=size, **options)):
        if index == 0 and layout.format is None:
            check_format(rows, format, unit, vocabulary, where)
        if index == 0 and unit is None and vocabulary is None and format not in _FIXED_UNITS:
            check_tokens(rows.texts, where)
        yield rows


def _unit_of(source: Source, layout: Layout, unit: Unit | None, vocabulary: Vocabulary | None) -> Unit:
    format = layout.format_of(source)
    chosen = choose_unit(unit, vocabulary, _FIXED_UNITS.get(format, "token"))
    if (needed := _FIXED_UNITS.get(format, chosen)) != chosen:
        raise BornlmError(f'{source_name(source)}: the {format} format needs a model with `unit="{needed}"`')
    return chosen


def _encode(blocks: Iterable[Rows], unit: Unit, vocabulary: Vocabulary | None, where: str) -> Corpus:
    builder = CorpusBuilder(unit, vocabulary, lambda number: f"{where}, line {number}")
    for rows in blocks:
        texts = list(map(str.strip, rows.texts)) if unit == "segment" else rows.texts  # no sound is a stray space
        builder.add(texts, rows.line_numbers, rows.weights, rows.groups)
    return builder.finish()
