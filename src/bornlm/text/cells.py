"""Splitting the lines of a TSV or CSV into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bornlm.errors import BornlmError, Source, error_at, source_name

# The number of the line on which a row starts, and its cells.
Cells = tuple[int, list[str]]

NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*")

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_TSV_CELL = re.compile(rf"(?:({_QUOTED})|([^\t]*))\t")


def usual_width(rows: Iterable[list[str]]) -> int:
    """The most common number of cells, or on a tie the larger, among the rows that are not blank."""
    widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
    return max(widths, key=lambda width: (widths[width], width), default=1)


def csv_delimiter(head: list[str], source: Source) -> str:
    """The comma, semicolon or tab that splits the first lines most evenly."""
    bare = [line for line in re.sub(_QUOTED, "_", "\n".join(head)).split("\n") if line.strip()]
    even = {}
    for delimiter in "\t;,":
        rows = [line.split(delimiter) for line in bare]
        if (width := usual_width(rows)) > 1:
            even[delimiter] = sum(len(cells) == width for cells in rows)
    best = [delimiter for delimiter in even if even[delimiter] == max(even.values())]
    if best == [";", ","] and not _commas_are_decimal(bare):
        problem = "both commas and semicolons could separate the columns; add a header row, or save it as TSV"
        raise BornlmError(f"{source_name(source)}: {problem}")
    return best[0] if best else ","


def _commas_are_decimal(lines: list[str]) -> bool:
    return all(NUMBER.fullmatch(cell) for line in lines for cell in line.split(";") if "," in cell)


def csv_cells(lines: Iterator[str], head: list[str], delimiter: str, source: Source) -> Iterator[Cells]:
    csv.field_size_limit(2**31 - 1)
    text = re.sub(_QUOTED, "_", "\n".join(head))
    spaced = text.count(delimiter + " ") == text.count(delimiter) > 0
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        problem = f'not valid CSV ({error}); a cell that holds a " goes in quotes, with that " doubled'
        raise error_at(source, number, problem) from None


def tsv_cells(lines: Iterator[str], head: list[str], source: Source) -> Iterator[Cells]:
    """A quote is a plain symbol, as in WikiPron, except where only a CSV writer would have put it.

    That is around a cell with a tab, a line break or doubled quotes, or around every text cell of the file.
    """
    rows = [line.split("\t") for line in head]
    width = usual_width([cells for cells in rows if len(cells) > 1 and '"' not in "".join(cells)] or rows)
    words = [cell for cells in rows for cell in cells if cell and not NUMBER.fullmatch(cell)]
    all_quoted = bool(words) and sum(cell[0] == '"' == cell[-1] for cell in words) > 0.9 * len(words)
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        cells = line.split("\t")
        if '"' in line:
            if len(cells) < width and cells[-1].startswith('"') and cells[-1].count('"') % 2:
                line = _close_quote(line, numbered, source, number)
            unquoted = [
                plain if not quoted else _unquote(quoted, all_quoted)
                for quoted, plain in _TSV_CELL.findall(line + "\t")
            ]
            if len(unquoted) == width or len(cells) != width:
                cells = unquoted
        yield number, cells


def _close_quote(line: str, numbered: Iterator[tuple[int, str]], source: Source, number: int) -> str:
    """A row that stops short inside a quoted cell goes on in the next lines."""
    for _, more in numbered:
        line += "\n" + more
        if line.count('"') % 2 == 0:
            return line
    raise error_at(source, number, "the row is short of columns, and its last cell opens a quote that is never closed")


def _unquote(cell: str, always: bool) -> str:
    inside = cell[1:-1]
    return inside.replace('""', '"') if always or not inside or re.search('["\t\r\n]', inside) else cell
