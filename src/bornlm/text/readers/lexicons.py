"""Pronunciation lexicons: CMUdict's, Kaldi's, the Montreal Forced Aligner's and WikiPron's."""

import re
from collections.abc import Iterable, Iterator

from bornlm.errors import Source, error_at, quote
from bornlm.text.readers.rows import Record
from bornlm.text.vocabulary import WHITESPACE

_DECIMAL = r"(?:\d*\.\d+(?:[eE][-+]?\d+)?|\d[eE]-\d+)"
# A pronunciation's probability, which Kaldi may write as 1, and then up to three numbers about silence.
_NUMBERS = rf"(?:{_DECIMAL}|1)\s+(?:(?:(?:{_DECIMAL}|\d+)\s+){{3}}|(?:{_DECIMAL}\s+)*)"
_SPACED_ENTRY = re.compile(rf"(\S+?)(?:\(\d+\))?\s+({_NUMBERS})?(\S.*)", re.ASCII)
_TABBED_ENTRY = re.compile(rf"([^\t]+?)(?:\(\d+\))?(?: *\t\s*| +(?=(?:{_DECIMAL}|1)\s))({_NUMBERS})?(\S.*)", re.ASCII)
# Kaldi's #1, #2, ... after a pronunciation go with the comments. CMUdict's "#HASH-MARK" is a word.
_COMMENT = re.compile(r"^(?:;;;|#[# ]|#$).*|\s+#(?:\d*|\s.*)$", re.ASCII)


def lexicon_records(lines: Iterable[str], source: Source, keep_blank: bool) -> Iterator[Record]:
    """Each entry's word and phones. If the line has a tab, the word ends there, and may hold spaces."""
    for number, line in enumerate(lines, 1):
        if entry := _split_entry(line):
            yield number, (entry[1], entry[3].replace("\t", " "))
        elif _COMMENT.sub("", line.strip(WHITESPACE)):
            raise error_at(source, number, f"{quote(line)} is not a word and its phones, with white space between")
        elif keep_blank and not line.strip(WHITESPACE):
            yield number, ("", "")


def has_lexicon_marks(lines: list[str]) -> bool:
    """Whether lines of an id and its symbols show what only a lexicon has.

    That is CMUdict's comments, or a probability in every line or between tabs. A bare 1 after an utterance id is none.
    """
    entries = list(filter(None, map(_split_entry, lines)))
    numbers = [entry[2] for entry in entries if entry[2] and float(entry[2].split()[0]) <= 1]
    words = 2 * sum(bool(re.search(r"[\d_]", entry[1])) for entry in entries) < len(entries)
    regular = len(numbers) == len(entries) or any(number.endswith("\t") for number in numbers)
    return any(line.startswith(";;;") for line in lines) or (regular and (words or "." in "".join(numbers)))


def _split_entry(line: str) -> re.Match[str] | None:
    line = line.strip(WHITESPACE)
    if "#" in line or line.startswith(";;;"):
        line = _COMMENT.sub("", line)
    return (_TABBED_ENTRY if "\t" in line else _SPACED_ENTRY).fullmatch(line)
