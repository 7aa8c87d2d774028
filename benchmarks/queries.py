"""Exact queries on english-phones: their speed, how it grows, and rejection sampling from an LSTM.

With --large, the time and memory of each kind of query on that model instead.
"""

import resource
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from common import Data, parser, print_table, read_data, timed

import bornlm
from bornlm.inference.conditioning import Conditioner

PATTERNS = [".* s t ɹ .*", ".* ɪ ŋ", "k ə n . . t . l ɪ .* ʃ ə n"]
RARE = "s p l .* ʃ ə n"
FAMILIES = {  # each for about so many states
    "`.{n}`": lambda states: f".{{{states - 1}}}",
    "`(.{n})*`": lambda states: f"(.{{{states}}})*",
    "`((.{7} [^ə]* ə){n})+`": lambda states: f"((.{{7}} [^ə]* ə){{{states // 8}}})+",
}
LARGE = {  # a pattern with loops, and a sequence with gaps
    "english-phones": (PATTERNS[0], "k . t . ɡ . ɹ i"),
    "english-sentences": (".* the cat .*", "i . to . the . '.'"),
}


def large(path: Path) -> None:
    """Each query once, in one process, so the later ones reuse the model's normaliser."""
    warnings.simplefilter("ignore", bornlm.BornlmWarning)  # that a full stop is also a word
    model = bornlm.load(path)
    loops, gaps = LARGE["english-sentences" if "the" in model.vocabulary.symbols else "english-phones"]
    pattern = model.compile(loops)
    jobs = {
        "Operators and normaliser": partial(model.probability, ""),
        f"Probability of `{loops}`": partial(model.probability, pattern),
        "1,000 samples of it": partial(model.sample, 1000, pattern=pattern),
        "Best 10 of it": partial(model.best, pattern),
        f"`fill` of `{gaps}`": partial(model.fill, gaps),
        "Best 10 of `.{8}`": partial(model.best, ".{8}"),
        "Length distribution": model.lengths,
        "Expected counts": model.expected_counts,
    }
    print(model)
    print_table(
        ["Query", "Seconds", "Peak GB so far"],
        (
            [name, f"{timed(job)[1]:.2f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f}"]
            for name, job in jobs.items()
        ),
    )


def speeds(path: Path, _: Data) -> None:
    warm = bornlm.load(path)
    warm.best(PATTERNS[0]), warm.sample(pattern=PATTERNS[0])
    rows = []
    for text in PATTERNS:
        first = min(timed(partial(bornlm.load(path).probability, text))[1] for _ in range(3))
        probability, later = timed(partial(warm.probability, text), 3)
        warm.probability(pattern := warm.compile(text))
        jobs = partial(warm.sample, 1000, pattern=pattern), partial(warm.best, pattern, 10)
        command = [sys.executable, "-m", "bornlm", "prob", path, text]
        process = timed(partial(subprocess.run, command, check=True, capture_output=True), 2)[1]
        seconds = [first, later, *(timed(job, 3)[1] for job in jobs), process]
        rows.append([f"`{text}`", f"{probability:.2g}", *(f"{value:.3f}" for value in seconds)])
    print_table(["Pattern", "Probability", "First query", "Later query", "1,000 samples", "Best 10", "`prob`"], rows)
    jobs = {
        f"200,000 samples of `{PATTERNS[0]}`": partial(warm.sample, 200_000, pattern=PATTERNS[0]),
        "Best 10 of `.{12}`": partial(warm.best, ".{12}", 10),
        "`fill` of `k . t . ɡ . ɹ i`": partial(warm.fill, "k . t . ɡ . ɹ i"),
        "Length distribution": warm.lengths,
        "Expected counts": warm.expected_counts,
    }
    print_table(["Query", "Seconds"], ([name, f"{timed(job)[1]:.3f}"] for name, job in jobs.items()))


def growth(path: Path, _: Data) -> None:
    model, rows = bornlm.load(path), []
    condition = Conditioner(model.instrument, model.vocabulary)
    for name, family in FAMILIES.items():
        for states in (16, 48, 200):
            pattern = model.compile(family(states))
            result, seconds = timed(partial(condition, pattern.acceptor.arc_table))
            triples = int((result.graph.edges.slots >= 0).sum())
            rows.append(
                [name, len(pattern.acceptor), f"{triples:,}", f"{seconds:.2f}", f"{seconds / triples * 1e6:.1f}"]
            )
    print_table(["Pattern", "States", "Triples", "Seconds", "µs a triple"], rows)


def rejection(path: Path, data: Data) -> None:
    """Rejection needs 100 / P draws on average, so its time is derived from the LSTM's measured sampling rate."""
    from lstm import train_lstm

    lstm = train_lstm(data, epochs=1)
    rate = 20_000 / timed(partial(lstm.sample, 20_000), 2)[1]
    probability = bornlm.load(path).probability(RARE)
    bornlm.load(path).sample(pattern=RARE)
    ours = min(timed(partial(bornlm.load(path).sample, 100, pattern=RARE))[1] for _ in range(3))
    theirs = 100 / probability / rate
    print_table(
        ["Pattern", "Probability", "100 samples", "LSTM draws/s", "Rejection (derived)", "Ratio"],
        [
            [
                f"`{RARE}`",
                f"{probability:.2g}",
                f"{ours:.2f} s",
                f"{rate:,.0f}",
                f"{theirs:.0f} s",
                f"{theirs / ours:,.0f}",
            ]
        ],
    )


def main() -> None:
    parts = {part.__name__: part for part in (speeds, growth, rejection)}
    arguments = parser(__doc__)
    arguments.add_argument("--model", type=Path, help="a default english-phones model, instead of training one")
    arguments.add_argument("--only", choices=parts)
    arguments.add_argument("--large", type=Path, help="a model of english-phones, or of english-sentences as words")
    options = arguments.parse_args()
    if options.large:
        large(options.large)
        return
    data = read_data(options.data, "english-phones")
    with tempfile.TemporaryDirectory() as folder:
        path = options.model or Path(folder, "model")
        if not options.model:
            bornlm.train(data.train, data.dev).save(path)
        for name in [options.only] if options.only else parts:
            parts[name](path, data)


if __name__ == "__main__":
    main()
