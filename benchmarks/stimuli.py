"""`bornlm match` on english-phones: its time, its gaps, and a check that no match is a real word."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

from common import parser, print_table, read_data, run_python, timed

import bornlm


def row(name: str, references: list[str], real: set[str], options: list[str]) -> list[object]:
    Path("words").write_text("\n".join(references) + "\n", encoding="utf-8")
    command = [sys.executable, "-m", "bornlm", "match", "model", "words", "-k", "3", *options]
    before = os.times()
    result, seconds = timed(lambda: subprocess.run(command, capture_output=True, encoding="utf-8", check=True))
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    matches = [row for row in csv.DictReader(result.stdout.splitlines(), delimiter="\t") if row["sequence"]]
    gaps, old = [float(row["gap"]) for row in matches], sum(row["sequence"] in real for row in matches)
    return [name, f"{seconds:.1f}", f"{cpu:.1f}", f"{len(matches):,}", f"{fmean(gaps):.3f}", f"{median(gaps):.3f}", old]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model", type=Path, help="a model of english-phones, in place of training the default")
    options = arguments.parse_args()
    data = read_data(options.data, "english-phones")
    model = bornlm.load(options.model) if options.model else bornlm.train(data.train)
    listed = ["--exclude", str((options.data / "english-phones/train.txt").resolve())]
    cases = [
        ("1,000 test words", data.test[:1000], listed),
        ("1,000 test words, with no `--exclude`", data.test[:1000], []),
        ("1,000 training words", data.train[:1000], listed),
        ("100 test words", data.test[:100], listed),
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        model.save("model")
        Path("words").write_text(data.test[0], encoding="utf-8")
        run_python("-m", "bornlm", "match", "model", "words")  # which compiles, if it must
        print_table(
            ["References", "Seconds", "CPU seconds", "Matches", "Mean gap", "Median gap", "Training words among them"],
            (row(name, references, set(data.train), flags) for name, references, flags in cases),
        )


if __name__ == "__main__":
    main()
