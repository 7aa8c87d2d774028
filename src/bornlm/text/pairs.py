"""Reading sentence pairs from two columns of a TSV or CSV."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.formats import read_rows
from bornlm.text.layout import Layout
from bornlm.text.lines import WHITESPACE

TableFormat = Literal["tsv", "csv"]

# Used only to word an error.
_USUAL_NAMES = frozenset({"source", "target", "src", "tgt", "trg", "input", "output", "original", "translation"})


class _Row(NamedTuple):
    line: int
    source: str
    target: str


def read_pairs(
    source: Source,
    *,
    format: TableFormat | None = None,
    header: bool = False,
    columns: Sequence[str | int] | None = None,
) -> list[tuple[str, str]]:
    """The (source, target) of each row that is not blank.

    A file is a TSV unless `format` or its extension says CSV. `columns` picks two of a wider table, by number
    from 1 or by name; a name implies a header.
    """
    if columns is not None and (isinstance(columns, str) or len(columns) != 2):
        raise BornlmError("--columns takes two names or numbers, the source's and the target's, as in 1,2")
    chosen = [str(column).strip() for column in columns or (1, 2)]
    names = [column for column in chosen if not column.isdecimal()]
    table = format or ("csv" if Layout().format_of(source) == "csv" else "tsv")
    header = header or bool(names)
    rows = []
    for block in read_rows(source, Layout(table, column=1, header=header), every_row=True):
        first, second = (_position(column, block.header, source) if columns else int(column) - 1 for column in chosen)
        for line, fields in zip(block.line_numbers, block.fields, strict=True):
            cells = [cell.strip(WHITESPACE) for cell in (*fields, "")]
            if columns is None and any(cells[2:]):
                problem = "a pair has two cells, and this row has more; if the file does, pick two, as in --columns 1,2"
                raise error_at(source, line, problem)
            if cells[first] and cells[second]:
                rows.append(_Row(line, cells[first], cells[second]))
            elif any(cells):
                raise error_at(source, line, _no_pair(" ".join(filter(None, cells)), table))
    if not rows:
        raise BornlmError(f"{source_name(source)} holds no pairs")
    if not header and format is None and _is_header(rows):
        shown = quote(f"{rows[0].source} {rows[0].target}")
        problem = f"{shown} looks like a header; skip it with --header (if it is a pair, say --format {table})"
        raise error_at(source, rows[0].line, problem)
    return [(row.source, row.target) for row in rows]


def _position(column: str, header: tuple[str, ...], source: Source) -> int:
    names = [name.strip().casefold() for name in header]
    if column.isdecimal() and 1 <= int(column) <= len(header):
        return int(column) - 1
    if names.count(column.casefold()) == 1:
        return names.index(column.casefold())
    listing = ", ".join(map(quote, header[:12]))
    raise BornlmError(f"{source_name(source)}: --columns {column} is not one of its columns, which are {listing}")


def _no_pair(text: str, table: str) -> str:
    separator = "a tab" if table == "tsv" else "the separator"
    hint = " (for commas or semicolons, say --format csv)" * (table == "tsv" and any(mark in text for mark in ",;"))
    return f"{quote(text)} is not a pair; write a source, {separator} and a target{hint}, or skip titles with --header"


def _is_header(rows: list[_Row]) -> bool:
    """Usual column names, or two lone words above nothing but sentences."""
    (_, *first), *rest = rows[:200]
    if all(str(cell).casefold().replace("_", " ").split(" ")[0] in _USUAL_NAMES for cell in first):
        return first[0] != first[1]
    lone = [" " not in row.source and " " not in row.target for row in rows[:200]]
    return len(rest) >= 5 and lone[0] and not any(lone[1:])
