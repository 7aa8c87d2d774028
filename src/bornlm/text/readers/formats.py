"""The rows of a corpus, in each format."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from math import isclose

import numpy as np

from bornlm.errors import BornlmError, Source, error_at, quote, source_name, whole_number, yes_or_no
from bornlm.text.readers.headers import check_no_header, list_columns
from bornlm.text.readers.layout import Layout, checked_layout
from bornlm.text.readers.lexicons import has_lexicon_marks, lexicon_records
from bornlm.text.readers.lines import BLOCK_BYTES, read_blocks, read_lines
from bornlm.text.readers.numbers import decimal_marks, parse_numbers
from bornlm.text.readers.rows import Record, Rows, batches
from bornlm.text.readers.tables import HEAD, is_blank, open_table
from bornlm.text.vocabulary import TOKEN, WHITESPACE

_ID_AND_TEXT = re.compile(r"\s*(\S*)\s*(.*)", re.ASCII)
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


def read_rows(
    source: Source, layout: Layout | None = None, *, every_row: bool = False, size: int = BLOCK_BYTES, cut: bool = False
) -> Iterator[Rows]:
    """The file's rows, about `size` bytes at a time. An empty file gives one block with no rows.

    With `cut`, a long row of text or FASTA comes in parts, which share its line number.
    """
    layout, size = checked_layout(layout), whole_number("`size`", size, 1, 1 << 30)
    keep_blank = yes_or_no("every_row", every_row) or layout.keep_empty
    match format := layout.format_of(source):
        case "text":
            return _read_text(read_blocks(source, size, cut), keep_blank)
        case "tsv" | "csv" | "xlsx":
            return _read_table(source, layout, keep_blank, size)
        case "kaldi":
            records = _kaldi_records(source, keep_blank, may_be_lexicon=layout.format is None)
        case "lexicon":
            records = lexicon_records(read_lines(source), source, keep_blank)
        case "fasta":
            records = _fasta_records(source, size, cut)
        case "pautomac":
            records = _pautomac_records(source)
    header = ("text",) if format == "pautomac" else ("id", "text")
    return (Rows(header, numbers, rows, [row[-1] for row in rows]) for numbers, rows in batches(records, size))


def _read_text(blocks: Iterator[tuple[int, list[str]]], keep_blank: bool) -> Iterator[Rows]:
    for first, lines in chain([next(blocks, (1, []))], blocks):
        numbers: Sequence[int] = range(first, first + len(lines))
        if not keep_blank and not all(filled := [line.strip(WHITESPACE) for line in lines]):
            numbers, lines = list(compress(numbers, filled)), list(compress(lines, filled))
        yield Rows(("text",), numbers, list(zip(lines)), lines)


def _read_table(source: Source, layout: Layout, keep_blank: bool, size: int) -> Iterator[Rows]:
    where, wanted = source_name(source), {"column": 1, **layout.columns}
    table = open_table(source, list(wanted.items()), layout.format, layout.header, layout.sheet, may_stop_short=False)
    if layout.column is None and len(table.header) > 1:
        shown = table.header if table.has_header else table.head[0][1]
        problem = f"has {len(table.header)} columns ({list_columns(shown)})"
        raise BornlmError(f"{where} {problem}; pick one with `column`, by its name or number")
    positions = dict(zip(wanted, table.positions, strict=True))
    text, counts, group = positions["column"], positions.get("counts"), positions.get("group")
    if not table.has_header and layout.format is None:
        check_no_header(table.head, [text], table.format, source)
    first_counts = [cells[counts] for _, cells in table.head if counts is not None and counts < len(cells)]
    marks, total = decimal_marks(first_counts, table.delimiter), 0.0

    kept = (row for row in table.rows if keep_blank or row[1][text].strip(WHITESPACE))
    for numbers, rows in batches(kept, size):
        weights = groups = None
        if counts is not None:
            cells = [row[counts].strip() or ("0" if is_blank(row) else "") for row in rows]
            values = parse_numbers(cells, marks, numbers, lambda _: "the count", source, signed=False)
            total += values.sum()
            if len(rows) > 2 and any(map(_TOTAL.fullmatch, rows[-1])) and isclose(2 * values[-1], total, rel_tol=1e-3):
                raise error_at(source, numbers[-1], "this row is the total of the counts above it; remove it")
            weights = (np.log1p(values) if layout.log_counts else values).tolist()
        if group is not None:  # a row with no key is in a group of its own
            groups = [row[group].strip() or f"\0{number}" for number, row in zip(numbers, rows, strict=True)]
        yield Rows(table.header, numbers, rows, [row[text].replace("\n", " ") for row in rows], weights, groups)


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


def _fasta_records(source: Source, size: int, cut: bool) -> Iterator[Record]:
    """A record is a line `>id description`, then its sequence on any number of lines."""
    start, name, kind, latest = 0, "", "", 0
    pieces: list[str] = []
    for first, lines in read_blocks(source, size, cut):
        for number, line in enumerate(map(str.strip, lines), first):
            kind, latest = kind if number == latest else line[:1], number
            if kind == ">" and number != start:
                if start:
                    yield start, (name, "".join(pieces))
                start, name, pieces = number, "".join(line[1:].split()[:1]), []
            elif line and kind not in (">", ";"):
                if not start:
                    problem = f'FASTA starts with ">", not {quote(line)}; for a sequence a line, say `format="text"`'
                    raise error_at(source, number, problem)
                if ">" in line:
                    raise error_at(source, number, 'a ">" inside a sequence; start each record on a new line')
                pieces += line.split()
        if cut and sum(map(len, pieces)) >= size:  # so long a part is the last of its batch
            yield start, (name, "".join(pieces))
            pieces = []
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
