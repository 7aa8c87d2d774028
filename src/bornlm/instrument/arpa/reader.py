"""Reading an ARPA file: any text, then \\data\\ and the counts, a section for each order, and \\end\\."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bornlm.compute.threads import in_parallel
from bornlm.errors import BornlmError, BornlmWarning, Source, error_at, quote, source_name
from bornlm.instrument.arpa import lines as parsing
from bornlm.instrument.arpa.lines import Lines, Stop, WordTable, parse_lines
from bornlm.instrument.arpa.ngram import ngram_instrument
from bornlm.instrument.arpa.numbering import automaton_of
from bornlm.instrument.arpa.source import DATA_LINE, IRSTLM_FORMAT, KENLM_BINARY, read_blocks
from bornlm.instrument.arpa.spelling import START, UNKNOWN_COMMENTS, Spelling
from bornlm.instrument.arpa.trie import HIGHEST_ORDER, Trie
from bornlm.instrument.core import Instrument
from bornlm.text import END, Vocabulary

MISSING_UNKNOWN = -100.0  # the log10 probability of <unk> in a file that lacks it, as in KenLM

_COUNT = re.compile(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})")
_END = b"\\end\\"


class _FileCursor:
    """A place in a file, which is held a block of lines at a time."""

    def __init__(self, source: Source) -> None:
        self.source, self.name = source, source_name(source)
        self.blocks = read_blocks(source)
        self.block, self.position = next(self.blocks, b""), 0
        self.lines_read = 0

    def error(self, problem: str) -> BornlmError:
        """About the line that was read last."""
        return error_at(self.source, self.lines_read, problem)

    def skip_preamble(self) -> str:
        """Go past the \\data\\ line, and return the text just before it."""
        if self.block.startswith(KENLM_BINARY):
            raise BornlmError(
                f"{self.name} is a KenLM binary, which can only be mixed in, as an unpacked `ngram` file; "
                "use the ARPA file that it was built from"
            )
        if found := re.match(IRSTLM_FORMAT, self.block):
            raise BornlmError(
                f"{self.name} is in IRSTLM's {found[1].decode()} format, whose numbers are not an ARPA file's; "
                "convert it with `compile-lm --text=yes`"
            )
        if self.block.startswith((b"\xff\xfe", b"\xfe\xff")) or self.block[:4].count(0) == 2:
            raise BornlmError(f"{self.name} is in UTF-16; save it as UTF-8")
        while not (found := re.search(b"^" + DATA_LINE, self.block, re.MULTILINE)):
            self.lines_read += self.block.count(b"\n")
            self.block = next(self.blocks, b"")
            if not self.block:
                raise BornlmError(f"{self.name} is not an ARPA file, which has \\data\\ alone on a line")
        self.position = found.end()
        self.lines_read += self.block.count(b"\n", 0, self.position)
        return self.block[: found.start()].decode("utf-8-sig", "replace")

    def next_line(self) -> bytes:
        """The next line that is not blank."""
        while True:
            self._refill()
            start, self.position = self.position, self.block.index(b"\n", self.position) + 1
            self.lines_read += 1
            if line := self.block[start : self.position].strip():
                return line

    def section(self, order: int, table: WordTable) -> Iterator[Lines]:
        """The n-grams up to the next heading, a block at a time."""
        while True:
            self._refill()
            lines, stop = parse_lines(self.block, self.position, order, table)
            if stop.cause not in (parsing.BLOCK_ENDED, parsing.SECTION_ENDED):
                self.lines_read += self.block.count(b"\n", self.position, stop.position) + 1
                raise self.error(self._problem(stop, order))
            self.position, self.lines_read = stop.position, self.lines_read + stop.line_feeds
            yield lines
            if stop.cause == parsing.SECTION_ENDED:
                return

    def finish(self) -> None:
        """Read what follows \\end\\, since a packed file's checksum comes last."""
        rest = self.block[self.position :]
        while not re.search(b"^" + DATA_LINE, rest, re.MULTILINE):
            if not (rest := next(self.blocks, b"")):
                return
        raise self.error("a second model follows \\end\\; keep one in a file, and mix them if you need both")

    def _refill(self) -> None:
        """Make sure of a whole line at the position, and of a line feed at the block's end."""
        if self.position == len(self.block):
            self.block, self.position = next(self.blocks, b""), 0
        if not self.block.endswith(b"\n"):
            if _END not in self.block:
                raise BornlmError(f"{self.name} is cut short: an ARPA file ends with \\end\\")
            self.block += b"\n"

    def _problem(self, stop: Stop, order: int) -> str:
        start, end = self.block.rfind(b"\n", 0, stop.position) + 1, self.block.index(b"\n", stop.position)
        line = self.block[start:end]
        if stop.cause == parsing.WRONG_FIELDS or len(line.split()) not in (order + 1, order + 2):
            words = "1 word" if order == 1 else f"{order} words"
            return f"expected a log-probability, {words} and an optional back-off weight, not {_shown(line)}"
        field = _shown(re.split(rb"[ \t\r]", self.block[stop.position : end])[0])
        if stop.cause == parsing.UNLISTED_WORD:
            return f"{field} is not among the unigrams, which must list every word"
        if stop.cause == parsing.ABOVE_ONE:
            return f"the log-probability {field} is above 0, so the probability would be above 1"
        return f"expected a number such as -1.25, not {field}"


def read_arpa(source: Source, spelling: Spelling) -> tuple[Vocabulary, Instrument]:
    """The n-gram in a file, which may be packed with gzip. It scores as in KenLM, whether it sums to one or not."""
    cursor = _FileCursor(source)
    preamble = cursor.skip_preamble()
    spelling = spelling.with_declaration(preamble)
    declared = _read_counts(cursor)
    words, unigrams = _read_unigrams(cursor)
    vocabulary, symbols = spelling.read(words, 10.0**unigrams.logprobs, cursor.name)
    trie, table = Trie(*_by_symbol(unigrams, symbols, len(vocabulary)), sum(declared.values())), WordTable.of(words)
    counts = [len(words)]
    while (heading := cursor.next_line()) != _END:
        order = len(counts) + 1
        if heading != b"\\%d-grams:" % order or order > HIGHEST_ORDER:
            raise cursor.error(f"expected \\{order}-grams: or \\end\\, not {_shown(heading)}")
        counts.append(_read_section(cursor.section(order, table), trie, symbols))
    _compare_counts(declared, counts, cursor)
    cursor.finish()
    automaton = automaton_of(trie.hand_over(), len(counts))
    instrument = ngram_instrument(automaton, int(automaton.targets[END]), UNKNOWN_COMMENTS[True] not in preamble)
    saw_unknown = instrument.unknown_operators is None and UNKNOWN_COMMENTS[False] not in preamble
    return replace(vocabulary, saw_unknown=saw_unknown), instrument


def _read_counts(cursor: _FileCursor) -> dict[int, int]:
    declared = {}
    while (line := cursor.next_line()) != b"\\1-grams:":
        if not (found := _COUNT.fullmatch(line)):
            raise cursor.error(f'expected a count such as "ngram 1=50", or \\1-grams:, not {_shown(line)}')
        declared[int(found[1])] = int(found[2])
    return declared


def _read_unigrams(cursor: _FileCursor) -> tuple[list[str], Lines]:
    words, parts = [], []
    for lines in cursor.section(1, WordTable.of([])):
        for start, stop in zip(*lines.spans[:, 0].T.tolist(), strict=True):
            try:
                words.append(cursor.block[start:stop].decode())
            except UnicodeDecodeError:
                cursor.lines_read -= cursor.block.count(b"\n", start, cursor.position) - 1
                raise cursor.error(f"{_shown(cursor.block[start:stop])} is not UTF-8; save the file as UTF-8") from None
        parts.append(lines)
    return words, Lines._make(map(np.concatenate, zip(*parts, strict=True)))


def _read_section(blocks: Iterator[Lines], trie: Trie, symbols: np.ndarray) -> int:
    """Returns the number of lines. One thread parses a block while another adds the one before it."""
    lines: Lines | None = next(blocks)
    count = 0

    def job(thread: int) -> Lines | None:
        if thread and lines is not None:
            trie.add(lines, symbols)
        return None if thread else next(blocks, None)

    while lines is not None:
        count += len(lines.words)
        lines = in_parallel(job, 2)[0]
    return count


def _by_symbol(unigrams: Lines, symbols: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each symbol's log-probability and back-off weight. As in KenLM, the first line counts, but the last for <unk>."""
    logprobs, log_backoffs = np.full(count, MISSING_UNKNOWN), np.zeros(count)
    listed, lines = np.unique(symbols, return_index=True)
    if listed[-1] == count - 1:
        lines[-1] = np.flatnonzero(symbols == count - 1)[-1]
    kept = listed >= 0
    logprobs[listed[kept]] = unigrams.logprobs[lines[kept]]
    log_backoffs[listed[kept]] = unigrams.log_backoffs[lines[kept]]
    log_backoffs[END] = unigrams.log_backoffs[lines[listed == START]].sum()
    return logprobs, log_backoffs


def _compare_counts(declared: dict[int, int], counts: list[int], cursor: _FileCursor) -> None:
    """Recipes filter out a few lines and leave the header as it was, so the lines themselves are believed."""
    for order, count in declared.items():
        found = counts[order - 1] if 0 < order <= len(counts) else 0
        if count and order > len(counts):
            raise cursor.error(f"the file is cut short: it ends before the {count:,} {order}-grams that it declares")
        if abs(found - count) > max(10, count / 10):
            message = f"{cursor.name} declares {count:,} {order}-grams and has {found:,}; check that it is whole"
            warnings.warn(message, BornlmWarning, stacklevel=4)


def _shown(text: bytes) -> str:
    return quote(text[:200].strip().decode(errors="backslashreplace").replace("\t", " "))
