"""`bornlm best`"""

from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.options import ModelPath
from bornlm.cli.queries import Budget, ClassFile, Invert, PatternText, compiled, print_matches


def best(
    model_path: ModelPath,
    pattern: PatternText,
    k: Annotated[int, Option("-k", help="How many matches.")] = 10,
    classes: ClassFile = None,
    invert: Invert = False,
    budget: Budget = None,
) -> None:
    """Print a TSV of a pattern's most probable matches, in order."""
    model = bornlm.load(model_path)
    print_matches(model.best(compiled(model, pattern, classes, invert), k, budget=budget))
