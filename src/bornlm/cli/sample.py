"""`bornlm sample`"""

from itertools import chain
from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.options import ModelPath, with_layout
from bornlm.cli.output import decimals, print_columns, print_header, print_lines, wants_table
from bornlm.cli.queries import (
    ClassFile,
    Invert,
    Narrowing,
    PatternOption,
    names_training_flags,
    narrowed_if_given,
    with_narrowing,
)
from bornlm.cli.word_lists import Exclude, read_word_lists
from bornlm.cli.workbooks import with_xlsx
from bornlm.text import Layout

USUAL_COUNT = 10


@with_layout()
@with_xlsx
@with_narrowing
@names_training_flags
def sample(
    model_path: ModelPath,
    n: Annotated[
        int | None, Option("-n", help="How many sequences. [default: 10, or with --unique all the matches if fewer]")
    ] = None,
    pattern: PatternOption = None,
    classes: ClassFile = None,
    invert: Invert = False,
    seed: Annotated[int | None, Option(help="Repeat the same draws. [default: random]")] = None,
    unique: Annotated[bool, Option("--unique", help="Print no sequence twice.")] = False,
    exclude: Exclude = None,
    scores: Annotated[bool, Option("--scores", help="Print a TSV, with each sequence's log-probability.")] = False,
    max_length: Annotated[
        int | None,
        Option(help="Cut a sequence at this many symbols. [default: 10 times the longest in training]"),
    ] = None,
    *,
    narrowing: Narrowing,
    layout: Layout,
) -> None:
    """Print random sequences from a model, one a line."""
    model = bornlm.load(model_path)
    known = read_word_lists(exclude, lambda _: layout, model.vocabulary)
    given = narrowed_if_given(model, pattern, classes, invert, narrowing)
    if n is None:
        n = USUAL_COUNT
        if unique and given is not None and given.table.count_paths() < n + len(known):
            n = max(1, len(model.best(given, n, exclude=known)))
    blocks = model.sample_blocks(n, pattern=given, seed=seed, unique=unique, exclude=known, max_length=max_length)
    if not (scores or wants_table()):
        for lines in blocks:
            print_lines(lines)
        return
    first = next(blocks, [])  # so that an error comes before the header
    print_header(["sequence", "logprob"][: 1 + scores], numbers=["logprob"])
    for lines in chain([first], blocks):
        print_columns([lines, decimals(model.logprob(lines).tolist())] if scores else [lines])
