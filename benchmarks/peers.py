"""Quality and speed beside KenLM, an LSTM and hmmlearn, in one run on the same cores."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from multiprocessing import get_context
from pathlib import Path

from common import UNITS, Data, parser, print_table, read_data, timed
from hmm import Hmm
from lstm import train_lstm
from ngram import Ngram, train_ngram

import bornlm
from bornlm.compute.threads import thread_count

# Epochs and dropout for the LSTM's full run.
LSTM_SETTINGS = {"english-phones": (6, 0.1), "english-tags": (7, 0.3), "names": (10, 0.2), "shakespeare": (3, 0.1)}
# Units, rate and tokens a step for the LSTMs that race us.
RACERS = [(128, 0.01, 500), (256, 0.007, 500)]
SAMPLED_TOKENS = 100_000
WORDS = "english-sentences"  # as words, without the unknown ones, and beside KenLM alone


def rate(tokens: float, seconds: float) -> str:
    return f"{tokens / seconds / 1e3:,.0f}"


def speeds(data: Data, score: Callable, sample: Callable | None = None) -> list[str]:
    """Thousands of tokens a second, from lines and to lines."""
    scoring = rate(data.tokens(data.test), timed(partial(score, data.test), 5)[1])
    if sample is None:
        return [scoring, ""]
    lines, seconds = timed(partial(sample, SAMPLED_TOKENS * len(data.dev) // data.tokens(data.dev)), 2)
    return [scoring, rate(data.tokens(lines), seconds)]


def hmm_row(data: Data, seconds: float) -> list[str]:
    hmm = Hmm(data, seconds)
    training = [f"{hmm.seconds:.1f}", rate(data.tokens(data.train) * hmm.iterations, hmm.seconds)]
    label = f"hmmlearn, {hmm.model.n_components} states, {hmm.iterations} iterations"
    return [label, f"{hmm.perplexity(data.test):.2f}", *training, *speeds(data, hmm.perplexity)]


def rows(data: Data, lmplz: str, max_order: int, races: list[list]) -> Iterator[list[str]]:
    tokens, words = data.tokens(data.train), data.name == WORDS
    model, ours = timed(partial(bornlm.train, data.train, data.dev, unit=data.unit))
    training = [f"{ours:.1f}", rate(tokens * model.training["epochs"], ours)]
    perplexity = model.evaluate(data.test).perplexity_without_oov if words else model.perplexity(data.test)
    yield ["**bornlm**", f"{perplexity:.2f}", *training, *speeds(data, model.logprob, model.sample)]

    with tempfile.TemporaryDirectory() as folder:
        runs = [timed(partial(train_ngram, data, order, lmplz, Path(folder))) for order in range(2, max_order + 1)]
        ngrams = [(Ngram(data, path), seconds) for path, seconds in runs]
    for ngram, seconds in [*ngrams[:words], min(ngrams, key=lambda run: run[0].perplexity(data.dev))]:
        perplexity = ngram.perplexity_without_oov(data.test) if words else ngram.perplexity(data.test)
        training = [f"{seconds:.1f}", rate(tokens, seconds)]
        yield [f"KenLM, order {ngram.model.order}", f"{perplexity:.2f}", *training, *speeds(data, ngram.logprob)]
    if words:
        return

    epochs, dropout = LSTM_SETTINGS[data.name]
    lstm, seconds = timed(lambda: train_lstm(data, 256, epochs, dropout))
    few = replace(data, train=data.train[: len(data.train) * 150_000 // tokens])
    quickest = timed(lambda: train_lstm(few, 256, batch_tokens=2000, jitter=0))[1]
    training = [f"{seconds:.1f}", rate(few.tokens(few.train), quickest)]
    yield ["LSTM, 256 units", f"{lstm.perplexity(data.test):.2f}", *training, *speeds(data, lstm.logprob, lstm.sample)]

    goal = model.training["dev_perplexity"]
    best = (float("inf"), 0)
    for racer in RACERS:
        best = min(best, (race(data, goal, best[0], *racer), racer[0]))
    races.append([data.name, f"{goal:.2f}", f"{ours:.1f}", f"{best[0]:.1f}", best[1], f"{ours / best[0]:.2f}"])


def race(data: Data, goal: float, limit: float, units: int, learning_rate: float, batch_tokens: int) -> float:
    """The seconds of the shortest run that reaches the goal, each run with its own full decay of the rate."""
    for epochs in (0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8):
        if epochs * data.tokens(data.train) < 190_000:
            continue
        lstm, seconds = timed(partial(train_lstm, data, units, epochs, 0.0, learning_rate, batch_tokens))
        if lstm.perplexity(data.dev) <= goal:
            return seconds
        if 1.4 * seconds > limit:  # the next run could not beat the other LSTM
            break
    return float("inf")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--corpora", nargs="+", default=list(UNITS), choices=list(UNITS))
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    arguments.add_argument("--max-order", type=int, default=8, help="at most the KENLM_MAX_ORDER of the build")
    arguments.add_argument("--hmm-seconds", type=float, default=45)
    options = arguments.parse_args()
    corpora = [read_data(options.data, name) for name in options.corpora]
    with ProcessPoolExecutor(thread_count(), get_context("spawn")) as pool:  # hmmlearn can use only one core
        hmm_rows = list(pool.map(partial(hmm_row, seconds=options.hmm_seconds), corpora))

    small = Data("", corpora[0].unit, corpora[0].train[:200], [], [])
    bornlm.train(small.train, unit=small.unit).sample()  # compiling and first calls are timed on neither side
    train_lstm(small)
    races: list[list] = []
    corpora.append(read_data(options.data, WORDS, "token"))
    print_table(
        ["Corpus", "Model", "Test perplexity", "Training, s", "Training", "Scoring", "Sampling"],
        (
            [data.name, *row]
            for data, last in zip_longest(corpora, hmm_rows)
            for row in [*rows(data, options.lmplz, options.max_order, races), last]
            if row
        ),
    )
    print_table(["Corpus", "Our dev perplexity", "bornlm, s", "The quicker LSTM, s", "Its units", "Ratio"], races)


if __name__ == "__main__":
    main()
