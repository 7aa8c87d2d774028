"""Refusing input that is mostly unknown to the model."""

from bornlm.errors import BornlmError, quote
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.vocabulary import Vocabulary


def check_known(corpus: Corpus, where: str) -> None:
    """Refuses a corpus in which more than half of the symbols are unseen, unless it is tiny."""
    check_totals(corpus.vocabulary, corpus.unseen, len(corpus.symbols), len(corpus), where)


def check_totals(vocabulary: Vocabulary, unseen: Unseen, tokens: int, sequences: int, where: str) -> None:
    """The same check on running totals. `tokens` counts the end symbols too."""
    symbols = tokens - sequences
    if unseen.count >= (20 if sequences == 1 else 5) and 2 * unseen.count > symbols:
        raise BornlmError(
            f"{where}: {unseen.count:,} of {symbols:,} symbols are unknown to the model, such as "
            f"{', '.join(map(quote, unseen.examples))}; {_likely_cause(vocabulary, unseen.examples)}"
        )


def _likely_cause(vocabulary: Vocabulary, examples: tuple[str, ...]) -> str:
    known = set(vocabulary.symbols)
    if all(symbol.lower() in known or symbol.upper() in known for symbol in examples):
        return "the model knows them in the other letter case"
    if vocabulary.unit == "token" and 2 * sum(set(symbol) <= known for symbol in examples) > len(examples):
        return "the model reads symbols with spaces between them, so add those, or train with --unit char"
    return f"the model has --unit {vocabulary.unit}: check the choice of model, --ids and --column"
