"""`bornlm score`"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from typer import Option

from bornlm.cli.flags import flags_for
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Device, InputPath, ModelPath, with_layout
from bornlm.cli.output import decimals, print_columns, print_header
from bornlm.text import Chunk, Layout, read_chunks

Columns = list[tuple[str, Sequence[str]]]


@with_layout()
@flags_for(weight="--mix", dev="--mix-dev", space="--ngram-space")
def score(
    model_path: ModelPath,
    file: InputPath,
    per_token: Annotated[bool, Option("--per-token", help="Print a row for each token, with its surprisal.")] = False,
    ngram: NgramPath = None,
    mix: Mix = None,
    mix_dev: MixDev = None,
    ngram_space: NgramSpace = None,
    unit: NgramUnit = None,
    device: Device = "cpu",
    *,
    layout: Layout,
) -> None:
    """Print a TSV with each input row, its natural log-probability, and its numbers of tokens and unknowns."""
    model = load_mixed(model_path, ngram, mix, mix_dev, ngram_space, layout, unit)
    if per_token:
        from bornlm.cli.token_table import print_token_table
        from bornlm.model.streaming import score_file

        print_token_table(score_file(model, file, layout, device), model.vocabulary)
        return
    for index, chunk in enumerate(read_chunks(file, layout, model.vocabulary, every_row=True)):
        columns = _sequence_columns(chunk, model.token_logprobs(chunk.corpus, device))
        if index == 0:
            print_header(name for name, _ in columns)
        print_columns(cells for _, cells in columns)


def _sequence_columns(chunk: Chunk, logprobs: np.ndarray) -> Columns:
    from bornlm.model.evaluation import sequence_totals

    corpus = chunk.corpus
    return [
        *((name, [row[i] for row in chunk.fields]) for i, name in enumerate(chunk.header)),
        ("logprob", decimals(sequence_totals(corpus, logprobs).tolist())),
        ("tokens", _integers(np.diff(corpus.offsets))),
        ("oov", _integers(sequence_totals(corpus, corpus.symbols == corpus.vocabulary.unknown))),
    ]


def _integers(values: np.ndarray) -> list[str]:
    return list(map(str, values.tolist()))
