"""Each --size from the command line, with no other flag but the unit, so the dev set is held out of training."""

import tempfile
from functools import partial
from pathlib import Path

from common import UNITS, parser, print_table, read_data, run_python, timed

import bornlm
from bornlm.text import Unit


def row(folder: Path, name: str, unit: Unit, size: str, path: Path) -> list[str]:
    data, text = read_data(folder, name, unit), folder / name / "train.txt"
    seconds, peak, _ = run_python("-m", "bornlm", "train", text, "--unit", unit, "--size", size, "-o", path)
    model = bornlm.load(path)
    result, scoring = timed(partial(model.evaluate, data.test), 3)
    perplexity = result.perplexity if name in UNITS else result.perplexity_without_oov
    figures = (
        f"{seconds:.1f}",
        f"{peak:,.0f}",
        f"{path.stat().st_size / 1e6:.0f}",
        f"{result.tokens / scoring / 1e6:.1f}",
    )
    return [name, size, f"{perplexity:.2f}", *figures]


if __name__ == "__main__":
    folder, units = parser(__doc__).parse_args().data, {**UNITS, "english-sentences": "token"}
    with tempfile.TemporaryDirectory() as work:
        path = Path(work, "model")
        run_python("-m", "bornlm", "train", folder / "names/dev.txt", "--unit", "char", "-o", path)  # compiles
        print_table(
            ["Corpus", "Size", "Test perplexity", "Training, s", "Peak MB", "File MB", "Scoring, M tokens/s"],
            (
                row(folder, name, unit, size, path)
                for name, unit in units.items()
                for size in ("small", "default", "large")
            ),
        )
