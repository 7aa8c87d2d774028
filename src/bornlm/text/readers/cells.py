"""Splitting the lines of a TSV or CSV into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bornlm.errors import BornlmError, Source, error_at, source_name
from bornlm.text.readers.numbers import NUMBER
from bornlm.text.readers.rows import Cells

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas"}

_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_TSV_CELL = re.compile(rf"({_QUOTED.pattern}|[^\t]*)\t")


def usual_width(rows: Iterable[list[str]]) -> int:
    """The most common number of cells, or on a tie the larger, among the rows that are not blank."""
    widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
    return max(widths, key=lambda width: (widths[width], width), default=1)


def even_splits(lines: list[str]) -> dict[str, float]:
    """For each separator that makes columns of the lines, the share of them that it splits alike."""
    bare = [line for line in _QUOTED.sub("_", "\n".join(lines)).split("\n") if line.strip()]
    shares = {}
    for delimiter in DELIMITERS:
        rows = [line.split(delimiter) for line in bare]
        if (width := usual_width(rows)) > 1:
            shares[delimiter] = sum(len(cells) == width for cells in rows) / len(rows)
    return shares


def evident_delimiter(lines: list[str]) -> str | None:
    """A separator that splits nearly all the lines alike, and is neither punctuation nor a decimal comma."""
    for delimiter, share in even_splits(lines).items():
        prose = sum(bool(re.search(rf"{delimiter} [^\d\s]", line) or NUMBER.fullmatch(line)) for line in lines)
        if share > 0.9 and (delimiter == "\t" or prose < 0.2 * len(lines)):
            return delimiter
    return None


def csv_delimiter(head: list[str], source: Source) -> str:
    """The comma, semicolon or tab that splits the first lines most evenly."""
    shares = even_splits(head)
    best = [delimiter for delimiter in shares if shares[delimiter] == max(shares.values())]
    with_commas = (cell for line in head for cell in _QUOTED.sub("_", line).split(";") if "," in cell)
    if best == [";", ","] and not all(map(NUMBER.fullmatch, with_commas)):
        problem = "both commas and semicolons could separate the columns; add a header row, or save it as TSV"
        raise BornlmError(f"{source_name(source)}: {problem}")
    return best[0] if best else ","


def csv_cells(lines: Iterable[str], head: list[str], delimiter: str, source: Source, first: int) -> Iterator[Cells]:
    csv.field_size_limit(2**31 - 1)
    text = _QUOTED.sub("_", "\n".join(head))
    spaced = text.count(delimiter + " ") == text.count(delimiter) > 0
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + first
    except csv.Error as error:
        problem = f'not valid CSV ({error}); a cell that holds a " goes in quotes, with that " doubled'
        raise error_at(source, number, problem) from None


def tsv_cells(lines: Iterable[str], header_width: int = 0) -> Iterator[Cells]:
    """Each line is one row. A quote is a plain symbol, as in X-SAMPA, except where only a CSV writer would put it.

    That is around a cell with doubled quotes, around every text cell of a row, or around a tab that would make the
    row wider than the header.
    """
    for number, line in enumerate(lines, 1):
        cells = line.split("\t")
        if '"' in line:
            if 0 < header_width < len(cells):
                cells = _TSV_CELL.findall(line + "\t")
            all_quoted = all(_QUOTED.fullmatch(cell) or NUMBER.fullmatch(cell) or cell in ("", "NA") for cell in cells)
            cells = [_unquote(cell, all_quoted) if _QUOTED.fullmatch(cell) else cell for cell in cells]
        yield number, cells


def _unquote(cell: str, always: bool) -> str:
    inside = cell[1:-1]
    return inside.replace('""', '"') if always or not inside or re.search('["\t\r]', inside) else cell
