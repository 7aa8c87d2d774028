"""Each size beside KenLM, an LSTM and hmmlearn: perplexity, training, files and speed, in one run on the same cores.

bornlm is trained by its command, with no flag but the unit and the size, so it holds out its own dev set.
"""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from common import Data, Run, parser, print_table, read_data, run_bornlm, run_program, timed

import bornlm
from bornlm.text import Unit


class Task(NamedTuple):
    folder: str
    unit: Unit
    order: int  # KenLM's, chosen on dev
    lstm: tuple[int, float] | None = None  # its epochs and dropout, chosen on dev
    words: bool = False  # whether unknown words are left out of the perplexity


TASKS = {
    "english-phones": Task("english-phones", "token", 7, lstm=(6, 0.1)),
    "spanish-phones": Task("spanish-phones", "token", 8),
    "english-tags": Task("english-tags", "token", 4, lstm=(7, 0.3)),
    "names": Task("names", "char", 6, lstm=(10, 0.2)),
    "shakespeare": Task("shakespeare", "char", 8, lstm=(3, 0.1)),
    "shakespeare-words": Task("shakespeare", "token", 4, words=True),
    "english-sentences": Task("english-sentences", "token", 6, words=True),
    "dictionary-prose": Task("dictionary-prose", "token", 5, words=True),
}
FLAGS = {"small": "--size small", "memory-1": "--memory 1", "default": "", "large": "--size large"}
MODELS = [*FLAGS, "kenlm", "lstm", "hmm"]
SAMPLED_TOKENS = 200_000


def speeds(data: Data, score: Callable, sample: Callable | None = None) -> list[str]:
    """Thousands of tokens a second, from lines and to lines."""
    scoring = f"{data.tokens(data.test) / timed(partial(score, data.test), 5)[1] / 1e3:,.0f}"
    if sample is None:
        return [scoring, ""]
    lines, seconds = timed(partial(sample, SAMPLED_TOKENS * len(data.dev) // data.tokens(data.dev)), 2)
    return [scoring, f"{data.tokens(lines) / seconds / 1e3:,.0f}"]


def costs(run: Run, *files: Path) -> list[str]:
    sizes = " / ".join(f"{file.stat().st_size / 1e6:.1f}" for file in files)
    return [f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.peak_megabytes:,.0f}", sizes]


def bornlm_row(name: str, task: Task, data: Data, options: Namespace, work: Path) -> list[str]:
    text, path = options.data / task.folder / "train.txt", work / "model"
    run = run_bornlm("train", text, "--unit", task.unit, *FLAGS[name].split(), "-o", path)
    model = bornlm.load(path)
    result = model.evaluate(data.test)
    perplexity = result.perplexity_without_oov if task.words else result.perplexity
    label = f"`{FLAGS[name]}`" if FLAGS[name] else "**default**"
    return [label, f"{perplexity:.2f}", *costs(run, path), *speeds(data, model.logprob, model.sample)]


def kenlm_row(task: Task, data: Data, options: Namespace, work: Path) -> list[str]:
    """Its training is `lmplz` alone. Its files are the probing and the trie binary, and the first is scored."""
    from ngram import Ngram, spaced

    text, arpa, probing, trie = (work / name for name in ("text", "arpa", "probing", "trie"))
    text.write_text("\n".join(spaced(data, data.train)) + "\n", encoding="utf-8")
    flags = "-o", task.order, "--discount_fallback", "-S", "500M", "-T", work
    run = run_program(options.lmplz, *flags, "--text", text, "--arpa", arpa)
    for path in (probing, trie):
        run_program(Path(options.lmplz).with_name("build_binary"), "-S", "500M", "-T", work, path.name, arpa, path)
    ngram = Ngram(data, probing)
    perplexity = ngram.perplexity_without_oov(data.test) if task.words else ngram.perplexity(data.test)
    return [f"KenLM, order {task.order}", f"{perplexity:.2f}", *costs(run, probing, trie), *speeds(data, ngram.logprob)]


def lstm_row(data: Data, epochs: int, dropout: float) -> list[str]:
    from lstm import train_lstm

    began = time.process_time()
    lstm, seconds = timed(lambda: train_lstm(data, 256, epochs, dropout))
    training = [f"{seconds:.1f}", f"{time.process_time() - began:.1f}", "", ""]
    return ["LSTM, 256 units", f"{lstm.perplexity(data.test):.2f}", *training, *speeds(data, lstm.logprob, lstm.sample)]


def hmm_row(data: Data, seconds: float) -> list[str]:
    from hmm import Hmm

    hmm = Hmm(data, seconds)
    training = [f"{hmm.seconds:.1f}", "", "", ""]
    label = f"hmmlearn, {hmm.model.n_components} states, {hmm.iterations} iterations"
    return [label, f"{hmm.perplexity(data.test):.2f}", *training, *speeds(data, hmm.perplexity)]


def row(corpus: str, model: str, options: Namespace) -> list[str]:
    task = TASKS[corpus]
    data = read_data(options.data, task.folder, task.unit)
    with tempfile.TemporaryDirectory() as work:
        if model in FLAGS:
            return bornlm_row(model, task, data, options, Path(work))
        if model == "kenlm":
            return kenlm_row(task, data, options, Path(work))
    if task.lstm is None:
        return []
    return lstm_row(data, *task.lstm) if model == "lstm" else hmm_row(data, options.hmm_seconds)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--corpora", nargs="+", default=list(TASKS), choices=list(TASKS))
    arguments.add_argument("--models", nargs="+", default=MODELS[:-1], choices=MODELS)
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer, with build_binary beside it")
    arguments.add_argument("--hmm-seconds", type=float, default=45)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:  # compiling is not timed
        for flags in ([], ["--memory", 1]):
            run_bornlm("train", options.data / "names/dev.txt", "--unit", "char", *flags, "-o", Path(work, "model"))
    header = ["Corpus", "Model", "Test perplexity", "Training, s", "CPU s", "Peak MB", "File MB", "Scoring", "Sampling"]
    rows = ([corpus, *row(corpus, model, options)] for corpus in options.corpora for model in options.models)
    print_table(header, (cells for cells in rows if len(cells) > 1))


if __name__ == "__main__":
    main()
