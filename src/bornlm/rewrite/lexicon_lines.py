"""Outputs as the lines of a lexicon with probabilities: Kaldi's lexiconp.txt, or a Montreal Forced Aligner's."""

from collections.abc import Sequence

from bornlm.rewrite.transducer import Hypothesis
from bornlm.text.vocabulary import Unit, split_symbols

LEAST_PROBABILITY = 0.01  # of the aligner's format. Kaldi takes any above 0
KALDI_RESERVES = ("<s>", "</s>", "<eps>", "#0")


def lexicon_lines(word: str, outputs: Sequence[Hypothesis], unit: Unit) -> list[str]:
    """The word, a tab, a probability, a tab and the phones. As is usual for both tools, the best is scaled to 1."""
    best = outputs[0].confidence
    shares = [max(probability / best, LEAST_PROBABILITY) if best else 1.0 for _, probability in outputs]
    return [
        f"{word}\t{share:.6f}\t{text if unit == 'token' else _spaced(text, unit)}"
        for (text, _), share in zip(outputs, shares, strict=True)
    ]


def lexicon_word(text: str) -> str:
    """Both tools end a word at white space, so underscores take its place."""
    return "_".join(text.split())


def _spaced(text: str, unit: Unit) -> str:
    return " ".join(symbol for symbol in split_symbols(text, unit) if not symbol.isspace())
