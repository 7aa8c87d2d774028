"""The transducer's accuracy and speed, beside a small attention model.

    python benchmarks/rewrite.py DATA [--only PART...]

DATA holds pairs-passive and pairs-english-german, each with train.tsv, dev.tsv and test.tsv.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import attention
import numpy as np
import sacrebleu

from bornlm import BornlmWarning, rewrite
from bornlm.rewrite.paper.decoder import decode
from bornlm.rewrite.paper.preparation import Preparer

Pairs = list[tuple[str, str]]

SPLITS = range(10)  # settings were chosen on the splits from 100
GRAMMARS = {"simple-distinct": 40, "simple": 40, "conjugated": 56, "syllogisms": 40, "english-german": 120}
# The peer's settings, chosen on dev pairs or on other splits.
ON_GRAMMARS = attention.Settings(width=32, dropout=0.2, smoothing=0.0, rate=0.02, batch=32, epochs=75)
ON_PASSIVE = attention.Settings(width=32, dropout=0.1, smoothing=0.0, rate=0.02, batch=32)
ON_ALL_PASSIVE = replace(ON_PASSIVE, width=64, dropout=0.0)
ON_TRANSLATION = attention.Settings(width=192, dropout=0.35, rate=0.006, epochs=14)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def read(folder: Path) -> list[Pairs]:
    return [rewrite.read_pairs(folder / f"{name}.tsv") for name in ("train", "dev", "test")]


def outputs_of(model: Any, pairs: Pairs) -> list[str]:
    sources = [source for source, _ in pairs]
    return model.apply_to(sources) if isinstance(model, attention.Attention) else [r.text for r in model.best(sources)]


def exact_match(model: Any, pairs: Pairs) -> float:
    return float(np.mean([output == pair[1] for output, pair in zip(outputs_of(model, pairs), pairs, strict=True)]))


def grammars(data: Path) -> None:
    trainers = {
        "routed": rewrite.train,
        "paper": lambda pairs: rewrite.train(pairs, family="paper"),
        "paper, to the letter": lambda pairs: rewrite.train(pairs, family="paper", extra_states=0),
    }
    for corpus, size in GRAMMARS.items():
        splits = [rewrite.split(rewrite.generate(corpus), size, seed) for seed in SPLITS]
        for name, trainer in trainers.items():
            models, seconds = zip(*(timed(trainer, train) for train, _ in splits), strict=True)
            tests = [test for _, test in splits]
            matches = list(map(exact_match, models, tests))
            row = f"{corpus}, {name}: mean {np.mean(matches):.1%}, worst {min(matches):.1%}, {np.median(seconds):.2f} s"
            if name != "routed":
                swapped = [[pair[::-1] for pair in test] for test in tests]
                row += f", backwards {np.mean(list(map(exact_match, (m.reversed() for m in models), swapped))):.1%}"
            print(row, flush=True)


def peer_grammars(data: Path) -> None:
    for corpus, size in list(GRAMMARS.items())[1:]:
        matches, seconds = [], []
        for seed in SPLITS:
            train, test = rewrite.split(rewrite.generate(corpus), size, seed)
            model, spent = timed(attention.train, train, None, ON_GRAMMARS)
            matches.append(exact_match(model, test))
            seconds.append(spent)
        print(f"{corpus}, attention: mean {np.mean(matches):.1%}, worst {min(matches):.1%}, {np.median(seconds):.2f} s")


def decoder(data: Path) -> None:
    random = np.random.default_rng(0)
    for size in (8, 20, 50):
        preparer = Preparer(rewrite.Preparation(), list(map(str, range(size))))
        states = random.normal(size=(100, size)) + 1j * random.normal(size=(100, size))
        seconds = [timed(decode, state / np.linalg.norm(state), preparer)[1] for state in states]
        print(f"decoding {size} symbols: median {1e3 * np.median(seconds):.1f} ms, worst {1e3 * max(seconds):.1f} ms")


def passive(data: Path) -> None:
    """The peer is stopped as soon as it has 99% of 200 dev pairs, and its time leaves those checks out."""
    train, dev, test = read(data / "pairs-passive")
    for size in (100, 200, 400, 800, len(train)):
        for name in ("routed", "attention"):
            matches, seconds = [], []
            for seed in range(3):
                pairs = rewrite.split(train, size, seed)[0]
                if name == "routed":
                    model, spent = timed(rewrite.train, pairs, seed=seed)
                else:
                    model, spent = peer_until_fitted(pairs, dev[:200], replace(ON_PASSIVE, seed=seed), 600)
                matches.append(exact_match(model, test))
                seconds.append(spent)
            shown = " ".join(f"{match:.1%}" for match in matches)
            print(f"passive, {size} pairs, {name}: {shown}, {np.median(seconds):.1f} s", flush=True)


def peer_passive(data: Path) -> None:
    """The peer's time to 99%, when it is wider and has all the pairs and more steps."""
    train, dev, test = read(data / "pairs-passive")
    for seed in range(3):
        model, seconds = peer_until_fitted(train, dev[:200], replace(ON_ALL_PASSIVE, seed=seed), 1400)
        print(f"passive, {len(train)} pairs, wider attention: {exact_match(model, test):.1%}, {seconds:.1f} s")


def peer_until_fitted(
    pairs: Pairs, dev: Pairs, settings: attention.Settings, steps: int
) -> tuple[attention.Attention, float]:
    checks = []

    def enough(model: attention.Attention) -> bool:
        match, spent = timed(exact_match, model, dev)
        checks.append(spent)
        return match > 0.99

    settings = replace(settings, epochs=round(steps / -(-len(pairs) // settings.batch)))
    model, spent = timed(attention.train, pairs, None, settings, enough)
    return model, spent - sum(checks)


def translation(data: Path) -> None:
    train, dev, test = read(data / "pairs-english-german")
    trainers = {
        "routed": lambda: rewrite.train(train, dev),
        "routed, --feedback 0 --routes 16": lambda: rewrite.train(train, dev, feedback=0, routes=16),
        "attention": lambda: attention.train(train, dev, ON_TRANSLATION),
    }
    for name, trainer in trainers.items():
        model, seconds = timed(trainer)
        outputs, applying = timed(outputs_of, model, test)
        match = np.mean([output == target for output, (_, target) in zip(outputs, test, strict=True)])
        chrf = sacrebleu.corpus_chrf(outputs, [[target for _, target in test]]).score
        quality = f"exact match {match:.1%}, chrF {chrf:.1f}"
        print(
            f"english-german, {name}: {quality}, {seconds:.0f} s, {len(test) / applying:,.0f} sentences/s", flush=True
        )


def commands(data: Path) -> None:
    def run(*arguments: object) -> tuple[str, float]:
        command = [sys.executable, "-m", "bornlm", "rewrite", *map(str, arguments)]
        done, seconds = timed(subprocess.run, command, check=True, capture_output=True, text=True)
        return done.stdout, seconds

    folder = data / "pairs-passive"
    with tempfile.TemporaryDirectory() as scratch:
        model, sources = Path(scratch, "model"), Path(scratch, "sources.txt")
        print(f"bornlm rewrite train: {run('train', folder / 'train.tsv', '-o', model)[1]:.1f} s")
        print(run("eval", model, folder / "test.tsv", "--json")[0], end="")
        lines = [source + "\n" for pairs in read(folder) for source, _ in pairs]
        for count in (1, len(lines)):
            sources.write_text("".join(lines[:count]))
            print(f"bornlm rewrite apply, {count:,} lines: {run('apply', model, sources)[1]:.2f} s")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (grammars, peer_grammars, decoder, passive, peer_passive, translation, commands)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", BornlmWarning)  # that `simple` repeats names
    # Compiling the kernels and importing scipy happen once, and are not timed.
    rewrite.train([("a b", "b a")], feedback=8, epochs=1)
    rewrite.train([("a b", "b a")], family="paper", epochs=1)
    for name in arguments.only:
        parts[name](arguments.data)
