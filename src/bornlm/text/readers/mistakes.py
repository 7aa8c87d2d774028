"""Recognising, from its first rows and on strong evidence only, a file that is being read in the wrong way."""

import re
import warnings
from collections.abc import Iterable
from itertools import islice

from bornlm.errors import BornlmError, BornlmWarning, quote
from bornlm.text.markers import drop_markers
from bornlm.text.readers.cells import DELIMITERS, evident_delimiter
from bornlm.text.readers.layout import Format
from bornlm.text.readers.lexicons import has_lexicon_marks
from bornlm.text.readers.numbers import NUMBER
from bornlm.text.readers.rows import Rows
from bornlm.text.vocabulary import TOKEN, Unit, Vocabulary

SAMPLE_LINES = 500
SAMPLE_WIDTH = 5000

# What ordinary text may start with: 1950, 12b, 3rd, $4.50, 10:30, or a date.
_NUMERAL = re.compile(r"\W?([1-9]\d{0,5}[a-zA-Z]{0,2}|\d+([.,:]\d+)+|\d{1,4}[-/]\d\d?([-/]\d\d(\d\d)?)?)\W?")


def check_format(rows: Rows, format: Format, unit: Unit | None, vocabulary: Vocabulary | None, where: str) -> None:
    """For a format that was not stated. A stated `unit` is taken at its word, so it gets only a warning."""
    lines = _sample(map(" ".join, rows.fields) if format == "kaldi" else rows.texts)
    split, problem = [TOKEN.findall(line) for line in lines], None
    if format == "text" and lines:
        problem = _other_format(lines, split, vocabulary) or _unread_ids(split, vocabulary)
    elif format == "kaldi":
        problem = _missing_ids(split, vocabulary) or _more_than_symbols(rows.texts)
    elif format == "tsv" and any(re.fullmatch(r"[01]\.\d+", line) for line in lines):
        lexicon = has_lexicon_marks(["\t".join(fields) for fields in rows.fields[:SAMPLE_LINES]])
        problem = 'rows have a probability in place of phones; say `format="lexicon"`' if lexicon else None
    if problem:
        message = f'{where}: {problem} (or `format="{format}"` to read it as it is)'
        if unit is None or vocabulary is not None:
            raise BornlmError(message)
        warnings.warn(message, BornlmWarning, stacklevel=2)


def check_tokens(texts: list[str], where: str) -> None:
    """Refuses training data of one token a line, which would give a model of whole lines."""
    split = [TOKEN.findall(line) for line in _sample(texts)]
    words = [tokens[0] for tokens in split if len(tokens) == 1]
    distinct = {word for word in words if len(word) > 1}
    if len(words) > 0.8 * len(split) and len(distinct) > min(20, len(words) / 2):
        advice = 'say `unit="char"` to model its characters, or `unit="segment"` for IPA (or `unit="token"` to insist)'
        raise BornlmError(f"{where}: nearly every line is a single token, such as {quote(words[0])}; {advice}")


def _sample(lines: Iterable[str]) -> list[str]:
    """The first lines that are not blank."""
    return list(islice(filter(None, (drop_markers(line[:SAMPLE_WIDTH]).strip() for line in lines)), SAMPLE_LINES))


def _share(facts: Iterable[object]) -> float:
    votes = list(map(bool, facts))
    return sum(votes) / max(len(votes), 1)


def _other_format(lines: list[str], split: list[list[str]], vocabulary: Vocabulary | None) -> str | None:
    residues = (re.fullmatch(r"[A-Z*.-]+|[acgtunACGTUN-]+", line) for line in lines if line[0] != ">")
    if lines[0][0] == ">" and _share(residues) > 0.9:
        return 'this looks like FASTA; say `format="fasta"`'
    counted = _share(tokens[0] == str(len(tokens) - 1) for tokens in split[1:])
    if len(lines) > 3 and re.fullmatch(r"\d+\s+\d+", lines[0]) and counted > 0.9:
        return 'this looks like PAutomaC, with a length at the start of each line; say `format="pautomac"`'
    delimiter = evident_delimiter(lines)
    if delimiter and len(lines) > (1 if delimiter == "\t" else 4) and not (vocabulary and vocabulary.knows(delimiter)):
        advice = "or drop the first with `ids=True`" if delimiter == "\t" else 'and say `format="csv"`'
        return f"this looks like a table with {DELIMITERS[delimiter]}; pick a column with `column`, {advice}"
    counted_words = {tokens[0] for tokens in split if len(tokens) == 2 and NUMBER.fullmatch(tokens[1])}
    if vocabulary is None and sum(not NUMBER.fullmatch(word) for word in counted_words) >= max(10, 0.98 * len(split)):
        return "this looks like words with counts; put a tab between them, and say `column=1` and `counts=2`"
    return None


def _unread_ids(split: list[list[str]], vocabulary: Vocabulary | None) -> str | None:
    """Utterance ids, or a lexicon's words, before the symbols."""
    firsts, rest = [tokens[0] for tokens in split], [token for tokens in split for token in tokens[1:]]
    familiar = _share(map(vocabulary.knows if vocabulary else set(rest).__contains__, firsts))
    if familiar > 0.15 or len(rest) < len(firsts) / 2 or len(set(firsts)) <= max(2, len(firsts) / 2):
        return None
    marked = list(filter(_may_be_id, rest))
    apart = len(marked) <= 0.1 * len(rest) or min(map(len, firsts)) > max(map(len, marked))
    if _share(map(_may_be_id, firsts)) > 0.95 and apart:
        return f"lines start with what looks like an utterance id, such as {quote(firsts[0])}; say `ids=True`"
    phones = [token for token in rest if not NUMBER.fullmatch(token)]
    short = sum(map(len, phones)) < 2.5 * len(phones) and sum(map(len, firsts)) > 3 * len(firsts)
    few = len(firsts) >= 10 and len(rest) > 2 * max(len(firsts), len(set(phones)))
    if short and (_share(map(vocabulary.knows, phones)) > 0.8 if vocabulary else few):
        return f'lines start with a word or id before their phones, such as {quote(firsts[-1])}; say `format="lexicon"`'
    return None


def _may_be_id(token: str) -> bool:
    return bool(re.search(r"[\d_]", token)) and not _NUMERAL.fullmatch(token)


def _missing_ids(split: list[list[str]], vocabulary: Vocabulary | None) -> str | None:
    firsts, others = [tokens[0] for tokens in split], {token for tokens in split for token in tokens[1:]}
    if len(firsts) < 3 or (len(set(firsts)) == len(firsts) and all(map(str.isdecimal, firsts))):
        return None
    symbols = others | set(vocabulary.symbols if vocabulary else ())
    if _share(first in symbols if others else not _may_be_id(first) for first in firsts) > 0.6:
        return f"`ids=True` would drop first fields such as {quote(firsts[0])}, which look like symbols; leave it out"
    return None


def _more_than_symbols(texts: list[str]) -> str | None:
    if tabbed := next((text for text in texts if "\t" in text and " " in text), None):
        return f'the text after an id holds a tab, as in {quote(tabbed)}; use `column` or `format="lexicon"` instead'
    commented = [text for text in texts if " # " in text]
    if 0 < len(commented) < 0.1 * len(texts):
        symbols = {symbol for text in texts if " # " not in text for symbol in text.split()}
        if all(set(text.partition(" # ")[2].split()) - symbols for text in commented):
            return f'a few lines end in a comment, as in {quote(commented[0])}; say `format="lexicon"`'
    return None
