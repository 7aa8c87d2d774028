"""Regular languages, learned from short strings and tested on long ones, beside KenLM and an LSTM.

A model is right on a pair if it prefers a string of the language to a twin outside it that differs in one symbol.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Hashable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import Data, print_table
from lstm import train_lstm
from ngram import Ngram, train_ngram

import bornlm


class Language(NamedTuple):
    """A finite automaton. `step` gives None where there is no way on."""

    alphabet: str
    start: Hashable
    step: Callable
    accepts: Callable

    def holds(self, string: str) -> bool:
        state = self.start
        for symbol in string:
            if (state := self.step(state, symbol)) is None:
                return False
        return self.accepts(state)


def tabled(table: str, accepting: str) -> Language:
    """Row q of the table holds the states after a 0 and a 1, with - for none."""
    rows = [[None if cell == "-" else int(cell) for cell in row] for row in re.findall(r"\S\S", table)]
    return Language("01", 0, lambda state, symbol: rows[state][int(symbol)], lambda state: str(state) in accepting)


def harmony(state: tuple[bool, str], symbol: str) -> tuple[bool, str] | None:
    """Consonant-vowel syllables. Back (a o) and front (ä ö) vowels do not mix, and i and e go with either."""
    vowel_next, kind = state
    own = "back" if symbol in "ao" else "front" if symbol in "äö" else ""
    if vowel_next == (symbol in "ptkmn") or (own and kind and own != kind):
        return None
    return not vowel_next, kind or own


LANGUAGES = {
    "Parity: an even number of 1s": tabled("01 10", "0"),
    "Tomita 1: only 1s": tabled("-0", "0"),
    "Tomita 2: (10)*": tabled("-1 0-", "0"),
    "Tomita 3: no odd run of 0s right after an odd run of 1s": tabled("01 20 3- 21", "013"),
    "Tomita 4: no 000": tabled("10 20 -0", "012"),
    "Tomita 5: even numbers of 0s and of 1s": tabled("12 03 30 21", "0"),
    "Tomita 6: 0s less 1s is a multiple of 3": tabled("12 20 01", "0"),
    "Tomita 7: 0\\*1\\*0\\*1\\*": tabled("01 21 23 -3", "0123"),
    "Vowel harmony across neutral vowels": Language("ptkmnaoäöie", (False, ""), harmony, lambda state: not state[0]),
}


def strings(language: Language, count: int, lengths: range, random: np.random.Generator) -> list[str]:
    """Uniform over the possible lengths, and then over the strings of that length."""

    @cache
    def ways(state: Hashable, length: int) -> float:
        if state is None or length == 0:
            return float(state is not None and language.accepts(state))
        return sum(ways(language.step(state, symbol), length - 1) for symbol in language.alphabet)

    result = []
    for length in random.choice([n for n in lengths if ways(language.start, n)], count).tolist():
        state, string = language.start, ""
        for left in reversed(range(length)):
            totals = np.cumsum([ways(language.step(state, symbol), left) for symbol in language.alphabet])
            string += language.alphabet[np.searchsorted(totals, random.random() * totals[-1], "right")]
            state = language.step(state, string[-1])
        result.append(string)
    return result


def twin(language: Language, string: str, random: np.random.Generator) -> str | None:
    for _ in range(1000):
        place = random.integers(len(string))
        kind = "aoäö" if "ä" in language.alphabet else "01"  # in the harmony language, only harmony is broken
        other = string[:place] + kind[random.integers(len(kind))] + string[place + 1 :]
        if string[place] in kind and not language.holds(other):
            return other
    return None


def row(name: str, lmplz: str) -> list[str]:
    language, random = LANGUAGES[name], np.random.default_rng(0)
    data = Data("language", "char", *(strings(language, n, range(1, 21), random) for n in (4000, 400)), [])
    pairs = [(good, twin(language, good, random)) for good in strings(language, 300, range(50, 101), random)]
    good, bad = zip(*(pair for pair in pairs if pair[1]), strict=True)
    ours = partial(bornlm.train, data.train, data.dev, unit="char", vocabulary=list(language.alphabet))
    with tempfile.TemporaryDirectory() as folder:
        ngram = Ngram(data, train_ngram(data, 6, lmplz, Path(folder)))
    models = [ours(), ours(epochs=20), ngram, *(train_lstm(data, 128, epochs, 0.0, 0.01, 500) for epochs in (5, 20))]
    margins = (model.logprob(good) - model.logprob(bad) for model in models)
    return [name, *(f"{np.mean(np.sign(margin) + 1) / 2:.0%}" for margin in margins)]


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    lmplz = arguments.parse_args().lmplz
    header = ["Language", "bornlm", "20 epochs", "KenLM, order 6", "LSTM, 5 epochs", "20 epochs"]
    print_table(header, (row(name, lmplz) for name in LANGUAGES))
