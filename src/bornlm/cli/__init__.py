"""The `bornlm` command: a thin layer on the library.

Commands import the library inside their functions, so that each loads only what it runs.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import NoReturn

import typer

from bornlm.cli import best, circuit, evaluate, fill, inspect, plot, prob, rescore, rewrite, sample, score, stats, train
from bornlm.cli.output import note
from bornlm.errors import BornlmError, BornlmWarning

app = typer.Typer(
    help="Language models built on quantum probability. Logarithms are natural unless a name says otherwise.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("score")(score.score)
app.command("sample")(sample.sample)
app.command("prob")(prob.prob)
app.command("best")(best.best)
app.command("fill")(fill.fill)
app.command("stats")(stats.stats)
app.add_typer(rewrite.app, name="rewrite")
app.command("rescore")(rescore.rescore)
app.command("inspect")(inspect.inspect)
app.add_typer(plot.app, name="plot")
app.command("circuit")(circuit.circuit)


def main() -> NoReturn:
    # Imports and rows make many objects and hardly any cycles, so collecting often, or at exit, only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    warnings.simplefilter("always", BornlmWarning)
    warnings.showwarning = lambda message, *_: note(f"bornlm: {message}")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="bornlm", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        status = _fail(error.format_message(), 2)
    except (BornlmError, MemoryError) as error:
        status = _fail(str(error) or "out of memory", 1)
    except OSError as error:  # a closed pipe or a full disk: what is still buffered can go nowhere
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1 if isinstance(error, BrokenPipeError) else _fail(error.strerror or str(error), 1)
    sys.exit(status)


def _fail(message: str, status: int) -> int:
    note(f"bornlm: error: {message}")
    return status
