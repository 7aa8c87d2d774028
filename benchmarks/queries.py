"""Exact queries: the time and memory of each as a model's first, and rejection sampling from an LSTM."""

import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import Data, parser, print_table, read_data, run_program, timed

import bornlm

RARE = "s p l .* ʃ ə n"
MODELS = {  # a corpus, and a size
    "phones-small": ("english-phones", "small"),
    "phones": ("english-phones", "default"),
    "words": ("english-sentences", "default"),
}
PHONES = {"literal": "k æ t", "prefix": "s t ɹ .*", "gaps": "k . t . ɡ . ɹ i", "loop": ".* s t ɹ .*"}
WORDS = {"literal": "i am here", "prefix": "i want to .*", "gaps": "i . to . the . '.'", "loop": ".* the cat .*"}
QUERIES: dict[str, Callable[[bornlm.LanguageModel, dict[str, str]], object]] = {
    "Probability of a literal": lambda model, texts: model.probability(texts["literal"]),
    "Best 10 after a prefix": lambda model, texts: model.best(texts["prefix"]),
    "`fill` of three gaps": lambda model, texts: model.fill(texts["gaps"]),
    "100,000 samples of those gaps": lambda model, texts: model.sample(100_000, pattern=texts["gaps"]),
    "Probability of a loop": lambda model, texts: model.probability(texts["loop"]),
    "Best 10 of `.{12}`": lambda model, _: model.best(".{12}"),
    "Length distribution": lambda model, _: model.lengths(),
    "Expected counts": lambda model, _: model.expected_counts(),
}


def first_query(path: str, name: str, small: str) -> None:
    """Runs in a process of its own. The query is first asked of a small model, which loads the compiled code."""
    warnings.simplefilter("ignore", bornlm.BornlmWarning)  # that a full stop is also a word
    QUERIES[name](bornlm.load(small), PHONES)
    model = bornlm.load(path)
    began = time.process_time()
    try:
        QUERIES[name](model, WORDS if "the" in model.vocabulary.symbols else PHONES)
        result = f"{time.process_time() - began:.2f}"
    except bornlm.BornlmError:
        result = "refused"
    print(f"{result} ({resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f})", file=sys.stderr)


def first_queries(paths: dict[str, Path]) -> None:
    def cell(name: str, path: Path) -> str:
        code = f"import sys; sys.path[0] = {str(Path(__file__).parent)!r}; from queries import first_query"
        code += "; first_query(*sys.argv[1:])"
        return run_program(sys.executable, "-c", code, path, name, paths["phones-small"]).errors.strip()

    rows = [["Contexts", *(f"{bornlm.load(path).instrument.contexts:,}" for path in paths.values())]]
    rows += [[name, *(cell(name, path) for path in paths.values())] for name in QUERIES]
    print_table(["CPU seconds (peak GB)", *paths], rows)


def rejection(path: Path, data: Data) -> None:
    """Rejection needs 100 / P draws on average, so its time is derived from the LSTM's measured sampling rate."""
    from lstm import train_lstm

    lstm = train_lstm(data, epochs=1)
    rate = 20_000 / timed(partial(lstm.sample, 20_000), 2)[1]
    probability = bornlm.load(path).probability(RARE)
    ours = min(timed(partial(bornlm.load(path).sample, 100, pattern=RARE))[1] for _ in range(2))
    row = [f"`{RARE}`", f"{probability:.2g}", f"{ours:.2f} s", f"{rate:,.0f}", f"{100 / probability / rate:.0f} s"]
    print_table(["Pattern", "Probability", "100 samples", "LSTM draws/s", "Rejection (derived)"], [row])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--models", type=Path, help="a folder in which the models are kept between runs")
    arguments.add_argument("--only", choices=["first", "rejection"])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: Path(options.models or scratch, f"{name}.bornlm") for name in MODELS}
        for name, (corpus, size) in MODELS.items():
            if not paths[name].exists():
                data = read_data(options.data, corpus, "token")
                bornlm.train(data.train, data.dev, size=size).save(paths[name])
        if options.only != "rejection":
            first_queries(paths)
        if options.only != "first":
            rejection(paths["phones"], read_data(options.data, "english-phones"))


if __name__ == "__main__":
    main()
