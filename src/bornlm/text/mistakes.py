"""Recognising, from its first rows, a file that is plainly not what the flags say.

These checks only ever word an error. Each has a flag that overrules it, which its message names.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby, islice

from bornlm.errors import BornlmError, quote
from bornlm.text.cells import NUMBER
from bornlm.text.layout import Format, Layout
from bornlm.text.lines import TOKEN
from bornlm.text.rows import Rows
from bornlm.text.vocabulary import UNKNOWN, Unit, Vocabulary

SAMPLE_LINES = 500
SAMPLE_WIDTH = 5000


def check_layout(
    rows: Rows, layout: Layout, format: Format, unit: Unit, vocabulary: Vocabulary | None, where: str
) -> None:
    """Refuses rows that were plainly read in the wrong format. Any --format turns this off."""
    if layout.format is not None:
        return
    lines = _sample(map(" ".join, rows.fields) if format == "kaldi" else rows.texts)
    if not lines:
        return
    split = [TOKEN.findall(line) for line in lines]
    tokens = {*vocabulary.symbols, UNKNOWN} if vocabulary and unit == "token" else None
    problem = None
    if format == "text":
        problem = _other_format(lines, split) or _unread_ids(split, tokens)
        problem = problem or (None if vocabulary else _two_columns(split, unit))
    elif format == "kaldi":
        problem = _missing_ids(split, tokens) or _more_than_symbols(rows.texts)
    if not problem and unit == "char" and not (vocabulary and " " in vocabulary.symbols):
        problem = _spaced_symbols(_sample(rows.texts), trained=vocabulary is not None)
    if problem:
        raise BornlmError(f"{where}: {problem} (or --format {format} to read it as it is)")


def check_lines(texts: list[str], unit: Unit, where: str) -> None:
    """Refuses training lines, given in Python, that are plainly the rows of a file in another format."""
    lines = _sample(texts)
    if len(lines) < 20:  # as likely an experiment as a file
        return
    split = [TOKEN.findall(line) for line in lines]
    if problem := _other_format(lines, split) or _unread_ids(split, None) or _two_columns(split, unit):
        remedy = "such flags go in read_corpus(path, Layout(...)), and lists of symbols are taken as they are"
        raise BornlmError(f"{where}: {problem} (in Python, {remedy})")


def check_tokens(texts: list[str], where: str) -> None:
    """Refuses training data of one token a line, which would give a model of whole lines."""
    split = [TOKEN.findall(line) for line in _sample(texts)]
    words = [tokens[0] for tokens in split if len(tokens) == 1]
    distinct = {word for word in words if len(word) > 1}
    if len(words) > 0.8 * len(split) and len(distinct) > min(20, len(words) / 2):
        raise BornlmError(
            f"{where}: nearly every line is a single token, such as {quote(words[0])}; "
            "use --unit char to model its characters (or --unit token to insist)"
        )


def _sample(lines: Iterable[str]) -> list[str]:
    """The first lines that are not blank, without the markers that would hide their first and last tokens."""
    bare = (line[:SAMPLE_WIDTH].strip().removeprefix("<s>").removesuffix("</s>").strip() for line in lines)
    return list(islice(filter(None, bare), SAMPLE_LINES))


def _share(facts: Iterable[object]) -> float:
    votes = list(map(bool, facts))
    return sum(votes) / max(len(votes), 1)


def _other_format(lines: list[str], split: list[list[str]]) -> str | None:
    residues = (re.fullmatch(r"[A-Z*.-]+|[acgtunACGTUN-]+", line) for line in lines if line[0] != ">")
    if lines[0][0] == ">" and _share(residues) > 0.9:
        return "this looks like FASTA; use --format fasta"
    counted = _share(tokens[0] == str(len(tokens) - 1) for tokens in split[1:])
    if len(lines) > 3 and re.fullmatch(r"\d+\s+\d+", lines[0]) and counted > 0.9:
        return "this looks like PAutomaC, with a length at the start of each line; use --format pautomac"
    if len(lines) > 1 and _evenly_split(lines, "\t"):
        return "this looks like a table with tabs; pick a column with --column N, or drop the first with --ids"
    for delimiter in ";,":
        if (
            len(lines) >= 5
            and _evenly_split(lines, delimiter)
            and _share(delimiter + " " in line for line in lines) < 0.2
        ):
            return "this looks like CSV; use --format csv with --column"
    return None


def _two_columns(split: list[list[str]], unit: Unit) -> str | None:
    pairs = [tokens for tokens in split if len(tokens) == 2]
    if len(pairs) < max(10, 0.9 * len(split)) or len({first for first, _ in pairs}) < 0.9 * len(pairs):
        return None
    if _share(NUMBER.fullmatch(second) for _, second in pairs) > 0.9:
        return "this looks like words with counts; put a tab between them, and use --column 1 --counts 2"
    if unit == "token" and len({second for _, second in pairs}) > 0.8 * len(pairs):
        return "this looks like a lexicon of two columns; use --ids --unit char to model the second"
    return None


def _more_than_symbols(texts: list[str]) -> str | None:
    """What lexicons put beside their phones."""
    if tabbed := next((text for text in texts if "\t" in text and " " in text), None):
        return f"the text after an id holds a tab, as in {quote(tabbed)}; use --column N instead of --ids"
    if len(texts) >= 3 and _share(re.match(r"\d*\.\d+\s", text) for text in texts) > 0.9:
        return "each id is followed by a probability; separate the columns by tabs, and use --column N"
    commented = [text.partition(" # ")[2] for text in texts if " # " in text]
    if commented and len(commented) < 0.1 * len(texts):
        symbols = {symbol for text in texts if " # " not in text for symbol in text.split()}
        if _share(set(comment.split()) - symbols for comment in commented) > 0.9:
            return f"a few lines end in what looks like a comment, such as {quote('# ' + commented[0])}; remove those"
    return None


def _evenly_split(lines: list[str], delimiter: str) -> bool:
    ((delimiters, times),) = Counter(line.rstrip(delimiter).count(delimiter) for line in lines).most_common(1)
    return delimiters > 0 and times > 0.9 * len(lines)


def _first_and_rest(split: list[list[str]]) -> tuple[list[str], list[str]]:
    return [tokens[0] for tokens in split], [token for tokens in split for token in tokens[1:]]


def _look_like_ids(firsts: list[str], rest: list[str]) -> bool:
    """Whether the first tokens have digits or underscores, and in a way that the other tokens do not."""
    mark = re.compile(r"[\d_]").search
    marked = list(filter(mark, rest))
    return _share(map(mark, firsts)) > 0.95 and (
        len(marked) <= 0.1 * len(rest)
        or min(map(len, firsts)) > max(map(len, marked))
        or (all(map(str.isdecimal, firsts)) and not any(map(str.isdecimal, marked)))
    )


def _unread_ids(split: list[list[str]], known: set[str] | None) -> str | None:
    firsts, rest = _first_and_rest(split)
    others = set(rest)
    if _share(len(tokens) > 1 for tokens in split) < 0.5 or len(set(firsts)) <= len(firsts) / 2:
        return None
    if known is None:
        foreign = len(firsts) >= 3 and _share(first not in others for first in firsts) > 0.85
    else:
        foreign = _share(first not in known for first in firsts) > 0.85
    if not foreign:
        return None
    if len(firsts) > 1 and _look_like_ids(firsts, rest):
        return f"lines start with what looks like an utterance id, such as {quote(firsts[0])}; use --ids"
    short = sum(map(len, rest)) < 2.5 * len(rest) and sum(map(len, firsts)) > 3 * len(firsts)
    if known is None:
        lexicon = len(firsts) >= 10 and short and len(rest) > 2 * max(len(firsts), len(others))
    else:
        lexicon = len(firsts) >= (3 if short else 20) and _share(token in known for token in rest) > 0.8
    if lexicon:
        return f"lines start with a headword or id, such as {quote(firsts[-1])}; drop it with --ids"
    return None


def _missing_ids(split: list[list[str]], known: set[str] | None) -> str | None:
    firsts, rest = _first_and_rest(split)
    if ";;;" in firsts:
        return 'lines that start with ";;;" look like comments; remove them'
    if _look_like_ids(firsts, rest):
        return None
    if not rest:
        return "--ids leaves nothing, as every line is a single field; leave it out" if len(firsts) > 2 else None
    # A lexicon or an n-best list repeats an id on adjacent lines. Ordinary symbols come back anywhere.
    runs = [first for first, _ in groupby(firsts)]
    others = set(rest)
    scattered = len(runs) >= 10 and len(set(runs)) < 0.8 * len(runs)
    ordinary = len(firsts) >= 3 and _share(first in (known or others) for first in firsts) > 0.8
    numbered = len(set(firsts)) == len(firsts) and all(map(str.isdecimal, firsts))
    if (scattered or ordinary) and not numbered:
        return f"--ids would drop first fields such as {quote(firsts[0])}, which look like symbols; leave it out"
    return None


def _spaced_symbols(lines: list[str], trained: bool) -> str | None:
    tokens = [token for line in lines for token in TOKEN.findall(line)]
    if len(tokens) < max(2.5 * len(lines), 8 if trained else 50) or sum(map(len, tokens)) > 1.5 * len(tokens):
        return None
    if trained:
        return "the model has --unit char and knows no space, so remove the spaces between the symbols"
    return "the symbols already have spaces between them; use --unit token"
