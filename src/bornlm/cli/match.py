"""`bornlm match`"""

import re
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import bornlm
from bornlm.cli.options import ModelPath, input_numbers, with_layout
from bornlm.cli.output import note, print_columns, print_header
from bornlm.cli.queries import ClassFile, Invert, PatternOption, optional
from bornlm.cli.word_lists import read_word_lists
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import BornlmError, visible
from bornlm.text import Format, Layout, report_unseen, source_name
from bornlm.text.from_files import read_checked_rows
from bornlm.text.readers.layout import TABLES

if TYPE_CHECKING:
    from bornlm.stimuli import Pseudoword

_LISTED = 100  # symbols of a class


@with_layout()
@with_xlsx
def match(
    model_path: ModelPath,
    file: Annotated[str, Argument(metavar="WORDS", help="The reference words; - is standard input.")],
    k: Annotated[int, Option("-k", help="How many matches for each.")] = 3,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Real words: no match is one, and neighbours are counted among them. Repeatable."),
    ] = None,
    exclude_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of those files. [default: --column, for a table]")
    ] = None,
    exclude_format: Annotated[Format | None, Option(help="The format of those files. [default: by extension]")] = None,
    classes: ClassFile = None,
    pattern: PatternOption = None,
    invert: Invert = False,
    min_shared: Annotated[int, Option(help="The fewest positions that keep the reference's symbol.")] = 0,
    max_shared: Annotated[int | None, Option(help="The most such positions. [default: any]")] = None,
    max_gap: Annotated[float | None, Option(help="The largest gap to accept, in nats. [default: any]")] = None,
    tolerance: Annotated[float, Option(help="Stop searching for a word when its gaps are this small.")] = 0.05,
    reuse: Annotated[bool, Option("--reuse", help="Let one pseudoword serve several references.")] = False,
    seed: Annotated[int, Option(help="Another seed gives other matches.")] = 0,
    *,
    layout: Layout,
) -> None:
    """Print a TSV of new words that match each reference in length, shape and log-probability."""
    from bornlm.model.exclusion import respell_each
    from bornlm.stimuli.shapes import Shapes

    if [file, *(exclude or ()), classes].count("-") > 1:
        raise BornlmError("only one file can be read from standard input")
    model, where = bornlm.load(model_path), source_name(file)
    blocks = list(read_checked_rows(file, layout, None, model.vocabulary))
    words, fields = [text for rows in blocks for text in rows.texts], [row for rows in blocks for row in rows.fields]
    if not words:
        raise BornlmError(f"{where} holds no words")
    report_unseen(respell_each(words, model.vocabulary).unseen, model.vocabulary, where)
    try:
        layout_of = partial(_layout_of_list, Layout(exclude_format, column=exclude_column), layout)
        lexicon = read_word_lists(exclude, layout_of, model.vocabulary)
    except BornlmError as error:
        raise BornlmError(re.sub("`(?=column`|format)", "`exclude_", str(error))) from None
    shapes = Shapes(model.vocabulary, classes)
    given = optional(model, pattern, shapes.classes if pattern else None, invert)
    rows = bornlm.match(
        model, words, k, exclude=lexicon, classes=shapes.classes, pattern=given, min_shared=min_shared,
        max_shared=max_shared, max_gap=max_gap, tolerance=tolerance, reuse=reuse, seed=seed,
    )  # fmt: skip

    repeated = blocks[0].header if len(blocks[0].header) > 1 else ()
    names = rows[0]._fields[1:]
    print_header([*repeated, *names], [*input_numbers(repeated, layout), *names[2:-1]])
    print_columns(
        [
            *([fields[row.row][column] for row in rows] for column in range(len(repeated))),
            *([_cell(name, getattr(row, name)) for row in rows] for name in names),
        ]
    )
    _describe_classes(shapes.groups())
    _summarise(rows, k * len(words), bool(exclude))


def _layout_of_list(stated: Layout, references: Layout, name: str) -> Layout:
    """A table of real words has the references' column and header unless another column is stated."""
    if stated.format_of(name) not in TABLES:
        return stated
    return replace(stated, column=stated.column or references.column, header=references.header)


def _cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if name.endswith("old20") else f"{value:.6f}"
    return "" if value is None else str(value)


def _describe_classes(groups: dict[str, list[str]]) -> None:
    """Shown, since a symbol in the wrong class would otherwise go unnoticed."""
    for kind, symbols in sorted(groups.items(), key=lambda group: not group[0]):
        listed = " ".join(map(visible, symbols[:_LISTED])) + " ..." * (len(symbols) > _LISTED)
        note(f"{kind} = {listed}" if kind else f"In no class, and kept where they are: {listed}")


def _summarise(rows: "list[Pseudoword]", wanted: int, has_lexicon: bool) -> None:
    gaps = [row.gap for row in rows if row.gap is not None]
    sizes = f", with a mean gap of {fmean(gaps):.3f} nats and a largest of {max(gaps):.3f}" if gaps else ""
    note(f"Found {len(gaps):,} of the {wanted:,} matches asked for{sizes}.")
    if len(gaps) < wanted:
        note("The column note says why the others are missing.")
    if not has_lexicon:
        note("To count neighbours, give the real words with --exclude.")
