"""The joint transducer beside Phonetisaurus, on each lexicon of DATA/pronunciations. Needs Linux.

Every time is that of a whole command, from its start to its exit. Each tool pronounces the same list of new words.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import phonetisaurus
from common import parser, print_table

from bornlm import rewrite
from bornlm.rewrite.evaluation import tally
from bornlm.rewrite.joint.letters import pays_to_decompose
from bornlm.rewrite.sentences import word_pairs

WORDS = 50_000


class Finished(NamedTuple):
    output: str
    cpu: float  # seconds
    wall: float


class Measured(NamedTuple):
    word_error: float  # percent
    phone_error: float
    training: Finished
    applying: Finished
    megabytes: float


def run(*command: object, env: dict[str, str] | None = None) -> Finished:
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env).stdout
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Finished(output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall)


def new_words(folder: Path, first: list[str]) -> list[str]:
    """`first`, and then halves of two training words put together, all different, so that none is done twice."""
    known, random = [word for word, _ in rewrite.read_pairs(folder / "train.tsv")], np.random.default_rng(0)
    words = dict.fromkeys(first)
    while len(words) < WORDS:
        head, tail = (known[n] for n in random.integers(len(known), size=2))
        words[head[: (len(head) + 1) // 2] + tail[(len(tail) + 1) // 2 :]] = None
    return list(words)


def errors(pairs: list[tuple[str, str]], outputs: dict[str, str]) -> tuple[float, float]:
    found = [outputs.get(word) for word, _ in pairs]
    report = tally(word_pairs(pairs, "char", "token"), found, [True] * len(pairs), 0, "token")
    return 100 * report.word_error_rate, 100 * report.symbol_error_rate


def ours(train: Path, words: Path, pairs: list[tuple[str, str]], *options: object) -> Measured:
    command, model = [sys.executable, "-m", "bornlm", "rewrite"], words.with_name("ours.model")
    training = run(*command, "train", train, "-o", model, "--source-unit", "char", *options)
    applying = run(*command, "apply", model, words)
    outputs = dict(zip(words.read_text().splitlines(), applying.output.splitlines(), strict=True))
    return Measured(*errors(pairs, outputs), training, applying, model.stat().st_size / 1e6)


def theirs(train: Path, words: Path, pairs: list[tuple[str, str]]) -> Measured:
    """Its package's own training, and its compiled decoder without the Python around it.

    It gets spellings in NFD wherever we read them so. Without that, it gets most Korean words wrong.
    """
    spellings = [tuple(word) for word, _ in rewrite.read_pairs(train)]
    if pays_to_decompose(spellings, "char"):
        lexicon = "".join(f"{normalize('NFD', word)}\t{phones}\n" for word, phones in rewrite.read_pairs(train))
        train, given, words = words.with_name("nfd.tsv"), words.read_text(), words.with_name("nfd.txt")
        train.write_text(lexicon)
        words.write_text(normalize("NFD", given))
    model = words.with_name("model.fst")
    training = run(sys.executable, "-m", "phonetisaurus", "train", "--casing", "ignore", "--model", model, train)
    environment = os.environ | phonetisaurus.guess_environment()
    applying = run("phonetisaurus-g2pfst", f"--model={model}", f"--wordlist={words}", env=environment)
    rows = (line.split("\t") for line in applying.output.splitlines())
    outputs = {normalize("NFC", fields[0]): fields[-1] for fields in rows}
    return Measured(*errors(pairs, outputs), training, applying, model.stat().st_size / 1e6)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--part", default="test", help="dev or test")
    arguments.add_argument("--lexicons", nargs="+", help="only these")
    options = arguments.parse_args()
    folders = sorted((options.data / "pronunciations").iterdir())
    folders = [folder for folder in folders if folder.name in (options.lexicons or [folder.name])]

    def rows(scratch: Path):
        words = scratch / "words.txt"
        for folder in folders:
            train, pairs = folder / "train.tsv", rewrite.read_pairs(folder / f"{options.part}.tsv")
            words.write_text("".join(f"{word}\n" for word in new_words(folder, [word for word, _ in pairs])))
            if folder == folders[0]:  # so that no time includes compilation
                ours(folder / "dev.tsv", words, pairs, "--epochs", 1)
            for name, result in (
                ("Phonetisaurus", theirs(train, words, pairs)),
                ("`joint`", ours(train, words, pairs)),
                ("`--memory 1`", ours(train, words, pairs, "--memory", 1)),
            ):
                times = (f"{part.cpu:.1f} / {part.wall:.1f}" for part in (result.training, result.applying))
                rates = f"{result.word_error:.1f}", f"{result.phone_error:.2f}"
                yield folder.name, name, *rates, *times, f"{result.megabytes:.1f}"

    header = ["Lexicon", "Tool", "Word error", "Phone error", "Training, CPU / wall s"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table([*header, f"{WORDS:,} words, CPU / wall s", "File, MB"], rows(Path(scratch)))


if __name__ == "__main__":
    main()
