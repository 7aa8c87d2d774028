"""A corpus in a table: its sequences, counts and groups."""

import re
from collections.abc import Iterator
from math import isclose

import numpy as np

from bornlm.errors import BornlmError, Source, error_at, source_name
from bornlm.text.readers.headers import check_no_header, list_columns
from bornlm.text.readers.layout import Layout
from bornlm.text.readers.lines import WHITESPACE
from bornlm.text.readers.numbers import decimal_marks, parse_numbers
from bornlm.text.readers.rows import Fields, Rows, batches
from bornlm.text.readers.tables import is_blank, open_table

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


def read_table(source: Source, layout: Layout, keep_blank: bool, size: int) -> Iterator[Rows]:
    where, wanted = source_name(source), {"column": 1, **layout.columns}
    table = open_table(source, list(wanted.items()), layout.format, layout.header, may_stop_short=False)
    if layout.column is None and len(table.header) > 1:
        problem = f"has {len(table.header)} columns ({list_columns(table.header)})"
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
            values = _parse_counts(numbers, rows, counts, marks, where)
            total += values.sum()
            if len(rows) > 2 and any(map(_TOTAL.fullmatch, rows[-1])) and isclose(2 * values[-1], total, rel_tol=1e-3):
                raise error_at(source, numbers[-1], "this row is the total of the counts above it; remove it")
            weights = (np.log1p(values) if layout.log_counts else values).tolist()
        if group is not None:  # a row with no key is in a group of its own
            groups = [cells[group].strip() or f"\0{number}" for number, cells in zip(numbers, rows, strict=True)]
        yield Rows(table.header, numbers, rows, [cells[text].replace("\n", " ") for cells in rows], weights, groups)


def _parse_counts(lines: list[int], rows: list[Fields], column: int, marks: set[str], where: str) -> np.ndarray:
    cells = [row[column] if row[column].strip() or not is_blank(row) else "0" for row in rows]
    return parse_numbers(cells, marks, lambda row: f"{where}, line {lines[row]}: the count", signed=False)
