"""Opening a TSV, a CSV or a workbook. Corpora, pairs, n-best lists and references all find their columns here."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, tee

from bornlm.errors import BornlmError, Source, check_choice, error_at, source_name, yes_or_no
from bornlm.text.readers.cells import DELIMITERS, csv_cells, csv_delimiter, evident_delimiter, tsv_cells, usual_width
from bornlm.text.readers.headers import find_column, find_header, has_names
from bornlm.text.readers.layout import TABLES, Column, checked_column, format_by_name
from bornlm.text.readers.lines import read_lines
from bornlm.text.readers.rows import Cells
from bornlm.text.vocabulary import WHITESPACE

# The separator, the header and the width are settled on this many rows.
HEAD = 200

Splitter = Callable[[int], Iterator[Cells]]  # given the header's width, or 0, it reads the rows; it is called twice
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^\r"])"?[\t,;]*', re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    format: str
    delimiter: str
    has_header: bool
    header: tuple[str, ...]  # the names, or else column1, column2, ...
    positions: list[int]  # of the columns that were asked for, from 0
    head: list[Cells]  # the first rows of data that are not blank
    rows: Iterator[Cells]  # all rows of data, each as wide as the header

    def columns(self) -> tuple[list[int], list[list[str]]]:
        """The line numbers of the rows that are not blank, and their cells in each column that was asked for."""
        rows = [row for row in self.rows if row[1][0].strip() or not is_blank(row[1])]
        return [number for number, _ in rows], [[cells[position] for _, cells in rows] for position in self.positions]


def open_table(
    source: Source,
    wanted: Sequence[tuple[str, Column]],
    format: str | None = None,
    header: bool = False,
    sheet: str | None = None,
    may_stop_short: bool = True,
) -> Table:
    """`wanted` holds each column beside the argument that asks for it. A name implies a header.

    A row may stop short, as when an editor strips the tab before an empty last cell; its other cells are empty.
    """
    check_choice("format", "tsv" if format is None else format, TABLES)
    wanted = [(argument, checked_column(argument, column)) for argument, column in wanted]
    columns = [column for _, column in wanted]
    names = [column for column in columns if isinstance(column, str)]
    if sheet is not None or (format or format_by_name(source)) == "xlsx":
        from bornlm.spreadsheets import read_sheet

        cells = read_sheet(source, sheet, lambda row: has_names(row, names))
        format, delimiter, split = "xlsx", "\t", lambda header_width: iter(cells)
    else:
        format, delimiter, split = _open_text(source, columns, format)
    head = list(islice((row for row in split(0) if not is_blank(row[1])), HEAD))
    if has_header := bool((yes_or_no("header", header) or names) and head):
        skipped, titles = find_header(head, names)
    else:
        # In a CSV, a row that is wider than the others has an unquoted separator.
        rows = [cells for _, cells in head]
        width = max(map(len, rows), default=1) if delimiter == "\t" else usual_width(rows)
        skipped, titles = 0, [f"column{index + 1}" for index in range(width)]
    positions = [find_column(tuple(titles), *each, source) if head else 0 for each in wanted]
    data = dropwhile(lambda row: row[0] <= skipped, split(len(titles) * has_header))
    fitted = _fit(data, len(titles), 0 if may_stop_short else max(positions) + 1, source)
    head = [row for row in head if row[0] > skipped]
    return Table(format, delimiter, has_header, tuple(titles), positions, head, fitted)


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(WHITESPACE)


def _open_text(source: Source, columns: list[Column], format: str | None) -> tuple[str, str, Splitter]:
    lines = read_lines(source)
    start = list(islice(lines, HEAD))
    if stated := start and _EXCEL_SEPARATOR.fullmatch(start[0]):
        del start[0]
    format, delimiter = ("csv", stated[1]) if stated else _choose_format(start, columns, format, source)
    passes = list(tee(chain(start, lines)))
    if format == "tsv":
        return format, delimiter, lambda header_width: tsv_cells(passes.pop(), header_width)
    return format, delimiter, lambda _: csv_cells(passes.pop(), start, delimiter, source, 1 + bool(stated))


def _choose_format(start: list[str], columns: list[Column], stated: str | None, source: Source) -> tuple[str, str]:
    """The format and its separator. A supposed TSV with no tab in it may plainly be a CSV."""
    if (stated or format_by_name(source)) == "csv":
        return "csv", csv_delimiter(start, source)
    if stated or any("\t" in line.rstrip() for line in start) or not (delimiter := evident_delimiter(start)):
        return "tsv", "\t"
    if any(column != 1 and not has_names(start, [str(column)]) for column in columns):
        return "csv", csv_delimiter(start, source)
    problem = f"its columns seem to be separated by {DELIMITERS[delimiter]}, not tabs"
    raise BornlmError(f'{source_name(source)}: {problem}; say `format="csv"` (or `format="tsv"` to insist)')


def _fit(rows: Iterator[Cells], width: int, needed: int, source: Source) -> Iterator[Cells]:
    """Rows of exactly `width` cells. Only cells that are empty or not needed may be extra or missing."""
    for number, cells in rows:
        if len(cells) != width:
            if not is_blank(cells[width:]):
                problem = f"{len(cells)} cells in a table of {width}; put a cell that holds the separator in quotes"
                raise error_at(source, number, problem)
            if cells and cells[0].endswith('"') and cells[0].count('"') % 2 and len(cells) < width:
                raise error_at(source, number, 'a quoted cell from the line above ends here; say `format="csv"`')
            if len(cells) < needed and not is_blank(cells):
                hint = '; if a quoted cell holds a line break, say `format="csv"`' * cells[-1].startswith('"')
                raise error_at(source, number, f"column {needed} is missing: the row ends at column {len(cells)}{hint}")
            cells = (cells + [""] * width)[:width]
        yield number, cells
