"""Reading sentence pairs from two columns of a TSV or CSV."""

from collections.abc import Sequence

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.readers.headers import check_no_header
from bornlm.text.readers.layout import Column, TableFormat
from bornlm.text.readers.tables import is_blank, open_table
from bornlm.text.vocabulary import WHITESPACE


def read_pairs(
    source: Source, *, format: TableFormat | None = None, header: bool = False, columns: Sequence[Column] | None = None
) -> list[tuple[str, str]]:
    """The (source, target) of each row that is not blank.

    A file is a TSV unless `format` or its extension says CSV. `columns` picks two of a wider table, by number
    from 1 or by name; a name implies a header.
    """
    if columns is not None and (isinstance(columns, str) or not isinstance(columns, Sequence) or len(columns) != 2):
        raise BornlmError("`columns` takes two names or numbers, the source's and the target's")
    table = open_table(source, [("columns", column) for column in columns or (1,)], format, header)
    first, second = table.positions if columns else (0, 1)
    if not table.has_header and format is None:
        check_no_header(table.head, [first, second], table.format, source)
    pairs = []
    for line, cells in table.rows:
        if columns is None and len(cells) > 2 and not is_blank(cells[2:]):
            raise error_at(source, line, "a pair has two cells, and this row has more; pick two with `columns`")
        pair = cells[first].strip(WHITESPACE), [*cells, ""][second].strip(WHITESPACE)
        if all(pair):
            pairs.append(pair)
        elif not is_blank(cells):
            advice = "write a source, the separator and a target, and skip titles with `header=True`"
            raise error_at(source, line, f"{quote(' '.join(cells).strip())} is not a pair; {advice}")
    if not pairs:
        raise BornlmError(f"{source_name(source)} holds no pairs")
    return pairs
