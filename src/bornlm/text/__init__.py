"""Reading corpora: from files or lists, by way of rows, to arrays of symbol ids."""

from bornlm.errors import Source, source_name
from bornlm.text.corpus import Corpus, Unseen
from bornlm.text.files import Chunk, read_chunks, read_corpus
from bornlm.text.formats import read_rows
from bornlm.text.inventory import describe_inventory
from bornlm.text.layout import Format, Layout
from bornlm.text.lines import TOKEN, WHITESPACE, read_lines, split_lines
from bornlm.text.memory import make_corpus
from bornlm.text.restriction import read_symbols, restrict
from bornlm.text.rows import Rows
from bornlm.text.unknown import check_known
from bornlm.text.vocabulary import END, UNKNOWN, Unit, Vocabulary

__all__ = [
    "END",
    "TOKEN",
    "UNKNOWN",
    "WHITESPACE",
    "Chunk",
    "Corpus",
    "Format",
    "Layout",
    "Rows",
    "Source",
    "Unit",
    "Unseen",
    "Vocabulary",
    "check_known",
    "describe_inventory",
    "make_corpus",
    "read_chunks",
    "read_corpus",
    "read_lines",
    "read_rows",
    "read_symbols",
    "restrict",
    "source_name",
    "split_lines",
]
