"""The speed of scoring n-best lists, with and without shared prefixes, beside the LSTM."""

import argparse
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


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("model", type=Path)
    arguments.add_argument("lists", type=Path, help="a TSV, such as the lists.tsv that speech.py leaves")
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


if __name__ == "__main__":
    main()
