"""Reading the columns of a TSV or CSV."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from bornlm.errors import BornlmError, Source, error_at
from bornlm.text.cells import Cells, csv_cells, csv_delimiter, tsv_cells, usual_width
from bornlm.text.counts import decimal_marks, parse_count
from bornlm.text.headers import check_no_header, find_columns, find_header
from bornlm.text.layout import Layout
from bornlm.text.lines import WHITESPACE, read_lines
from bornlm.text.rows import Rows, batches

# The delimiter, the header and the width are settled on this many rows.
HEAD = 200


def read_table(source: Source, layout: Layout, keep_blank: bool, size: int) -> Iterator[Rows]:
    delimiter, rows = _split(source, layout)
    start: list[Cells] = []
    head: list[Cells] = []
    for row in rows:
        start.append(row)
        if not _is_blank(row[1]):
            head.append(row)
        if len(head) == HEAD:
            break
    if not head:
        blank = [number for number, _ in start if keep_blank]
        yield Rows(("column1",), blank, [("",)] * len(blank), [""] * len(blank))
        return

    if found := find_header(head, layout, source):
        header = tuple(found[1])
        start, head = ([row for row in part if row[0] > found[0]] for part in (start, head))
    else:
        # In a CSV, a row that is wider than the others has an unquoted delimiter.
        cells = [cells for _, cells in head]
        width = max(map(len, cells)) if delimiter == "\t" else usual_width(cells)
        header = tuple(f"column{index + 1}" for index in range(width))
    columns = find_columns(header, layout, source)
    text, counts, group = columns["--column"], columns.get("--counts"), columns.get("--group")
    if not found and layout.format is None:
        check_no_header(head, text, source)
    first_counts = [cells[counts] for _, cells in head if counts is not None and counts < len(cells)]
    marks = decimal_marks(first_counts, delimiter)

    fitted = _fit(chain(start, rows), len(header), max(columns.values()) + 1, source)
    kept = (row for row in fitted if keep_blank or row[1][text].strip(WHITESPACE))
    for batch in batches(((sum(map(len, row[1])), row) for row in kept), size):
        weights = None if counts is None else [_weight(row, counts, marks, source) for row in batch]
        yield Rows(
            header,
            [number for number, _ in batch],
            [tuple(cells) for _, cells in batch],
            [cells[text].replace("\n", " ") for _, cells in batch],
            list(map(math.log1p, weights)) if weights and layout.log_counts else weights,
            # A row with no key is in a group of its own.
            None if group is None else [cells[group].strip() or f"\0{number}" for number, cells in batch],
        )


def _split(source: Source, layout: Layout) -> tuple[str, Iterator[Cells]]:
    lines = read_lines(source)
    head = list(islice(lines, HEAD))
    if layout.format_of(source) == "tsv":
        return "\t", tsv_cells(chain(head, lines), head, source)
    delimiter = csv_delimiter(head, source)
    return delimiter, csv_cells(chain(head, lines), head, delimiter, source)


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(WHITESPACE)


def _fit(rows: Iterator[Cells], width: int, needed: int, source: Source) -> Iterator[Cells]:
    """Rows of exactly `width` cells. Only cells that are empty or not needed may be extra or missing."""
    for number, cells in rows:
        if len(cells) != width:
            if not _is_blank(cells[width:]):
                problem = f"{len(cells)} cells in a table of {width}; put a cell that holds the separator in quotes"
                raise error_at(source, number, problem)
            if len(cells) < needed and not _is_blank(cells):
                raise error_at(source, number, f"column {needed} is missing: the row ends at column {len(cells)}")
            cells = (cells + [""] * width)[:width]
        yield number, cells


def _weight(row: Cells, column: int, marks: set[str], source: Source) -> float:
    number, cells = row
    try:
        return parse_count(cells[column], marks)
    except BornlmError as error:
        if _is_blank(cells):
            return 0.0
        raise error_at(source, number, str(error)) from None
