"""A reader for each format. Tables and lexicons have their own modules."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.readers.layout import Layout, checked_layout
from bornlm.text.readers.lexicons import has_lexicon_marks, lexicon_records
from bornlm.text.readers.lines import BLOCK_BYTES, TOKEN, WHITESPACE, read_blocks, read_lines
from bornlm.text.readers.rows import Record, Rows, batches
from bornlm.text.readers.table_rows import read_table
from bornlm.text.readers.tables import HEAD

_ID_AND_TEXT = re.compile(r"\s*(\S*)\s*(.*)", re.ASCII)


def read_rows(
    source: Source, layout: Layout | None = None, *, every_row: bool = False, size: int = BLOCK_BYTES
) -> Iterator[Rows]:
    """The file's rows, about `size` bytes at a time. An empty file gives one block with no rows."""
    layout = checked_layout(layout)
    keep_blank = every_row or layout.keep_empty
    match layout.format_of(source):
        case "text":
            return _read_text(source, keep_blank, size)
        case "kaldi":
            return _gather(("id", "text"), _kaldi_records(source, keep_blank, layout.format is None), size)
        case "lexicon":
            return _gather(("id", "text"), lexicon_records(read_lines(source), source, keep_blank), size)
        case "fasta":
            return _gather(("id", "text"), _fasta_records(source), size)
        case "pautomac":
            return _gather(("text",), _pautomac_records(source), size)
        case _:
            return read_table(source, layout, keep_blank, size)


def _read_text(source: Source, keep_blank: bool, size: int) -> Iterator[Rows]:
    found = False
    for first, lines in read_blocks(source, size):
        numbers: Sequence[int] = range(first, first + len(lines))
        if not keep_blank and not all(filled := [line.strip(WHITESPACE) for line in lines]):
            numbers, lines = list(compress(numbers, filled)), list(compress(lines, filled))
        if lines:
            found = True
            yield Rows(("text",), numbers, list(zip(lines)), lines)
    if not found:
        yield Rows(("text",), [], [], [])


def _gather(header: tuple[str, ...], records: Iterator[Record], size: int) -> Iterator[Rows]:
    """The text is the last of a record's fields."""
    for numbers, rows in batches(records, size):
        yield Rows(header, numbers, rows, [fields[-1] for fields in rows])


def _kaldi_records(source: Source, keep_blank: bool, may_be_lexicon: bool) -> Iterator[Record]:
    lines = read_lines(source)
    head = list(islice(lines, HEAD))
    if may_be_lexicon and has_lexicon_marks(head):
        yield from lexicon_records(chain(head, lines), source, keep_blank)
        return
    for number, line in enumerate(chain(head, lines), 1):
        fields = _ID_AND_TEXT.findall(line.rstrip(WHITESPACE))[0]
        if not fields[0].isprintable():
            problem = f"the id {quote(fields[0])} holds an invisible character; end it with a plain space"
            raise error_at(source, number, problem)
        if fields[0] or keep_blank:
            yield number, fields


def _fasta_records(source: Source) -> Iterator[Record]:
    """A record is a line `>id description`, then its sequence on any number of lines."""
    start, name = 0, ""
    pieces: list[str] = []
    for number, line in enumerate(read_lines(source), 1):
        line = line.strip()
        if line.startswith(">"):
            if start:
                yield start, (name, "".join(pieces))
            start, name, pieces = number, "".join(line[1:].split()[:1]), []
        elif line and not line.startswith(";"):
            if not start:
                problem = f'FASTA starts with ">", not {quote(line)}; for a sequence a line, say `format="text"`'
                raise error_at(source, number, problem)
            if ">" in line:
                raise error_at(source, number, 'a ">" inside a sequence; start each record on a new line')
            pieces += line.split()
    if start:
        yield start, (name, "".join(pieces))


def _pautomac_records(source: Source) -> Iterator[Record]:
    """The first line is `sequences alphabet-size`, and each other is `length symbol symbol ...`."""
    lines = ((number, line) for number, line in enumerate(read_lines(source), 1) if line.strip())
    number, line = next(lines, (1, "0 0"))
    header = re.fullmatch(r"\s*(\d+)\s+\d+\s*", line)
    if header is None:
        problem = f"PAutomaC starts with the number of sequences and the alphabet's size, not {quote(line)}"
        raise error_at(source, number, f'{problem}; for a sequence a line, say `format="text"`')
    found = 0
    for number, line in lines:
        length, *symbols = TOKEN.findall(line)
        if length != str(len(symbols)):
            raise error_at(source, number, f"the length is given as {quote(length)}, but is {len(symbols)}")
        found += 1
        yield number, (" ".join(symbols),)
    if found != int(header[1]):
        raise BornlmError(f"{source_name(source)}: the first line declares {header[1]} sequences, but {found} follow")
