"""Training on five and on fifty million synthetic words: time and peak memory."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import print_table, run_bornlm

WORDS, LENGTH = 200_000, 20


def write_text(path: Path, tokens: int) -> None:
    """Words are Zipfian. Most are among a few that the last one, two or three prefer, so long contexts pay."""
    random, names = np.random.default_rng(0), np.array([f"w{i}" for i in range(WORDS)], object)
    with path.open("w") as file:
        for _ in range(tokens // (LENGTH * 50_000)):
            words = np.zeros((50_000, LENGTH + 2), np.uint64)
            for t in range(3, LENGTH + 2):
                keys, depths = random.geometric(0.3, len(words)).astype(np.uint64), random.integers(4, size=len(words))
                for back in range(1, 4):
                    keys = np.where(depths >= back, (keys + words[:, t - back]) * np.uint64(0x9E3779B97F4A7C15), keys)
                shares = np.where(depths > 0, keys / 2.0**64, random.random(len(words)))
                words[:, t] = np.minimum(WORDS**shares, WORDS - 1)
            file.writelines(" ".join(row) + "\n" for row in names[words[:, 3:]].tolist())


def row(tokens: int, folder: Path) -> list[str]:
    write_text(folder / "text", tokens)
    run = run_bornlm("train", folder / "text", "-o", folder / "model")
    figures = run.seconds, run.cpu_seconds, run.peak_megabytes, (folder / "model").stat().st_size / 1e6
    return [f"{tokens:,}", *(f"{figure:,.0f}" for figure in figures)]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as work:
        Path(work, "text").write_text("".join(f"a{i} b{i % 9}\n" for i in range(2000)))
        run_bornlm("train", Path(work, "text"), "-o", Path(work, "model"))  # compiles
        print_table(
            ["Tokens", "Training, s", "CPU s", "Peak MB", "File MB"],
            (row(tokens, Path(work)) for tokens in (5_000_000, 50_000_000)),
        )
