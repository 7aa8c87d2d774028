"""What the commands that take a pattern share."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Option

from bornlm.cli.flags import flags_for
from bornlm.cli.options import CommandFunction, gathering, keyword_option
from bornlm.cli.output import decimals, print_columns, print_header
from bornlm.cli.word_lists import read_word_lists
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.text import Layout

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Classes, Pattern
    from bornlm.acceptors.weighted import WeightedAcceptor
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
Also = Annotated[
    list[str] | None, Option("--and", metavar="PATTERN", help="Only sequences that match this too. Repeat it for more.")
]
Without = Annotated[
    list[str] | None, Option("--and-not", metavar="PATTERN", help="Only sequences that do not match this. Likewise.")
]
Within = Annotated[str | None, Option(metavar="FILE", help="Only the sequences in this word list, one a line.")]
Budget = Annotated[int | None, Option(help="How many prefixes the search may extend. [default: 300,000]")]

# A query that is too large is refused with advice on how to train a smaller model.
names_training_flags = flags_for(size="--size", contexts="--contexts", memory="--memory")


def compiled(model: "LanguageModel", text: "str | Pattern", classes: "Classes | None", invert: bool) -> "Pattern":
    pattern = model.compile(text, classes)
    return ~pattern if invert else pattern


def optional(model: "LanguageModel", text: str | None, classes: "Classes | None", invert: bool) -> "Pattern | None":
    if text is None and (classes is not None or invert):
        raise BornlmError("--classes and --invert need --pattern")
    return None if text is None else compiled(model, text, classes, invert)


class Narrowing(NamedTuple):
    """The options that narrow a pattern down."""

    also: list[str] | None
    without: list[str] | None
    within: str | None


def with_narrowing(command: CommandFunction) -> CommandFunction:
    """Turn a command's `narrowing` parameter into its options."""
    options = [
        keyword_option(name, kind, None) for name, kind in zip(Narrowing._fields, (Also, Without, Within), strict=True)
    ]
    return gathering("narrowing", Narrowing, options)(command)


def narrowed(
    model: "LanguageModel", text: "str | Pattern", classes: str | None, invert: bool, narrowing: Narrowing
) -> "WeightedAcceptor":
    acceptor: WeightedAcceptor = compiled(model, text, classes, invert)
    for other in narrowing.also or ():
        acceptor &= model.compile(other, classes)
    for other in narrowing.without or ():
        acceptor -= model.compile(other, classes)
    if narrowing.within:
        acceptor = model.word_list(read_word_lists([narrowing.within], lambda _: Layout(), model.vocabulary)) & acceptor
    return acceptor


def narrowed_if_given(
    model: "LanguageModel", text: str | None, classes: str | None, invert: bool, narrowing: Narrowing
) -> "WeightedAcceptor | None":
    if not any(narrowing) or (text is None and invert):
        return optional(model, text, classes, invert)
    with warnings.catch_warnings(action="ignore", category=BornlmWarning):  # that the full stop is a symbol too
        everything = model.compile(".*")
    return narrowed(model, everything if text is None else text, classes, invert, narrowing)


def significant(values: Iterable[float]) -> list[str]:
    return [f"{value:.6g}" for value in values]


def print_matches(matches: "list[Match]") -> None:
    sequences, logprobs, shares, proven = zip(*matches, strict=True)
    print_header(["sequence", "logprob", "share", "proven"], numbers=["logprob", "share"])
    print_columns([sequences, decimals(logprobs), significant(shares), ["yes" if sure else "no" for sure in proven]])
