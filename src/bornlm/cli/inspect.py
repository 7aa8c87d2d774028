"""`bornlm inspect`"""

import json
import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from typer import Option

from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import print_lines
from bornlm.errors import TooLargeError, visible

LISTED = 100  # items of a list


def inspect(
    model_path: ModelPath,
    no_spectrum: Annotated[
        bool, Option("--no-spectrum", help="Leave out how long the memory lasts, the slow part.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Describe a language model or a transducer: its shape, symbols, training, constraint and memory."""
    from bornlm import views
    from bornlm.model import LanguageModel
    from bornlm.model_kinds import load_any

    model = load_any(model_path)
    report = views.inspect(model, spectrum=as_json and not no_spectrum)
    if as_json:
        print(json.dumps(report))
        return
    error = report.pop("constraint_error")
    print_lines([*_lines(report), *_lines({} if error is None else {"constraint_error": f"{error:.1e}"})])
    if not no_spectrum and isinstance(model, LanguageModel):
        sys.stdout.flush()
        try:
            lasts = _duration(*views.memory_spectrum(model))
        except TooLargeError:
            lasts = "not measured, because the model is too large for a spectrum"
        print_lines([*_lines({"memory_lasts": lasts})])


def _duration(largest: float, second: float, length: float, converged: bool) -> str:
    lasts = "for ever" if length == float("inf") else f"{length:.{2 if converged else 1}f} symbols"
    return f"{'roughly ' * (not converged)}{lasts} (transfer eigenvalues of modulus {largest:.3f} and {second:.3f})"


def _lines(values: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in values.items():
        label = indent + _text(name.replace("_", " "))
        if isinstance(value, dict) and value:
            yield label
            yield from _lines(value, indent + "  ")
        else:
            yield from textwrap.wrap(
                _text(value), 110, initial_indent=f"{label:23} ", subsequent_indent=" " * 24, break_on_hyphens=False
            )


def _text(value: Any) -> str:
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".5g")
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name.replace('_', ' ')} {_text(item)}" for name, item in value.items()) + ")"
    if isinstance(value, list):
        items = [visible(item) if isinstance(item, str) and item else _text(item) for item in value[:LISTED]]
        count = f"({len(value):,}) " * isinstance(value[0], str)
        return count + " ".join(items) + f" ... and {len(value) - LISTED:,} more" * (len(value) > LISTED)
    return value if value.isprintable() else ascii(value)
