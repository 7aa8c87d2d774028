"""`bornlm score`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Option

from bornlm.cli.flags import flags_for
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Device, InputPath, ModelPath, input_numbers, with_layout
from bornlm.cli.output import decimals, integers, print_columns, print_header
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import BornlmError
from bornlm.text import Chunk, Corpus, Layout, read_chunks
from bornlm.text.readers.layout import TABLES, checked_column

if TYPE_CHECKING:
    from bornlm.model import LanguageModel
    from bornlm.model.mixture import Mixture

Scores = dict[str, np.ndarray]


@with_layout()
@with_xlsx
@flags_for(weight="--mix", dev="--mix-dev", space="--ngram-space")
def score(
    model_path: ModelPath,
    file: InputPath,
    per_token: Annotated[bool, Option("--per-token", help="Print a row for each token, with its surprisal.")] = False,
    measures: Annotated[
        bool, Option("--measures", help="Add logprob_per_token, slor (unigram-corrected) and logprob_without_end.")
    ] = False,
    ratings: Annotated[
        str | None, Option(metavar="COLUMN", help="Add the measures, and report how they correlate with this column.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="With --ratings, print only the correlations, as JSON.")] = False,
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
    if per_token and (measures or ratings is not None):
        raise BornlmError("--measures and --ratings are about whole sequences, so they cannot go with --per-token")
    if as_json and ratings is None:
        raise BornlmError("--json prints the correlations, so it needs --ratings")
    model = load_mixed(model_path, ngram, mix, mix_dev, ngram_space, layout, unit)
    if per_token:
        from bornlm.cli.token_table import print_token_table
        from bornlm.model.streaming import score_file

        print_token_table(score_file(model, file, layout, device), model.vocabulary)
    elif ratings is not None:
        _score_rated(model, file, layout, ratings, as_json, device)
    else:
        for index, chunk in enumerate(read_chunks(file, layout, model.vocabulary, every_row=True)):
            _print_rows(chunk, _scores(model, chunk.corpus, measures, device), layout, with_header=index == 0)


def _score_rated(
    model: "LanguageModel | Mixture", file: str, layout: Layout, ratings: str, as_json: bool, device: str
) -> None:
    from bornlm.cli.ratings import RatedItems

    if layout.column is None or layout.format_of(file) not in TABLES:
        raise BornlmError("--ratings needs a table, and --column to say which of its columns has the sequences")
    column = checked_column("ratings", ratings)
    layout, items = replace(layout, header=layout.header or isinstance(column, str)), RatedItems(file, column)
    for index, chunk in enumerate(read_chunks(file, layout, model.vocabulary, every_row=True)):
        scores = _scores(model, chunk.corpus, True, device)
        items.add(chunk, {name: values for name, values in scores.items() if name != "oov"})
        if not as_json:
            _print_rows(chunk, scores, layout, with_header=index == 0)
    items.report(as_json)


def _scores(model: "LanguageModel | Mixture", corpus: Corpus, with_measures: bool, device: str) -> Scores:
    from bornlm.model.evaluation import sequence_totals

    if with_measures:
        from bornlm.stimuli import measures

        scores = measures(model, corpus, device=device)
    else:
        scores = {"logprob": sequence_totals(corpus, model.token_logprobs(corpus, device))}
    unknown = sequence_totals(corpus, corpus.symbols == corpus.vocabulary.unknown)
    return {"logprob": scores["logprob"], "tokens": np.diff(corpus.offsets), "oov": unknown} | scores


def _print_rows(chunk: Chunk, scores: Scores, layout: Layout, with_header: bool) -> None:
    if with_header:
        print_header([*chunk.header, *scores], [*input_numbers(chunk.header, layout), *scores])
    repeated = ([row[i] for row in chunk.fields] for i in range(len(chunk.header)))
    added = ((decimals if values.dtype.kind == "f" else integers)(values.tolist()) for values in scores.values())
    print_columns([*repeated, *added])
