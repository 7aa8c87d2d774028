"""Kaldi's text archives of lattices.

Each lattice is its key on a line, then lines of OpenFst's text format, then a blank line. The first state named is the
start. Costs are negative logarithms, and a weight that is left out is no cost.

    compact:   SOURCE TARGET WORD [GRAPH,ACOUSTIC,ID_ID_ID]    with a transition id for each frame
    plain:     SOURCE TARGET ID WORD [GRAPH,ACOUSTIC]          which takes a frame, unless the id is 0
    final:     STATE [weight]
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf, isnan
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.ordering import longest_paths
from bornlm.errors import BornlmError, BornlmWarning, Source, error_at, finite_number, quote, source_name
from bornlm.speech.lattices.lattice import Lattice, WordArcs, numbered, utterance_error
from bornlm.text import TOKEN, read_lines, split_lines
from bornlm.text.readers.lines import decode_block, open_bytes

_BINARY = re.compile(rb"(\S+) (?:\0B)?\xd6\xfd\xb2\x7e|(\S+) \0B")  # a key, and OpenFst's or Kaldi's mark
_COPY = "`lattice-copy 'ark:gunzip -c lat.1.gz |' ark,t:lat.txt`"
_CUT = "the archive is cut short here; copy or write it again"
_FINAL = "final"  # the name of the one state to which final weights lead


class _Record(NamedTuple):
    utterance: str
    first_line: int  # the number of the first of `lines`
    lines: list[str]
    closed: bool  # by a blank line


def read_kaldi_lattices(
    source: Source,
    words: Source | None = None,
    *,
    acoustic_scale: float = 1.0,
    lm_scale: float = 1.0,
    frame_seconds: float = 0.01,
) -> Iterator[Lattice]:
    """The lattices of a text archive, compact or not, one at a time. `words` is its words.txt.

    An arc's cost is acoustic_scale * its acoustic cost + lm_scale * its graph cost.
    """
    scales = finite_number("`lm_scale`", lm_scale), finite_number("`acoustic_scale`", acoustic_scale)
    if finite_number("`frame_seconds`", frame_seconds) <= 0:
        raise BornlmError(f"`frame_seconds` must be above 0, not {frame_seconds}")
    where, names = source_name(source), None if words is None else _read_words(words)
    return (_lattice(record, where, names, scales, frame_seconds) for record in _records(source))


def _read_words(source: Source) -> dict[str, str]:
    """The word for each id."""
    names: dict[str, str] = {}
    for number, line in enumerate(read_lines(source), 1):
        if fields := TOKEN.findall(line):
            if len(fields) != 2 or not fields[1].isdecimal():
                raise error_at(source, number, f"expected a word and then its number, not {quote(line)}")
            if names.setdefault(str(int(fields[1])), fields[0]) != fields[0]:
                raise error_at(source, number, f"the number {fields[1]} already stands for another word")
    return names


def _records(source: Source) -> Iterator[_Record]:
    where, utterance, count = source_name(source), "", 0
    block: list[bytes] = []
    with open_bytes(source) as file:
        try:
            for number, line in enumerate(file, 1):
                if block and line.isspace():
                    yield _record(utterance, block, number - len(block), source, closed=True)
                    block, count = [], count + 1
                elif not line.isspace():
                    if not block:
                        utterance = _key(line, source, number)
                    block.append(line)
        except EOFError:
            if not utterance:
                raise
            raise utterance_error(where, utterance, _CUT) from None
    if block:
        yield _record(utterance, block, number + 1 - len(block), source, closed=False)
    elif not count:
        raise BornlmError(f"there are no lattices in {where}")


def _key(line: bytes, source: Source, number: int) -> str:
    if binary := _BINARY.match(line):
        utterance = (binary[1] or binary[2]).decode(errors="replace")
        raise utterance_error(source_name(source), utterance, f"the archive is binary; make a text one with {_COPY}")
    (text,) = split_lines(decode_block(line, source, number))[:1]
    if len(fields := TOKEN.findall(text)) != 1 or text.startswith("VERSION="):
        remedy = "a blank line ends a lattice, and a text archive comes from " + _COPY
        if "=" in text or text.startswith("#"):
            remedy = 'for HTK\'s lattices, give `format="slf"`'
        raise error_at(source, number, f"expected an utterance id alone, not {quote(text)}; {remedy}")
    return fields[0]


def _record(utterance: str, block: list[bytes], number: int, source: Source, closed: bool) -> _Record:
    # With no line feed, only a compact weight shows that its last number is whole.
    if not block[-1].endswith(b"\n") and block[-1].count(b",") < 2:
        raise utterance_error(source_name(source), utterance, f"{_CUT}, or end it with a blank line if it is whole")
    return _Record(utterance, number + 1, split_lines(decode_block(b"".join(block[1:]), source, number + 1)), closed)


def _lattice(
    record: _Record, where: str, names: Mapping[str, str] | None, scales: tuple[float, float], frame_seconds: float
) -> Lattice:
    utterance, lines = record.utterance, record.lines
    if not lines and record.closed:
        warnings.warn(f"{where}, utterance {utterance}: its lattice is empty", BornlmWarning, stacklevel=2)
        lines = ["0"]
    rows = []
    for number, line in enumerate(lines, record.first_line):
        try:
            rows.append(_row(line.split() if line.isascii() else TOKEN.findall(line)))
        except (ValueError, IndexError):
            problem = f"line {number}, {quote(line)}, is no arc or final state; a blank line ends each lattice"
            last = number == record.first_line + len(lines) - 1 and not record.closed
            raise utterance_error(where, utterance, _CUT if last else problem) from None
    if not rows or not (record.closed or {row[1] for row in rows} - {row[0] for row in rows} == {_FINAL}):
        raise utterance_error(where, utterance, _CUT)
    sources, targets, spelled, graph, acoustic, frames, plain = zip(*rows, strict=True)
    states = numbered([*sources, *targets, _FINAL])[1]
    words, labels = numbered(spelled)
    costs = np.array([graph, acoustic])
    impossible = np.isinf(costs).any(axis=0)
    costs = np.where(impossible, inf, np.array(scales) @ np.where(impossible, 0, costs))
    arcs, lengths = WordArcs(states[: len(rows)], states[len(rows) : -1], labels, labels, costs), np.array(frames)
    if any(plain):
        arcs, lengths = _join_frames(arcs, lengths, np.array([word in ("0", "<eps>") for word in words])[labels])
    order = np.argsort(arcs.sources, kind="stable")
    clock = longest_paths(states.max() + 1, arcs.sources[order], arcs.targets[order], lengths[order])
    times = clock * frame_seconds if clock is not None and clock.any() else None
    lattice = Lattice.of(utterance, where, _words(words, names, where, utterance), arcs, (0, states[-1]), times)
    return replace(lattice, lm_scale=scales[0])


def _row(fields: list[str]) -> tuple[int, int | str, str, float, float, int, bool]:
    """The source, target, word, graph cost, acoustic cost and frames of a line, and whether it is a plain arc."""
    weighted = len(fields) in (2, 5) or (len(fields) == 4 and "," in fields[3])
    graph, acoustic, *rest = fields.pop().split(",") if weighted else ("0", "0")
    costs, frames = (float(graph), float(acoustic)), rest[0].count("_") + 1 if rest and rest[0] else 0
    if len(rest) > 1 or len(fields) > 4 or isnan(sum(costs)) or min(costs) == -inf:
        raise ValueError
    if len(fields) == 1:
        return int(fields[0]), _FINAL, "0", *costs, frames, False
    plain = len(fields) == 4
    return int(fields[0]), int(fields[1]), fields[-1], *costs, int(fields[2] != "0") if plain else frames, plain


def _words(labels: list[str], names: Mapping[str, str] | None, where: str, utterance: str) -> list[str]:
    """Labels are numbers, unless int2sym.pl has been applied."""
    ids = [label for label in labels if label != "0"]
    if not all(map(str.isdecimal, ids)):
        return ["" if label == "0" else label for label in labels]
    if ids and names is None:
        raise utterance_error(where, utterance, "its words are numbers; give their words.txt as `words`")
    if missing := [label for label in ids if label not in (names or {})]:
        remedy = "give the words.txt of the graph that it was decoded with"
        raise utterance_error(where, utterance, f"`words` has no word with the id {missing[0]}; {remedy}")
    return [names[label] if names and label != "0" else "" for label in labels]


def _join_frames(arcs: WordArcs, frames: Array, empty: Array) -> tuple[WordArcs, Array]:
    """Join an empty arc to the one before it wherever there is no choice between them, as a compact lattice does."""
    count, own = max(arcs.sources.max(), arcs.targets.max()) + 1, np.arange(len(frames))
    passed = (np.bincount(arcs.sources, minlength=count) == 1) & (np.bincount(arcs.targets, minlength=count) == 1)
    passed[0], arriving = False, np.zeros(count, np.int64)
    arriving[arcs.targets] = own
    joined = passed[arcs.sources] & empty
    heads = np.where(joined, arriving[arcs.sources], own)
    for _ in range(len(heads).bit_length()):
        heads = heads[heads]
    targets, last = arcs.targets.copy(), ~np.isin(own, arriving[arcs.sources[joined]])
    targets[heads[last]] = arcs.targets[last]
    costs, frames = (np.bincount(heads, values, len(heads)) for values in (arcs.costs, frames))
    return arcs._replace(targets=targets, costs=costs).take(own[~joined]), frames[~joined]
