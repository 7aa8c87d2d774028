"""Reading corpora: from files or lists, by way of rows, to arrays of symbol ids."""

from bornlm.errors import Source, source_name
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.from_files import Chunk, read_chunks, read_corpus
from bornlm.text.from_lists import make_corpus
from bornlm.text.readers.formats import read_rows
from bornlm.text.readers.layout import Format, Layout
from bornlm.text.readers.lines import read_lines, split_lines
from bornlm.text.readers.rows import Rows
from bornlm.text.restriction import read_symbols, restrict
from bornlm.text.unknown import report_unseen, spelling_mismatch
from bornlm.text.vocabulary import END, TOKEN, UNKNOWN, WHITESPACE, Unit, Vocabulary

__all__ = [
    "END", "TOKEN", "UNKNOWN", "WHITESPACE",
    "Chunk", "Corpus", "Format", "Layout", "Rows", "Source", "Unit", "Unseen", "Vocabulary",
    "make_corpus", "read_chunks", "read_corpus", "read_lines", "read_rows", "read_symbols",
    "report_unseen", "restrict", "source_name", "spelling_mismatch", "split_lines",
]  # fmt: skip
