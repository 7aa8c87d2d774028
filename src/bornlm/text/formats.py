"""A reader for each format. Tables have their own module."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.layout import Layout
from bornlm.text.lines import BLOCK_BYTES, TOKEN, WHITESPACE, read_blocks, read_lines
from bornlm.text.rows import Rows, batches
from bornlm.text.tables import read_table

# A line number and the row's fields, the last of which is its text.
Record = tuple[int, tuple[str, ...]]

_ID_AND_TEXT = re.compile(r"\s*(\S*)\s*(.*)", re.ASCII)


def read_rows(source: Source, layout: Layout, *, every_row: bool = False, size: int = BLOCK_BYTES) -> Iterator[Rows]:
    """The file's rows, about `size` bytes at a time. An empty file gives one block with no rows."""
    keep_blank = every_row or layout.keep_empty
    match layout.format_of(source):
        case "text":
            return _read_text(source, keep_blank, size)
        case "kaldi":
            return _gather(("id", "text"), _kaldi_records(source, keep_blank), size)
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
    for batch in batches(((sum(map(len, record[1])), record) for record in records), size):
        fields = [row for _, row in batch]
        yield Rows(header, [number for number, _ in batch], fields, [row[-1] for row in fields])


def _kaldi_records(source: Source, keep_blank: bool) -> Iterator[Record]:
    for number, line in enumerate(read_lines(source), 1):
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
                problem = f'FASTA starts with ">", not {quote(line)}; for a sequence a line, use --format text'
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
        raise error_at(source, number, f"{problem}; for a sequence a line, use --format text")
    found = 0
    for number, line in lines:
        length, *symbols = TOKEN.findall(line)
        if length != str(len(symbols)):
            raise error_at(source, number, f"the length is given as {quote(length)}, but is {len(symbols)}")
        found += 1
        yield number, (" ".join(symbols),)
    if found != int(header[1]):
        raise BornlmError(f"{source_name(source)}: the first line declares {header[1]} sequences, but {found} follow")
