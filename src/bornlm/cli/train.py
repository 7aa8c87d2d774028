"""`bornlm train`"""

import os
from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Option

import bornlm
from bornlm.cli.options import Resume, with_layout, with_settings
from bornlm.cli.saving import check_training_output, checkpoint_of, finish
from bornlm.errors import BornlmError
from bornlm.text import Layout, Unit, read_corpus, read_symbols, restrict
from bornlm.training.settings import TrainingSettings


@with_layout("counts", "log_counts", "keep_empty", "group")
@with_settings(TrainingSettings, "distributed")
def train(
    file: Annotated[str, Argument(metavar="TRAIN", help="The training sequences; - is standard input.")],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    dev: Annotated[
        str | None,
        Option(metavar="FILE", help="Tunes and judges the model. [default: held out]"),
    ] = None,
    unit: Annotated[Unit | None, Option(help="What a symbol is. [default: token; char for FASTA]")] = None,
    min_count: Annotated[int, Option(help="Read rarer symbols as <unk>.")] = 1,
    vocabulary: Annotated[str | None, Option(metavar="FILE", help="Read all but these symbols as <unk>.")] = None,
    *,
    settings: dict[str, Any],
    resume: Resume = False,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Show no progress.")] = False,
    layout: Layout,
) -> None:
    """Train a language model. Ctrl-C keeps the best model so far."""
    if output.lower().endswith((".arpa", ".arpa.gz")):
        raise BornlmError(f"{output} would not be an ARPA file; train with --memory 1, then run bornlm export")
    check_training_output(output, resume, file, dev, vocabulary, settings["alpha"])
    corpus = read_corpus(file, layout, unit=unit)
    corpus = restrict(
        corpus, min_count, None if vocabulary is None else read_symbols(vocabulary, corpus.vocabulary.unit)
    )
    distributed = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE") != "1"
    model = bornlm.train(
        corpus,
        None if dev is None else read_corpus(dev, replace(layout, group=None), vocabulary=corpus.vocabulary),
        distributed=distributed,
        checkpoint=checkpoint_of(output),
        resume=resume,
        progress=not quiet,
        **settings,
    )
    if not distributed or os.environ["RANK"] == "0":
        finish(model.save, output, model.training)
