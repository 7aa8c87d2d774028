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
    rows = 0
    for index, chunk in enumerate(read_chunks(file, layout, model.vocabulary, every_row=True)):
        logprobs = model.token_logprobs(chunk.corpus, device)
        columns = _token_columns(chunk, logprobs, rows) if per_token else _sequence_columns(chunk, logprobs)
        if index == 0:
            print_header(name for name, _ in columns)
        print_columns(cells for _, cells in columns)
        rows += len(chunk.fields)


def _sequence_columns(chunk: Chunk, logprobs: np.ndarray) -> Columns:
    from bornlm.model.evaluation import sequence_totals

    corpus = chunk.corpus
    return [
        *((name, [row[i] for row in chunk.fields]) for i, name in enumerate(chunk.header)),
        ("logprob", decimals(sequence_totals(corpus, logprobs).tolist())),
        ("tokens", _integers(np.diff(corpus.offsets))),
        ("oov", _integers(sequence_totals(corpus, corpus.symbols == corpus.vocabulary.unknown))),
    ]


def _token_columns(chunk: Chunk, logprobs: np.ndarray, rows_before: int) -> Columns:
    corpus = chunk.corpus
    row = np.repeat(np.arange(len(corpus)), np.diff(corpus.offsets))
    ids = [i for i, name in enumerate(chunk.header) if name == "id"]
    return [
        ("row", _integers(row + rows_before + 1)),
        *(("id", [chunk.fields[n][i] for n in row.tolist()]) for i in ids),
        ("position", _integers(np.arange(len(row)) - corpus.offsets[row] + 1)),
        ("symbol", np.array(corpus.vocabulary.names, object)[corpus.symbols].tolist()),
        ("surprisal", decimals((0 - logprobs).tolist())),
    ]


def _integers(values: np.ndarray) -> list[str]:
    return list(map(str, values.tolist()))
