"""Every command and library call on a small input, a usual one and one ten times that: seconds and peak memory."""

import os
import re
import shlex
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from common import parser, print_table, run_python

# What is timed, what is counted, its three counts, the command, and the library call. {n} is the count, and each input
# file has that many lines, utterances or words. The library gets `text` as `lines`; `m` and `small` model phones.
CASES = [
    ("train", "words", (50, 57_000, 570_000), "train text -o out", "bornlm.train(lines)"),
    ("train --size large", "words", (50, 5_700, 57_000), "train text --size large -o out", ""),
    ("train --family paper", "words", (50, 57_000, 570_000), "train text --family paper --memory 2 -o out", ""),
    ("score", "words", (10, 100_000, 1_000_000), "score model text", "m.logprob(lines)"),
    ("score --per-token", "words", (10, 30_000, 300_000), "score model text --per-token", "m.surprisal(lines)"),
    ("eval", "words", (10, 57_000, 570_000), "eval model text", "m.evaluate(lines)"),
    ("sample", "words", (10, 100_000, 1_000_000), "sample model -n {n}", "m.sample({n})"),
    (
        "sample --pattern",
        "words",
        (10, 10_000, 100_000),
        "sample model -n {n} --pattern '.* ɪ ŋ'",
        "m.sample({n}, pattern='.* ɪ ŋ')",
    ),
    ("prob", "states", (2, 20, 200), "prob small .{{{n}}}", "small.probability('.{{{n}}}')"),
    ("best", "matches", (1, 100, 1000), "best model '.* ɪ ŋ' -k {n}", "m.best('.* ɪ ŋ', {n})"),
    ("match", "references", (10, 100, 1000), "match model text", "bornlm.match(m, lines)"),
    ("fill", "gaps", (1, 2, 20), "fill model 'k (. t){{{n}}}'", "m.fill('k (. t){{{n}}}')"),
    ("stats lengths", "lengths", (3, 30, 300), "stats small lengths --max-length {n}", "small.lengths(max_length={n})"),
    (
        "rescore",
        "hypotheses",
        (10, 30_000, 300_000),
        "rescore model lists --weight 1",
        "bornlm.speech.rescore(m, bornlm.speech.read_nbest('lists'), 1)",
    ),
    (
        "rewrite train",
        "pairs",
        (20, 9_000, 90_000),
        "rewrite train pairs -o out",
        "bornlm.rewrite.train(bornlm.rewrite.read_pairs('pairs'))",
    ),
    ("rewrite apply", "sentences", (10, 9_000, 90_000), "rewrite apply rewriter pairs --column 1", ""),
    (
        "rewrite eval",
        "pairs",
        (10, 9_000, 90_000),
        "rewrite eval rewriter pairs",
        "bornlm.rewrite.load('rewriter').evaluate(bornlm.rewrite.read_pairs('pairs'))",
    ),
    ("decode", "utterances", (3, 300, 3000), "decode words speech.npz --tokens tokens.txt", ""),
    ("rescore --format slf", "lattices", (1, 130, 1300), "rescore an4 lattices --format slf --acoustic-scale 0.05", ""),
    ("export", "sentences", (100, 12_000, 120_000), "export ngram{n} -o out.arpa", ""),
    (
        "rewrite train --family joint",
        "words",
        (50, 3300, 33_000),
        "rewrite train lexicon.tsv --source-unit char -o out",
        "",
    ),
    ("rewrite apply, joint", "words", (10, 10_000, 100_000), "rewrite apply pronouncer spellings", ""),
    ("inspect", "dimensions", (2, 3, 30), "inspect memory{n}", "bornlm.views.inspect(bornlm.load('memory{n}'))"),
    ("plot sequence", "symbols", (4, 40, 400), "plot sequence model '{symbols}' -o out.png", ""),
    ("circuit", "steps", (2, 20, 200), "circuit memory2 --steps {n}", ""),
]

LEXICON = "pronunciations/eng_us/train.tsv"
LIBRARY = """
import sys, time, bornlm
m, small = bornlm.load("model"), bornlm.load("small")
lines = open("text", encoding="utf-8").read().splitlines()
began = time.perf_counter()
{call}
print(time.perf_counter() - began, file=sys.stderr)
"""


def command(line: str) -> tuple[float, float, str]:
    return run_python("-m", "bornlm", *shlex.split(line))


def write_inputs(used: str, n: int, words: list[str], pairs: list[str]) -> None:
    lists = (f"u{i // 100}\t{i % 7}\t{word}" for i, word in enumerate(cycle(sorted(words))))
    for name, lines in (("text", cycle(words)), ("lists", lists), ("pairs", cycle(pairs))):
        with Path(name).open("w", encoding="utf-8") as file:
            file.write("id\tcost\ttext\n" * (name == "lists"))
            file.writelines(f"{line}\n" for line in islice(lines, n if name in used.split() else 1))


def write_speech_inputs(used: str, n: int, data: Path) -> None:
    if "speech.npz" in used:
        emissions = list(np.load(data / "speech/ocean-test.npz").values())
        np.savez("speech.npz", **{f"u{i}": array for i, array in enumerate(islice(cycle(emissions), n))})
    if "lattices" in used:
        shutil.rmtree("lattices", ignore_errors=True)
        Path("lattices").mkdir()
        for i, path in enumerate(islice(cycle(sorted((data / "speech/lattices").iterdir())), n)):
            shutil.copy(path, f"lattices/u{i}.slf.gz")
    if "lexicon.tsv" in used or "spellings" in used:
        rows = list(islice(cycle((data / LEXICON).read_text("utf-8").splitlines(True)), n))
        Path("lexicon.tsv").write_text("".join(rows), "utf-8")
        Path("spellings").write_text("".join(row.partition("\t")[0] + "\n" for row in rows), "utf-8")
    if "ngram" in used:
        Path("sentences").write_bytes(b"".join((data / "speech/lm.txt").read_bytes().splitlines(True)[:n]))
        command(f"train sentences --memory 1 --order 5 -o ngram{n}")


def row(case: tuple, words: list[str], pairs: list[str], data: Path) -> list[str]:
    name, counted, counts, line, call = case
    seconds, peaks, library = [], [], []
    for n in (counts[0], *counts):  # the first run compiles, if it must
        write_inputs(line, n, words, pairs)
        write_speech_inputs(line, n, data)
        taken, peak, _ = command(line.format(n=n, symbols=" ".join(islice(cycle("kæt"), min(n, 400)))))
        seconds.append(taken)
        peaks.append(f"{peak:.0f}")
        if call and len(seconds) in (2, 4):
            library.append(f"{float(run_python('-c', LIBRARY.format(call=call.format(n=n)))[2].split()[-1]):.2f}")
    sizes = " / ".join(f"{n:,}" for n in counts) + f" {counted}"
    times = " / ".join(f"{taken:.2f}" for taken in seconds[1:])
    return [f"`{name}`", sizes, times, f"{seconds[3] / seconds[2]:.1f}", " / ".join(peaks[1:]), " / ".join(library)]


def start_up_and_scaling(data: Path) -> list[list[str]]:
    sentences, rows = (data / "english-sentences/train.txt").read_bytes().splitlines(True), []
    for part in (sentences[: len(sentences) // 10], sentences):
        Path("text").write_bytes(b"".join(part))
        _, peak, errors = command("train text --unit char --epochs 1 -o out")
        rows.append(
            [f"An epoch on {sum(map(len, part)):,} characters", re.findall(r"([\d.]+) s\n", errors)[0], f"{peak:.0f}"]
        )
    Path("text").write_text("k æ t\n", encoding="utf-8")
    for name, arguments in (
        ("`bornlm score` on one line", "-m bornlm score model text"),
        ("`import numba`", "-c 'import numba'"),
    ):
        seconds, peak, _ = run_python(*shlex.split(arguments), repeats=5)
        rows.append([name, f"{seconds:.2f}", f"{peak:.0f}"])
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", help="the commands to time")
    options = arguments.parse_args()
    data = options.data.resolve()
    sources = data / "english-phones/train.txt", data / "pairs-passive/train.tsv"
    words, pairs = (path.read_text(encoding="utf-8").splitlines() for path in sources)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        command(f"train '{sources[0]}' -o model")
        command(f"rewrite train '{sources[1]}' -o rewriter")
        command(f"train '{sources[0]}' --size small -o small")
        command(f"train '{data}/speech/lm.txt' -o words")
        command(f"train '{data}/speech/an4-train.txt' -o an4")
        command(f"rewrite train '{data / LEXICON}' --source-unit char -o pronouncer")
        shutil.copy(data / "speech/tokens.txt", ".")
        for memory in (2, 3, 30):
            command(
                f"train '{data}/names/dev.txt' --unit char --memory {memory} --order 2 --epochs 1 -o memory{memory}"
            )
        print_table(
            ["Command", "Input", "Seconds", "Growth at 10 times", "Peak MB", "Library, first and last, s"],
            (row(case, words, pairs, data) for case in CASES if not options.only or case[0] in options.only),
        )
        if not options.only:
            print_table(["", "Seconds", "Peak MB"], start_up_and_scaling(data))


if __name__ == "__main__":
    main()
