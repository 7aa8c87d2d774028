"""From a file to a Corpus: all at once for training, or chunk by chunk for scoring."""

from collections.abc import Iterator
from dataclasses import dataclass

from bornlm.errors import BornlmError, Source, source_name
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.encoding import CorpusBuilder
from bornlm.text.formats import read_rows
from bornlm.text.layout import Layout
from bornlm.text.lines import BLOCK_BYTES
from bornlm.text.mistakes import check_layout, check_tokens
from bornlm.text.rows import Rows
from bornlm.text.unknown import check_known, check_totals
from bornlm.text.vocabulary import Unit, Vocabulary, choose_unit

_PLAIN = Layout()
_FIXED_UNITS: dict[str, Unit] = {"fasta": "char", "pautomac": "token"}


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file: `fields[i]`, named by `header`, is the row of the corpus's sequence i."""

    header: tuple[str, ...]
    fields: list[tuple[str, ...]]
    corpus: Corpus


def read_corpus(
    source: Source,
    layout: Layout = _PLAIN,
    *,
    unit: Unit | None = None,
    vocabulary: Vocabulary | None = None,
    may_be_empty: bool = False,
) -> Corpus:
    """The whole file, with a vocabulary built from it unless one is given."""
    where = source_name(source)
    format = layout.format_of(source)
    chosen = choose_unit(unit, vocabulary, _FIXED_UNITS.get(format, "token"))
    builder = CorpusBuilder(chosen, vocabulary)
    for index, rows in enumerate(_checked_rows(source, layout, chosen, vocabulary, every_row=False)):
        if index == 0 and unit is None and vocabulary is None and format not in _FIXED_UNITS:
            check_tokens(rows.texts, where)
        _add(builder, rows, where)
    corpus = builder.finish()
    if not (corpus.weights.any() or may_be_empty):
        raise BornlmError(f"{where}: every count is zero" if len(corpus) else f"{where} holds no sequences")
    check_known(corpus, where)
    return corpus


def read_chunks(source: Source, layout: Layout, vocabulary: Vocabulary, *, every_row: bool) -> Iterator[Chunk]:
    """The file in one or more pieces of bounded size. With `every_row`, blank rows are kept."""
    where = source_name(source)
    unseen, tokens, sequences = Unseen(), 0, 0
    for rows in _checked_rows(source, layout, vocabulary.unit, vocabulary, every_row):
        builder = CorpusBuilder(vocabulary.unit, vocabulary)
        _add(builder, rows, where)
        corpus = builder.finish()
        unseen += corpus.unseen
        tokens += len(corpus.symbols)
        sequences += len(corpus)
        check_totals(vocabulary, unseen, tokens, sequences, where)
        yield Chunk(rows.header, rows.fields, corpus)


def _checked_rows(
    source: Source, layout: Layout, unit: Unit, vocabulary: Vocabulary | None, every_row: bool
) -> Iterator[Rows]:
    where = source_name(source)
    format = layout.format_of(source)
    if _FIXED_UNITS.get(format, unit) != unit:
        raise BornlmError(f"{where}: the {format} format needs a model with --unit {_FIXED_UNITS[format]}")
    size = BLOCK_BYTES if unit == "token" else BLOCK_BYTES // 3
    for index, rows in enumerate(read_rows(source, layout, every_row=every_row, size=size)):
        if index == 0:
            check_layout(rows, layout, format, unit, vocabulary, where)
        yield rows


def _add(builder: CorpusBuilder, rows: Rows, where: str) -> None:
    builder.add(rows.texts, lambda row: f"{where}, line {rows.line_numbers[row]}", rows.weights, rows.groups)
