"""`bornlm sample`"""

from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.options import ModelPath, with_layout
from bornlm.cli.output import print_lines
from bornlm.cli.queries import ClassFile, Invert, PatternOption, optional
from bornlm.text import Layout, read_corpus


@with_layout()
def sample(
    model_path: ModelPath,
    n: Annotated[int, Option("-n", help="How many sequences.")] = 10,
    pattern: PatternOption = None,
    classes: ClassFile = None,
    invert: Invert = False,
    seed: Annotated[int | None, Option(help="Repeat the same draws. [default: random]")] = None,
    unique: Annotated[bool, Option("--unique", help="Print no sequence twice.")] = False,
    exclude: Annotated[
        str | None,
        Option(metavar="FILE", help="Print none of these sequences. The input options apply to it."),
    ] = None,
    max_length: Annotated[
        int | None,
        Option(help="Cut a sequence at this many symbols. [default: 10 times the longest in training]"),
    ] = None,
    *,
    layout: Layout,
) -> None:
    """Print random sequences from a model, one a line."""
    model = bornlm.load(model_path)
    known = () if exclude is None else read_corpus(exclude, layout, vocabulary=model.vocabulary, may_be_empty=True)
    given = optional(model, pattern, classes, invert)
    for lines in model.sample_blocks(n, pattern=given, seed=seed, unique=unique, exclude=known, max_length=max_length):
        print_lines(lines)
