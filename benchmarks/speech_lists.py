"""The speed of scoring n-best lists, with and without shared prefixes, beside the LSTM."""

import argparse
import subprocess
import sys
import tempfile
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

import numpy as np
from common import Data, print_table, timed
from lstm import Lstm

import bornlm
from bornlm.speech import NBest, read_nbest, score_lists


def by_rank(model: bornlm.LanguageModel, lists: NBest) -> np.ndarray:
    """A batch for each rank. No batch holds two hypotheses of one utterance, so a list shares nothing."""
    logprobs = np.zeros(len(lists.texts))
    starts, sizes = lists.offsets[:-1], np.diff(lists.offsets)
    for rank in range(sizes.max()):
        rows = starts[sizes > rank] + rank
        logprobs[rows] = model.logprob([lists.texts[row] for row in rows.tolist()])
    return logprobs


def distinct_prefixes(sequences: list[list[str]]) -> int:
    ordered = sorted([*symbols, "</s>"] for symbols in sequences)
    return sum(map(len, ordered)) - sum(len(commonprefix(pair)) for pair in pairwise(ordered))  # noqa: RUF071


def command_seconds(model: Path, lists: NBest, copies: int) -> float:
    """`bornlm rescore` on that many copies of the lists, each starting in its own way so that they share little."""
    symbols = bornlm.load(model).vocabulary
    join = ("" if symbols.unit == "char" else " ").join
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "lists.tsv"
        with path.open("w", encoding="utf-8") as file:
            file.write("id\tcost\ttext\n")
            for copy, first in zip(range(copies), symbols.symbols, strict=False):
                for utterance, span in zip(lists.utterances, pairwise(lists.offsets), strict=True):
                    for row in range(*span):
                        file.write(f"{utterance}.{copy}\t{lists.costs[row]}\t{join([first, lists.texts[row]])}\n")
        command = [sys.executable, "-m", "bornlm", "rescore", model, path, "--weight", "1"]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), 2)[1]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("model", type=Path)
    arguments.add_argument("lists", type=Path, help="a TSV, such as the test.tsv that speech.py leaves")
    options = arguments.parse_args()
    model, lists = bornlm.load(options.model), read_nbest(options.lists)
    data = Data("", model.vocabulary.unit, lists.texts, [], [])
    tokens, prefixes = data.tokens(lists.texts), distinct_prefixes(list(map(data.split, lists.texts)))
    print(f"{len(lists.texts):,} hypotheses, {tokens:,} tokens, {prefixes:,} distinct prefixes")

    shared, best = timed(lambda: score_lists(model, lists).logprobs, 5)
    ranked, ranked_seconds = timed(lambda: by_rank(model, lists), 3)
    single, single_seconds = timed(lambda: np.concatenate([model.logprob([text]) for text in lists.texts]))
    print(f"Largest difference in a score: {np.abs(np.array([ranked, single]) - shared).max():g}")
    lstm = Lstm(data)  # untrained, which does not change its speed
    times = {
        "Shared prefixes": best,
        "A batch for each rank": ranked_seconds,
        "A call for each line": single_seconds,
        "LSTM, 256 units, batched": timed(lambda: lstm.logprob(lists.texts), 2)[1],
    }
    print_table(
        ["Scoring", "Seconds", "M tokens/s", "Times slower"],
        ([name, f"{s:.3f}", f"{tokens / s / 1e6:.2f}", f"{s / best:.1f}"] for name, s in times.items()),
    )
    print_table(
        ["`bornlm rescore`, hypotheses", "Seconds"],
        ([f"{n * len(lists.texts):,}", f"{command_seconds(options.model, lists, n):.2f}"] for n in (1, 20)),
    )


if __name__ == "__main__":
    main()
