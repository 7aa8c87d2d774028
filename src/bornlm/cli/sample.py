"""`bornlm sample`"""

from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.options import ModelPath, with_layout
from bornlm.cli.output import print_lines
from bornlm.cli.queries import ClassFile, Invert, PatternOption, optional
from bornlm.text import Corpus, Layout, Vocabulary, report_unseen, source_name
from bornlm.text.from_files import read_checked_rows


@with_layout()
def sample(
    model_path: ModelPath,
    n: Annotated[int, Option("-n", help="How many sequences.")] = 10,
    pattern: PatternOption = None,
    classes: ClassFile = None,
    invert: Invert = False,
    seed: Annotated[int | None, Option(help="Repeat the same draws. [default: random]")] = None,
    unique: Annotated[bool, Option("--unique", help="Print no sequence twice.")] = False,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Print none of these sequences. Repeat it for more files; input options apply."),
    ] = None,
    max_length: Annotated[
        int | None,
        Option(help="Cut a sequence at this many symbols. [default: 10 times the longest in training]"),
    ] = None,
    *,
    layout: Layout,
) -> None:
    """Print random sequences from a model, one a line."""
    model = bornlm.load(model_path)
    known = _read_word_lists(exclude, layout, model.vocabulary) if exclude else ()
    given = optional(model, pattern, classes, invert)
    for lines in model.sample_blocks(n, pattern=given, seed=seed, unique=unique, exclude=known, max_length=max_length):
        print_lines(lines)


def _read_word_lists(files: list[str], layout: Layout, vocabulary: Vocabulary) -> Corpus:
    from bornlm.model.exclusion import respell

    blocks = (rows for file in files for rows in read_checked_rows(file, layout, None, vocabulary))
    corpus = respell((text for rows in blocks for text in rows.texts), vocabulary)
    report_unseen(corpus.unseen, vocabulary, " and ".join(map(source_name, files)))
    return corpus
