"""`--xlsx`, which sends the table that a command prints to an Excel workbook instead."""

import csv
from contextlib import redirect_stdout
from typing import Annotated, Any

from typer import Exit, Option

from bornlm.cli.options import CommandFunction, keyword_option, showing_options
from bornlm.cli.output import CapturedTable, note
from bornlm.errors import BornlmError

_Xlsx = Annotated[
    str | None, Option(metavar="FILE", help="Write the table to this Excel workbook, with every symbol as text.")
]


def with_xlsx(command: CommandFunction) -> CommandFunction:
    def wrapper(xlsx: str | None, **values: Any) -> None:
        if xlsx is None:
            return command(**values)
        from bornlm.spreadsheets import MOST_ROWS, check_workbook_writable

        if values.get("as_json"):
            raise BornlmError("give --xlsx or --json, not both")
        check_workbook_writable(xlsx)
        try:
            with redirect_stdout(CapturedTable(MOST_ROWS)) as table:
                command(**values)
        except Exit:  # the table is whole, and the status tells of rows that were refused
            _save(table, xlsx)
            raise
        return _save(table, xlsx)

    return showing_options(wrapper, command, None, [keyword_option("xlsx", _Xlsx, None)])


def _save(table: CapturedTable, path: str) -> None:
    from bornlm.spreadsheets import write_workbook

    if table.numbers is None:
        raise BornlmError("with these options the command makes no table, so leave out --xlsx")
    table.seek(0)
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(table, delimiter="\t")
    write_workbook(path, next(rows), rows, table.numbers)
    note(f"Saved {path}.")
