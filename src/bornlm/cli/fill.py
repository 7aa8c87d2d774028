"""`bornlm fill`"""

import json
from typing import Annotated

from typer import Argument, Option

import bornlm
from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import note, print_columns, print_header
from bornlm.cli.queries import Budget, ClassFile, names_training_flags, print_matches, significant
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import whole_number


@with_xlsx
@names_training_flags
def fill(
    model_path: ModelPath,
    sequence: Annotated[
        str, Argument(metavar="SEQUENCE", help="A pattern, with . for one missing symbol and .* for any number.")
    ],
    k: Annotated[
        int | None, Option("-k", help="How many fillings, or symbols a gap. [default: 10 fillings, all symbols]")
    ] = None,
    joint: Annotated[bool, Option("--joint", help="List whole fillings even if each gap is one symbol.")] = False,
    classes: ClassFile = None,
    budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Print what belongs in a sequence's gaps: each gap's distribution, or the most probable whole fillings."""
    model = bornlm.load(model_path)
    pattern = model.compile(sequence, classes)
    k = k if k is None else whole_number("k", k, 1)
    if not (as_json or joint) and (gaps := model.gaps(pattern)):
        print_header(["position", "symbol", "probability"], numbers=["position", "probability"])
        for position, distribution in gaps.items():
            symbols, probabilities = list(distribution)[:k], list(distribution.values())[:k]
            print_columns([[str(position)] * len(symbols), symbols, significant(probabilities)])
        return
    fillings = model.fill(pattern, k or 10, budget=budget)
    if as_json:
        matches = [match._asdict() for match in fillings.matches]
        print(json.dumps({"gaps": fillings.gaps, "matches": matches, "remaining": fillings.remaining}))
    else:
        print_matches(fillings.matches)
        note(f"bornlm: all other fillings together have a share of {fillings.remaining:.6g}")
