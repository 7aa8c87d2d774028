"""What the user says about a file: the input flags, and the format that follows from them."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, get_args

from bornlm.errors import BornlmError, Source

Format = Literal["text", "kaldi", "tsv", "csv", "fasta", "pautomac"]

TABLES = ("tsv", "csv")
EXTENSIONS: dict[str, Format] = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".fa": "fasta",
    ".faa": "fasta",
    ".fas": "fasta",
    ".fasta": "fasta",
    ".ffn": "fasta",
    ".fna": "fasta",
    ".pautomac": "pautomac",
}


@dataclass(frozen=True)
class Layout:
    """One field for each input flag. A column is a name, or a number from 1 as an int or in digits."""

    format: Format | None = None
    ids: bool = False
    column: str | int | None = None
    counts: str | int | None = None
    log_counts: bool = False
    group: str | int | None = None
    header: bool = False
    keep_empty: bool = False

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in get_args(Format):
            raise BornlmError(f'--format is one of {", ".join(get_args(Format))}, not "{self.format}"')
        if self.ids and self.format not in (None, "kaldi"):
            raise BornlmError(f"--ids means --format kaldi, so it cannot go with --format {self.format}")
        if self.log_counts and self.counts is None:
            raise BornlmError("--log-counts needs --counts COLUMN")
        for flag, column in self.columns.items():
            if isinstance(column, int) and column < 1:
                raise BornlmError(f"{flag} {column}: columns are numbered from 1")
        if self._table_flags and (self.ids or self.format not in (None, *TABLES)):
            other = "--ids" if self.ids else f"--format {self.format}"
            raise BornlmError(f"{self._table_flags[0]} is for a TSV or CSV, so it cannot go with {other}")

    @property
    def columns(self) -> dict[str, str | int]:
        """The columns asked for, by flag, with digits turned into numbers."""
        given = {"--column": self.column, "--counts": self.counts, "--group": self.group}
        return {
            flag: int(column) if isinstance(column, str) and column.isdecimal() else column
            for flag, column in given.items()
            if column is not None
        }

    @property
    def _table_flags(self) -> list[str]:
        return [*self.columns, *["--header"] * self.header]

    def format_of(self, source: Source) -> Format:
        """The flags decide, then the extension. The content never does."""
        if self.format is not None:
            return self.format
        if self.ids:
            return "kaldi"
        name = PurePath(source).name.lower().removesuffix(".gz")
        by_extension = EXTENSIONS.get(PurePath(name).suffix, "text")
        if self._table_flags and by_extension not in TABLES:
            return "tsv"
        return "pautomac" if name.endswith((".pautomac.train", ".pautomac.test")) else by_extension
