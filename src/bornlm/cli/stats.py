"""`bornlm stats`"""

import json
from math import isqrt
from typing import Annotated, Literal

from typer import Argument, Option

import bornlm
from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import note, print_columns, print_header
from bornlm.cli.queries import (
    ClassFile,
    Invert,
    Narrowing,
    PatternOption,
    names_training_flags,
    narrowed_if_given,
    significant,
    with_narrowing,
)
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import BornlmError


@with_xlsx
@with_narrowing
@names_training_flags
def stats(
    model_path: ModelPath,
    table: Annotated[
        Literal["lengths", "symbols", "pairs"],
        Argument(metavar="TABLE", help="Each length's probability, or expected counts."),
    ] = "lengths",
    pattern: PatternOption = None,
    classes: ClassFile = None,
    invert: Invert = False,
    max_length: Annotated[
        int | None, Option(help="The last length to list. [default: until less than 1e-6 remains]")
    ] = None,
    among: Annotated[
        str | None,
        Option(metavar="SYMBOLS", help="Count the pairs of these, such as 'of in the'. [default: the commonest 256]"),
    ] = None,
    as_json: Json = False,
    *,
    narrowing: Narrowing,
) -> None:
    """Print the exact length distribution, or how often a sequence holds each symbol or pair on average."""
    if among is not None and table != "pairs":
        raise BornlmError("--among applies only to the table of pairs")
    model = bornlm.load(model_path)
    given = narrowed_if_given(model, pattern, classes, invert, narrowing)
    rows: list[tuple[object, ...]]
    if table == "lengths":
        lengths = model.lengths(given, max_length=max_length)
        header, values = ["length", "probability"], lengths.probabilities.tolist()
        rows, extra = [(length,) for length in range(len(values))], {"remaining": lengths.remaining}
    else:
        counts = model.expected_counts(given, among=among if table == "pairs" else ())
        if table == "pairs" and among is None and (paired := isqrt(len(counts.pairs)) - 1) < len(counts.symbols):
            note(f"bornlm: these are the pairs of the {paired} commonest symbols; --among chooses others")
        header = ["symbol", "count"] if table == "symbols" else ["first", "second", "count"]
        rows = [(symbol,) for symbol in counts.symbols] if table == "symbols" else list(counts.pairs)
        values = list((counts.symbols if table == "symbols" else counts.pairs).values())
        extra = {"mean_length": counts.mean_length}
    if as_json:
        records = [dict(zip(header, (*row, value), strict=True)) for row, value in zip(rows, values, strict=True)]
        print(json.dumps({table: records, **extra}))
        return
    print_header(header, numbers=["length", "probability", "count"])
    print_columns([*(list(map(str, column)) for column in zip(*rows, strict=True)), significant(values)])
    for name, value in extra.items():
        note(f"bornlm: {name.replace('_', ' ')} {value:.6g}")
