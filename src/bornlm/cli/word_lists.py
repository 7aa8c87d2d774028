"""`--exclude`, for the commands that make new words."""

from collections.abc import Callable
from typing import Annotated

from typer import Option

from bornlm.text import Corpus, Layout, Vocabulary, report_unseen, source_name
from bornlm.text.from_files import read_checked_rows

Exclude = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Print none of these sequences. Repeat it for more files; input options apply."),
]


def read_word_lists(
    files: list[str] | None, layout_of: Callable[[str], Layout], vocabulary: Vocabulary
) -> Corpus | tuple[()]:
    from bornlm.model.exclusion import respell

    if not files:
        return ()
    blocks = (rows for file in files for rows in read_checked_rows(file, layout_of(file), None, vocabulary))
    corpus = respell((text for rows in blocks for text in rows.texts), vocabulary)
    report_unseen(corpus.unseen, vocabulary, " and ".join(map(source_name, files)))
    return corpus
