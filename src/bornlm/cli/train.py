"""`bornlm train`"""

from dataclasses import replace
from typing import Annotated, Literal

from typer import Argument, Option

import bornlm
from bornlm.cli.options import with_layout
from bornlm.cli.saving import check_output, checkpoint_of, finish
from bornlm.text import Layout, Unit, read_corpus


@with_layout("counts", "log_counts", "keep_empty", "group")
def train(
    file: Annotated[str, Argument(metavar="TRAIN", help="The training sequences; - is standard input.")],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    dev: Annotated[str | None, Option(metavar="FILE", help="Chooses the best epoch. [default: held out]")] = None,
    unit: Annotated[Unit | None, Option(help="What a symbol is. [default: token; char for FASTA]")] = None,
    family: Annotated[Literal["free"], Option(help="How the operators are parameterised.")] = "free",
    memory: Annotated[int, Option(metavar="D", help="The dimension of the quantum memory.")] = 16,
    rank: Annotated[int, Option(metavar="R", help="Kraus operators for each context and symbol.")] = 2,
    contexts: Annotated[
        int | None, Option(metavar="1", help="A hidden quantum Markov model. [default: one context a symbol]")
    ] = None,
    epochs: Annotated[int | None, Option(help="Passes over the corpus. [default: fitted to it]")] = None,
    batch_tokens: Annotated[int | None, Option(help="Tokens in a step. [default: fitted to the corpus]")] = None,
    seed: Annotated[int, Option(help="One seed gives one model, on one machine.")] = 0,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where to train.")] = "cpu",
    backend: Annotated[Literal["numba", "torch"] | None, Option(help="[default: numba on the CPU]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from MODEL.checkpoint after a killed run.")] = False,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Show no progress.")] = False,
    *,
    layout: Layout,
) -> None:
    """Train a language model. Ctrl-C keeps the best model so far."""
    check_output(output, file, dev)
    corpus = read_corpus(file, layout, unit=unit)
    model = bornlm.train(
        corpus,
        None if dev is None else read_corpus(dev, replace(layout, group=None), vocabulary=corpus.vocabulary),
        family=family,
        memory=memory,
        rank=rank,
        contexts=contexts,
        epochs=epochs,
        batch_tokens=batch_tokens,
        seed=seed,
        device=device,
        backend=backend,
        checkpoint=checkpoint_of(output),
        resume=resume,
        progress=not quiet,
    )
    finish(model.save, output, model.training["interrupted"])
