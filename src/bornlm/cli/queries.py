"""What the commands that take a pattern share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bornlm.cli.flags import flags_for
from bornlm.cli.output import decimals, print_columns, print_header
from bornlm.errors import BornlmError

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Classes, Pattern
    from bornlm.model import LanguageModel
    from bornlm.queries import Match

PatternText = Annotated[
    str,
    Argument(
        metavar="PATTERN",
        help="A pattern for the whole sequence, such as 'S T R .* (NG | N)'. If it starts with -, put -- first.",
    ),
]
PatternOption = Annotated[str | None, Option(help="Only sequences that match this pattern, such as 'S T R .*'.")]
ClassFile = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="Named classes: a line 'V = a e i' defines <V>. Or the ready ones: ipa, arpabet, latin, any.",
    ),
]
Invert = Annotated[bool, Option("--invert", help="Use the sequences that do not match the pattern.")]
Budget = Annotated[int | None, Option(help="How many prefixes the search may extend. [default: 300,000]")]

# A query that is too large is refused with advice on how to train a smaller model.
names_training_flags = flags_for(size="--size", contexts="--contexts", memory="--memory")


def compiled(model: "LanguageModel", text: str, classes: "Classes | None", invert: bool) -> "Pattern":
    pattern = model.compile(text, classes)
    return ~pattern if invert else pattern


def optional(model: "LanguageModel", text: str | None, classes: "Classes | None", invert: bool) -> "Pattern | None":
    if text is None and (classes is not None or invert):
        raise BornlmError("--classes and --invert need --pattern")
    return None if text is None else compiled(model, text, classes, invert)


def significant(values: Iterable[float]) -> list[str]:
    return [f"{value:.6g}" for value in values]


def print_matches(matches: "list[Match]") -> None:
    sequences, logprobs, shares, proven = zip(*matches, strict=True)
    print_header(["sequence", "logprob", "share", "proven"], numbers=["logprob", "share"])
    print_columns([sequences, decimals(logprobs), significant(shares), ["yes" if sure else "no" for sure in proven]])
