"""`bornlm prob`"""

from decimal import Decimal
from math import exp

import bornlm
from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import print_lines, print_summary
from bornlm.cli.queries import (
    ClassFile,
    Invert,
    Narrowing,
    PatternText,
    names_training_flags,
    narrowed,
    with_narrowing,
)


@with_narrowing
@names_training_flags
def prob(
    model_path: ModelPath,
    pattern: PatternText,
    classes: ClassFile = None,
    invert: Invert = False,
    as_json: Json = False,
    *,
    narrowing: Narrowing,
) -> None:
    """Print the exact probability that a sequence matches a pattern."""
    model = bornlm.load(model_path)
    logprob = model.pattern_logprob(narrowed(model, pattern, classes, invert, narrowing))
    if as_json:
        print_summary({"probability": exp(logprob), "logprob": logprob}, as_json)
    else:
        probability = exp(logprob) if logprob > -700 else Decimal(logprob).exp()  # past the range of a float
        print_lines([f"probability  {probability:.6g}", f"logprob      {logprob:.6f}"])
