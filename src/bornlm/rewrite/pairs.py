"""Reading sentence pairs from two columns of a table, or from a pronouncing dictionary."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, get_args

from bornlm.errors import BornlmError, Source, check_choice, error_at, quote, source_name, yes_or_no
from bornlm.text.readers.headers import check_no_header
from bornlm.text.readers.layout import Column, format_by_name
from bornlm.text.readers.lexicons import lexicon_records
from bornlm.text.readers.lines import read_lines
from bornlm.text.readers.tables import is_blank, open_table
from bornlm.text.vocabulary import WHITESPACE

PairFormat = Literal["tsv", "csv", "xlsx", "lexicon"]

_LEXICON_ORDERS = (["1", "2"], ["2", "1"])
_LEXICON_NAMES = re.compile(r"(lexicon\.txt|cmudict([-.]\d\.\d+\w?)?(\.txt)?)(\.gz)?", re.IGNORECASE)
_TOO_WIDE = 'pick two with `columns`, or give `format="lexicon"` for a pronouncing dictionary'


def read_pairs(
    source: Source, *, format: PairFormat | None = None, header: bool = False, columns: Sequence[Column] | None = None
) -> list[tuple[str, str]]:
    """The (source, target) of each row that is not blank.

    A file is a TSV unless `format` or its extension says otherwise. `columns` picks two of a wider table, by number
    from 1 or by name; a name implies a header.
    """
    if columns is not None and (isinstance(columns, str) or not isinstance(columns, Sequence) or len(columns) != 2):
        raise BornlmError("`columns` takes two names or numbers, the source's and the target's")
    check_choice("format", "tsv" if format is None else format, get_args(PairFormat))
    header = yes_or_no("header", header)
    pairs = (
        _lexicon_pairs(source, header, columns)
        if is_lexicon(source, format, header, columns)
        else _table_pairs(source, format, header, columns)
    )
    if not pairs:
        raise BornlmError(f"{source_name(source)} holds no pairs")
    return pairs


def is_lexicon(source: Source, format: str | None, header: bool, columns: Sequence[Column] | None) -> bool:
    """Without a `format`, the names under which lexicons are published tell, unless the options describe a table."""
    if format is not None or header or _order(columns) not in _LEXICON_ORDERS:
        return format == "lexicon"
    return format_by_name(source) == "lexicon" or bool(_LEXICON_NAMES.fullmatch(PurePath(source_name(source)).name))


def _order(columns: Sequence[Column] | None) -> list[str]:
    return [str(column).strip() for column in columns or (1, 2)]


def _lexicon_pairs(source: Source, header: bool, columns: Sequence[Column] | None) -> list[tuple[str, str]]:
    if header or _order(columns) not in _LEXICON_ORDERS:
        raise BornlmError("a lexicon has no header, and its `columns` are 1 for the word and 2 for its phones")
    pairs = [(word, phones) for _, (word, phones) in lexicon_records(read_lines(source), source, keep_blank=False)]
    return pairs if _order(columns)[0] == "1" else [(phones, word) for word, phones in pairs]


def _table_pairs(
    source: Source, format: str | None, header: bool, columns: Sequence[Column] | None
) -> list[tuple[str, str]]:
    table = open_table(source, [("columns", column) for column in columns or (1,)], format, header)
    first, second = table.positions if columns else (0, 1)
    if not table.has_header and format is None:
        check_no_header(table.head, [first, second], table.format, source)
    pairs = []
    for line, cells in table.rows:
        if columns is None and len(cells) > 2 and not is_blank(cells[2:]):
            raise error_at(source, line, f"a pair has two cells, and this row has more; {_TOO_WIDE}")
        pair = cells[first].strip(WHITESPACE), [*cells, ""][second].strip(WHITESPACE)
        if all(pair):
            pairs.append(pair)
        elif not is_blank(cells):
            advice = (
                "write a source, the separator and a target, skip titles with `header=True`, "
                'or give `format="lexicon"` for a pronouncing dictionary'
            )
            raise error_at(source, line, f"{quote(' '.join(cells).strip())} is not a pair; {advice}")
    return pairs
