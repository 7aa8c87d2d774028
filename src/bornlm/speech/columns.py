"""Reading several named columns of a table, and the costs in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import error_at, quote
from bornlm.text import Format, Layout, Source, read_rows
from bornlm.text.cells import NUMBER
from bornlm.text.counts import decimal_marks
from bornlm.text.headers import find_columns
from bornlm.text.layout import TABLES

# A name, or a number from 1.
Column = str | int


@dataclass(frozen=True)
class _Flagged(Layout):
    """A layout whose one column is named in messages by another flag than --column."""

    flag: str = field(default="--column", kw_only=True)

    @property
    def columns(self) -> dict[str, Column]:
        return {self.flag: super().columns["--column"]}


def table_format(source: Source) -> Format:
    by_extension = Layout().format_of(source)
    return by_extension if by_extension in TABLES else "tsv"


def read_columns(
    source: Source, wanted: Sequence[tuple[str, Column]], format: Format | None = None, header: bool = False
) -> tuple[list[int], list[list[str]]]:
    """The line numbers of the rows that are not blank, and their cells in each (flag, column).

    A row may stop short, as when an editor strips the tab before an empty last cell; its other cells are empty.
    """
    layouts = [_Flagged(column=column, flag=flag) for flag, column in wanted]
    named = [layout for layout in layouts if isinstance(layout.columns[layout.flag], str)]
    first = (named or layouts)[0]
    layout = _Flagged(format or table_format(source), column=first.column, header=header, flag=first.flag)
    numbers: list[int] = []
    cells: list[list[str]] = [[] for _ in wanted]
    for rows in read_rows(source, layout, every_row=True):
        filled = [i for i, row in enumerate(rows.fields) if row[0].strip() or "".join(row).strip()]
        numbers += map(rows.line_numbers.__getitem__, filled)
        for column, each in zip(cells, layouts if filled else (), strict=False):
            position = find_columns(rows.header, each, source)[each.flag]
            column += [rows.fields[i][position] for i in filled]
    return numbers, cells


def parse_costs(cells: Sequence[str], numbers: Sequence[int], ids: Sequence[str], name: str, source: Source) -> Array:
    """Finite numbers of either sign. A decimal comma is read only if the column shows that it is one."""
    joined = "".join(cells)
    commas = "," in joined and "." not in joined and "," in decimal_marks([c.strip("+- ") for c in cells], "\t")
    plain = [cell.replace(",", ".") for cell in cells] if commas else cells
    try:
        costs = np.fromiter(map(float, plain), float, len(plain))
    except ValueError:
        costs = np.array([float(cell) if "," not in cell and NUMBER.fullmatch(cell) else math.nan for cell in plain])
    for row in np.flatnonzero(~np.isfinite(costs))[:1]:
        cell = cells[row].strip()
        problem = f"is {quote(cell)}, not a finite number" if cell else "is missing"
        advice = "; write it with a decimal point and no thousands separator" * ("," in cell)
        raise error_at(source, numbers[row], f"the {name} of {quote(ids[row])} {problem}{advice}")
    return costs
