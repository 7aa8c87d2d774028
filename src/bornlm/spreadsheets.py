"""Reading a sheet of an Excel workbook as text, and writing a table as one. Both need the xlsx extra."""

import io
import re
import sys
import warnings
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

from bornlm.errors import BornlmError, BornlmWarning, Source, check_type, quote, source_name
from bornlm.extras import require
from bornlm.replacing import FileKind, PathLike, check_writable, replace_file

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1 << 20, 1 << 14, 32_767  # Excel's limits

RowTest = Callable[[list[str]], bool]

_WORKBOOK_FILE = FileKind("a workbook", b"PK\x03\x04")
_HEADER_DEPTH = 50  # rows
_AUTHOR = "bornlm"
# A number that a cell can show just as it is written: no leading zeros, and no more digits than Excel keeps.
_PLAIN_NUMBER = re.compile(r"-?(?=[\d.]{1,15}(?:e|$))(?:0|[1-9]\d*)(?:\.(\d+))?(e[-+]\d\d)?", re.ASCII)


def read_sheet(source: Source, sheet: str | None, is_header: RowTest) -> list[tuple[int, list[str]]]:
    """Each row's number and cells, from A1 on. Without a name, the sheet is the first visible one with a header."""
    calamine, where = require("python_calamine", "xlsx"), source_name(source)
    check_type("`sheet`", sheet, str | None, "a sheet's name")
    try:
        data = sys.stdin.buffer.read() if str(source) == "-" and sys.stdin else Path(source).read_bytes()
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _choose_sheet(workbook, sheet, is_header, where, calamine)
        rows = _open(workbook, name).to_python(skip_empty_area=False, preserve_errors=True) if name else []
    except OSError as error:
        raise BornlmError(f"cannot read {where}: {error.strerror or error}") from None
    except calamine.CalamineError as error:
        raise BornlmError(f"{where} is not a workbook that can be read ({error}); save it again as .xlsx") from None
    errors = [(number, cell) for number, row in enumerate(rows, 1) for cell in row if type(cell) is calamine.CellError]
    if errors:
        first = f"the first is {errors[0][1].value} in row {errors[0][0]}"
        message = f"{where}: cells that hold an error are read as empty; there are {len(errors):,}, and {first}"
        warnings.warn(message, BornlmWarning, stacklevel=2)
    return [
        (number, ["" if type(cell) is calamine.CellError else _text(cell) for cell in row])
        for number, row in enumerate(rows, 1)
    ]


def _choose_sheet(workbook: Any, wanted: str | None, is_header: RowTest, where: str, calamine: Any) -> str | None:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is not None:
        if named := [sheet.name for sheet in sheets if _text(sheet.name).casefold() == _text(wanted).casefold()]:
            return named[0]
        raise BornlmError(f"{where} has no sheet {quote(wanted)}, only {', '.join(quote(s.name) for s in sheets)}")
    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if len(visible) < 2:
        return next(iter(visible), None)
    heads = {name: _open(workbook, name).to_python(nrows=_HEADER_DEPTH) for name in visible}
    fitting = [name for name, head in heads.items() if any(is_header(list(map(_text, row))) for row in head)]
    chosen, *others = fitting or [name for name, head in heads.items() if head] or visible[:1]
    if others:
        message = f"{where}: read the sheet {quote(chosen)}, and not {', '.join(map(quote, others))}"
        warnings.warn(f"{message}; `sheet` chooses another", BornlmWarning, stacklevel=2)
    return chosen


def _open(workbook: Any, name: str) -> Any:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _text(cell: object) -> str:
    """As a line of a text file would hold it. Excel stores every number as a float."""
    if isinstance(cell, str):
        return normalize("NFC", cell.replace("\r\n", "\n").replace("\ufeff", "").replace("\0", ""))
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def check_workbook_writable(path: PathLike) -> None:
    """Call it before long work. Only a workbook that bornlm wrote, and that nobody has saved since, is replaced."""
    require("xlsxwriter", "xlsx")
    target = check_writable(path, _WORKBOOK_FILE)
    if Path(path).suffix.lower() != ".xlsx":
        raise BornlmError(f"cannot write {path}: Excel opens a workbook only if its name ends in .xlsx")
    if target.exists() and target.stat().st_size:
        with suppress(BadZipFile, KeyError), ZipFile(target) as archive:
            if f"<cp:lastModifiedBy>{_AUTHOR}<".encode() in archive.read("docProps/core.xml"):
                return
        raise BornlmError(f"{path} was last saved by another program, so it is left alone; choose another name")


def write_workbook(
    path: PathLike, header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Container[str]
) -> None:
    """Every cell is text, never a formula, except for plain numbers in the columns that `numbers` names."""
    check_workbook_writable(path)
    data = io.BytesIO()
    workbook = require("xlsxwriter", "xlsx").Workbook(data, {"in_memory": True})
    workbook.set_properties({"author": _AUTHOR, "created": datetime(2000, 1, 1)})  # so that a seed repeats the file
    sheet, text = workbook.add_worksheet(), workbook.add_format({"num_format": "@"})
    decimals = [workbook.add_format({"num_format": f"{0:.{places}f}"}) for places in range(15)]
    numeric, widths = [name in numbers for name in header], list(map(len, header))
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(header):
        sheet.write_string(0, column, name, workbook.add_format({"bold": True}))
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            widths[column] = max(widths[column], len(cell))
            if numeric[column] and (number := _PLAIN_NUMBER.fullmatch(cell)):
                failed = sheet.write_number(
                    row, column, float(cell), None if number[2] else decimals[len(number[1] or "")]
                )
            else:
                failed = cell and sheet.write_string(row, column, cell, text)
            if failed:
                limits = f"{MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and {LONGEST_CELL:,} characters a cell"
                raise BornlmError(f"cannot write row {row + 1:,} of {path}: a sheet holds at most {limits}")
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width, 60) + 2)
    workbook.close()
    replace_file(path, data.getvalue(), _WORKBOOK_FILE)
