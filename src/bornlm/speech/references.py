"""Reading what hypotheses are judged by: reference transcripts, and a map of symbols."""

import re
from collections.abc import Iterable

from bornlm.errors import BornlmError, error_at, quote, whole_number
from bornlm.text import TOKEN, Layout, Source, read_lines, read_rows, source_name
from bornlm.text.readers.headers import has_names
from bornlm.text.readers.layout import TABLES, format_by_name
from bornlm.text.readers.tables import is_blank, open_table

# For each key, its line's number and the rest of that line.
Keyed = dict[str, tuple[int, str]]


def read_keyed(source: Source) -> Keyed:
    """A Kaldi text archive, in which each line is a key and then a value."""
    blocks = read_rows(source, Layout(format="kaldi"))
    return _by_key((row for rows in blocks for row in zip(rows.line_numbers, rows.fields, strict=True)), source)


def read_references(source: Source) -> dict[str, str]:
    """Lines of `id text`; or, by its extension, a table with the columns `id` and `text`, or with just two."""
    format = format_by_name(source)
    if format not in TABLES:
        keyed = read_keyed(source)
    else:
        head = [cells for _, cells in open_table(source, [("id", 1)], format).head]
        named = any(has_names(cells, ["id", "text"]) for cells in head[:20])
        if not named and head and (max(map(len, head)) < 2 or not all(is_blank(cells[2:]) for cells in head)):
            raise BornlmError(f"{source}: a table of references has just two columns, or ones named id and text")
        wanted = [("references", "id" if named else 1), ("references", "text" if named else 2)]
        numbers, (ids, texts) = open_table(source, wanted).columns()
        keyed = _by_key(zip(numbers, zip(map(str.strip, ids), texts, strict=True), strict=True), source)
    return {key: text for key, (_, text) in keyed.items()}


def _by_key(rows: Iterable[tuple[int, tuple[str, ...]]], source: Source) -> Keyed:
    keyed: Keyed = {}
    for number, (key, value) in rows:
        if (first := keyed.setdefault(key, (number, value)))[1] != value:
            raise error_at(source, number, f"{quote(key)} is also on line {first[0]}, with another value")
    return keyed


def read_symbol_map(source: Source, from_column: int = 1, to_column: int | None = None) -> dict[str, str]:
    """From the symbols in one column, counted from 1, to those in another, by default the last.

    A symbol with nothing in the target column maps to "", which deletes it.
    """
    where = source_name(source)
    format = format_by_name(source)
    if format in ("csv", "xlsx"):
        lines = [(number, "\t".join(cells)) for number, cells in open_table(source, [("from_column", 1)]).rows]
    else:
        lines = list(enumerate(read_lines(source), 1))
    rows = [(number, fields) for number, line in lines if (fields := TOKEN.findall(line))]
    if not rows:
        raise BornlmError(f"{where} holds no symbols")
    if all(len(fields) == 1 and re.search(".[,;].", fields[0]) for _, fields in rows):
        raise BornlmError(f"{where}: put spaces or tabs between the columns, or give the file a name that ends in .csv")
    width = max(2, *(len(fields) for _, fields in rows))
    from_column = whole_number("`from_column`", from_column, 1)
    to_column = width if to_column is None else whole_number("`to_column`", to_column, 1)
    if max(from_column, to_column) > width or from_column == to_column:
        raise BornlmError(f"{where} has {width} columns, so it cannot map column {from_column} to column {to_column}")
    widest = [number for number, fields in rows if len(fields) == width]
    if 2 * len(widest) < sum(len(fields) > 1 for _, fields in rows):  # its width would delete most symbols
        raise error_at(
            source, widest[0], f"most lines have fewer than these {width} columns; remove titles or comments"
        )
    pairs = []
    for number, line in lines:
        cells = [cell.strip() for cell in line.split("\t")]  # only tabs can show an empty cell before a filled one
        fields = TOKEN.findall(line)
        fields = cells if len(cells) == width and list(filter(None, cells)) == fields else fields + [""] * width
        if fields[from_column - 1]:
            pairs.append((number, (fields[from_column - 1], fields[to_column - 1])))
    return {symbol: target for symbol, (_, target) in _by_key(pairs, source).items()}
