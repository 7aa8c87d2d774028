"""`bornlm best`"""

from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.options import ModelPath, with_layout
from bornlm.cli.queries import (
    Budget,
    ClassFile,
    Invert,
    Narrowing,
    PatternText,
    names_training_flags,
    narrowed,
    print_matches,
    with_narrowing,
)
from bornlm.cli.word_lists import Exclude, read_word_lists
from bornlm.cli.workbooks import with_xlsx
from bornlm.text import Layout


@with_layout()
@with_xlsx
@with_narrowing
@names_training_flags
def best(
    model_path: ModelPath,
    pattern: PatternText,
    k: Annotated[int, Option("-k", help="How many matches.")] = 10,
    classes: ClassFile = None,
    invert: Invert = False,
    budget: Budget = None,
    exclude: Exclude = None,
    *,
    narrowing: Narrowing,
    layout: Layout,
) -> None:
    """Print a TSV of a pattern's most probable matches, in order."""
    model = bornlm.load(model_path)
    known = read_word_lists(exclude, lambda _: layout, model.vocabulary)
    print_matches(model.best(narrowed(model, pattern, classes, invert, narrowing), k, budget=budget, exclude=known))
