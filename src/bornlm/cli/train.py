"""`bornlm train`"""

import os
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

import bornlm
from bornlm.choices import Backend, Family, Optimiser, Size, Start
from bornlm.cli.options import Device, with_layout
from bornlm.cli.saving import check_output, checkpoint_of, finish
from bornlm.text import Layout, Unit, read_corpus, read_symbols, restrict


@with_layout("counts", "log_counts", "keep_empty", "group")
def train(
    file: Annotated[str, Argument(metavar="TRAIN", help="The training sequences; - is standard input.")],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    dev: Annotated[str | None, Option(metavar="FILE", help="Chooses the best epoch. [default: held out]")] = None,
    unit: Annotated[Unit | None, Option(help="What a symbol is. [default: token; char for FASTA]")] = None,
    min_count: Annotated[int, Option(help="Read rarer symbols as <unk>.")] = 1,
    vocabulary: Annotated[str | None, Option(metavar="FILE", help="Read all but these symbols as <unk>.")] = None,
    family: Annotated[Family, Option(help="paper is Basile and Tamburini's model.")] = "free",
    size: Annotated[Size, Option(help="Chooses the shape from the corpus.")] = "default",
    memory: Annotated[int | None, Option(metavar="D", help="The dimension of the quantum memory.")] = None,
    rank: Annotated[int | None, Option(metavar="R", help="free: Kraus operators for each pair.")] = None,
    contexts: Annotated[
        int | None, Option(help="free: the most contexts to keep; 1 is a hidden quantum Markov model.")
    ] = None,
    unitaries: Annotated[int | None, Option(metavar="P", help="paper: the number of unitaries.")] = None,
    start: Annotated[Start | None, Option(help="paper: how a sequence starts. [default: learned]")] = None,
    alpha: Annotated[str | None, Option(metavar="FILE", help="paper: word2vec or GloVe vectors, as text.")] = None,
    learn_alpha: Annotated[
        bool | None, Option("--learn-alpha/--fixed-alpha", help="paper: [default: learned, unless from a file]")
    ] = None,
    optimiser: Annotated[Optimiser | None, Option(help="paper: [default: adam]")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the corpus. [default: fitted to it]")] = None,
    batch_tokens: Annotated[int | None, Option(help="Tokens in a step. [default: fitted to the corpus]")] = None,
    seed: Annotated[int, Option(help="One seed gives one model, on one machine.")] = 0,
    device: Device = "cpu",
    backend: Annotated[Backend | None, Option(help="[default: numba, for one process on the CPU]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from MODEL.checkpoint after a killed run.")] = False,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Show no progress.")] = False,
    *,
    layout: Layout,
) -> None:
    """Train a language model. Ctrl-C keeps the best model so far."""
    check_output(output, file, dev, vocabulary, alpha)
    corpus = read_corpus(file, layout, unit=unit)
    corpus = restrict(
        corpus, min_count, None if vocabulary is None else read_symbols(vocabulary, corpus.vocabulary.unit)
    )
    distributed = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE") != "1"
    model = bornlm.train(
        corpus,
        None if dev is None else read_corpus(dev, replace(layout, group=None), vocabulary=corpus.vocabulary),
        family=family, size=size, memory=memory, rank=rank, contexts=contexts,
        unitaries=unitaries, start=start, alpha=alpha, learn_alpha=learn_alpha, optimiser=optimiser,
        epochs=epochs, batch_tokens=batch_tokens, seed=seed, device=device, backend=backend, distributed=distributed,
        checkpoint=checkpoint_of(output), resume=resume, progress=not quiet,
    )  # fmt: skip
    if not distributed or os.environ["RANK"] == "0":
        finish(model.save, output, model.training["interrupted"])
