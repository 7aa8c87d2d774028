"""What the user says about a file, and the format that follows from that."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from typing import Literal, get_args

from bornlm.errors import BornlmError, Source, check_choice, check_type, source_name, yes_or_no

Format = Literal["text", "kaldi", "lexicon", "tsv", "csv", "xlsx", "fasta", "pautomac"]
TableFormat = Literal["tsv", "csv", "xlsx"]

# A name, or a number from 1 as an int or in digits.
Column = str | int

TABLES = get_args(TableFormat)
ENDINGS: dict[Format, tuple[str, ...]] = {
    "lexicon": (".dict", "lexiconp.txt", "lexiconp_silprob.txt"),
    "tsv": (".tsv", ".tab"),
    "csv": (".csv",),
    "xlsx": (".xlsx", ".xlsm"),
    "fasta": (".fa", ".faa", ".fas", ".fasta", ".ffn", ".fna"),
    "pautomac": (".pautomac", ".pautomac.train", ".pautomac.test"),
}


def format_by_name(source: Source) -> Format:
    name = PurePath(source_name(source)).name.lower().removesuffix(".gz")
    return next((format for format, endings in ENDINGS.items() if name.endswith(endings)), "text")


def checked_column(argument: str, column: object) -> Column:
    """A name, or a number as an int."""
    if isinstance(column, str) and not (column.strip().isdecimal() and len(column) < 20):
        return column
    if isinstance(column, bool) or not isinstance(column, str | Integral) or int(column) < 1:
        raise BornlmError(f"`{argument}` takes a column's name or its number from 1, not {column!r:.40}")
    return int(column)


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. Each field is also an option of the commands."""

    format: Format | None = None
    ids: bool = False
    column: Column | None = None
    counts: Column | None = None
    log_counts: bool = False
    group: Column | None = None
    header: bool = False
    keep_empty: bool = False
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_choice("format", "text" if self.format is None else self.format, get_args(Format))
        for name in ("ids", "log_counts", "header", "keep_empty"):
            yes_or_no(name, getattr(self, name))
        if self.ids and self.format not in (None, "kaldi", "lexicon"):
            raise BornlmError(f'`ids=True` cannot go with `format="{self.format}"`')
        if self.log_counts and self.counts is None:
            raise BornlmError("`log_counts=True` needs `counts`, the column that holds them")
        if (self.columns or self.header) and (self.ids or self.format not in (None, *TABLES)):
            other = "ids=True" if self.ids else f'format="{self.format}"'
            raise BornlmError(f"`{next(iter(self.columns), 'header')}` is for a table, so it cannot go with `{other}`")

    @property
    def columns(self) -> dict[str, Column]:
        """The columns that are asked for, by the name of their field."""
        given = {"column": self.column, "counts": self.counts, "group": self.group}
        return {name: checked_column(name, column) for name, column in given.items() if column is not None}

    def format_of(self, source: Source) -> Format:
        """The fields decide, and then the file's name."""
        by_name = format_by_name(source)
        if self.format is not None or self.sheet is not None:
            return self.format or "xlsx"
        if by_name == "lexicon" and self.columns in ({}, {"column": 2}) and not self.header:
            return by_name  # a lexicon's second column is its phones, whatever numbers lie before them
        if self.ids and by_name != "xlsx":
            return "kaldi"
        return "tsv" if (self.columns or self.header) and by_name not in TABLES else by_name


def checked_layout(layout: Layout | None) -> Layout:
    check_type("`layout`", layout, Layout | None, 'a Layout, such as Layout(column="ipa")')
    return layout or Layout()
