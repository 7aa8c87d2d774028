"""HTK's Standard Lattice Format (The HTK Book, "HTK Standard Lattice Format").

A header of NAME=VALUE fields is followed by a line for each node, which starts with I=, and one for each link, which
starts with J=. Scores are log-likelihoods, and a link's total is acscale a + lmscale l + prscale r + wdpenalty.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import e, log
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, Source, error_at, finite_number, quote, source_name
from bornlm.speech.lattices.lattice import NO_WORD, Lattice, WordArcs, numbered, utterance_error
from bornlm.text import TOKEN
from bornlm.text.readers.lines import decode_block, open_bytes
from bornlm.text.readers.numbers import NUMBER

_ENDINGS = re.compile(r"\.(slf|lat|lattice|htk)(\.gz)?$", re.IGNORECASE)
_OTHER_ENDINGS = re.compile(r"\.(mfcc?|plp|fbk|fea|wav|flac|sph|raw|rec|lab|txt)$", re.IGNORECASE)
_LONG_NAMES = {"W": "WORD", "S": "START", "E": "END", "t": "time", "a": "acoustic", "l": "language", "n": "ngram"}
_LONG_HEADINGS = {"NODES": "N", "LINKS": "L", "U": "UTTERANCE", "S": "SUBLAT"}
_VALUE = r'"(?:[^"\\\n]|\\.)*"(?!\S)|\S+'
_BARE = r"\S+"
_HEADING = re.compile(rf"(?<!\S)(\w+)=({_VALUE})", re.ASCII)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # how Sphinx's dictionaries mark a word's other pronunciations
_CUT = "so the file is cut short; copy or write it again"


def read_slf(
    source: Source, *, acoustic_scale: float | None = None, lm_scale: float | None = None
) -> Iterator[Lattice]:
    """The lattices of a folder, of one file, or of a list of files, one at a time.

    The two scales replace each file's own `acscale` and `lmscale`.
    """
    given = {"acscale": ("`acoustic_scale`", acoustic_scale), "lmscale": ("`lm_scale`", lm_scale)}
    scales = {field: finite_number(name, value) for field, (name, value) in given.items() if value is not None}
    source_name(source)  # refuses what is no path
    return (
        _Slf(text, path, utterance).lattice(scales)
        for path, utterance, whole in _files(source)
        for text in _each_lattice(whole)
    )


def _files(source: Source) -> Iterator[tuple[Source, str | None, str]]:
    """Each file's path, the id that a list gives it, and its text."""
    if Path(source).is_dir():
        files = sorted(path for path in Path(source).rglob("[!.]*") if path.is_file())
        if not files:
            raise BornlmError(f"there are no lattices in {source}")
        named = [path for path in files if _ENDINGS.search(path.name)]
        yield from ((path, None, _read(path)) for path in named or files)
    elif re.match(r"(?:\s*#.*\n)*\s*\w+=", text := _read(source)) or _ENDINGS.search(str(source)):
        yield source, None, text
    elif not text.strip():
        raise BornlmError(f"there are no lattices in {source_name(source)}")
    else:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.startswith("#"):
                path, utterance = _listed(line.strip(), source, number)
                yield path, utterance, _read(path)


def _listed(line: str, source: Source, number: int) -> tuple[Path, str | None]:
    """A line is a path, or an id and a path. It is relative to the working folder, or else to the list's."""
    for utterance, name in [(None, line), line.split(None, 1) if len(line.split()) > 1 else (None, line)]:
        for path in (Path(name), Path(source).parent / name):
            if len(name) < 1000 and path.is_file():
                return path, utterance
    remedy = 'give a lattice, a folder or a list of files; for Kaldi\'s archives, give `format="kaldi-lattice"`'
    raise error_at(source, number, f"there is no file {quote(line)}; {remedy}")


def _read(path: Source) -> str:
    with open_bytes(path) as file:
        try:
            data = file.read()
        except EOFError:
            raise utterance_error(source_name(path), _stem(str(path)), f"its packing ends early, {_CUT}") from None
    if re.search(rb"^[IJ]~", data, re.MULTILINE):
        raise utterance_error(source_name(path), _stem(str(path)), "it is binary; have HTK write its lattices as text")
    unended = re.search(rb"\n(J=.*)\n(J=.*)\Z", data[-2000:])  # with no line feed, only its fields show if it is whole
    if unended and unended[2].count(b"=") < unended[1].count(b"="):
        raise utterance_error(source_name(path), _stem(str(path)), f"its last line lacks fields, {_CUT}")
    text = decode_block(data, path, 1)
    return text.replace("\r", "") if text.isascii() else normalize("NFC", text.replace("\r", ""))


def _each_lattice(text: str) -> list[str]:
    """Files may have been joined."""
    starts = [found.start() for found in re.finditer("VERSION=", text) if text[found.start() - 1] == "\n"]
    comment = text[: starts[0]] if starts and not re.search("^[IJ]=", text[: starts[0]], re.MULTILINE) else None
    bounds = [0, *starts[comment is not None :], len(text)]
    return [(comment or "") * (i > 0) + text[bounds[i] : bounds[i + 1]] for i in range(len(bounds) - 1)]


def _stem(name: str) -> str:
    return _OTHER_ENDINGS.sub("", _ENDINGS.sub("", re.split(r"[/\\]", name)[-1]).removesuffix(".gz"))


def _unescaped(value: str) -> str:
    """HTK may quote a string, and writes a byte as a backslash and three octal digits."""
    if len(value) > 2 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    if "\\" not in value:
        return value
    data = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda found: found[2] or bytes([int(found[1], 8)]), value.encode())
    return normalize("NFC", data.decode(errors="replace"))


class _Slf:
    def __init__(self, text: str, path: Source, utterance: str | None) -> None:
        if "\n " in text or "\n\t" in text:
            text = re.sub(r"\n[ \t]+", "\n", text)
        text = "\n" + text.replace("\t", " ")
        first = min((at for at in (text.find("\nI="), text.find("\nJ=")) if at >= 0), default=len(text))
        fields = _HEADING.findall(re.sub(r"\n#.*", "", text[:first]))
        self._header = {_LONG_HEADINGS.get(name, name): _unescaped(value) for name, value in fields}
        self._where = source_name(path)
        self._utterance = utterance or _stem(self._header.get("UTTERANCE", self._where))
        # PocketSphinx gives each node the time at which its word starts, where HTK gives that at which it ends.
        self._times_are_starts = "generated by PocketSphinx" in text[:first]
        self._lines = {kind: "".join(re.findall(rf"\n{kind}=.*", text)) for kind in "IJ"}

    def lattice(self, scales: dict[str, float]) -> Lattice:
        if "SUBLAT" in self._header:
            raise self._error("it has sub-lattices; expand them first, with HTK's `HBuild -x`")
        if not TOKEN.fullmatch(self._utterance):
            raise self._error(
                "its id holds a space, which `id text` lines cannot; list the files as lines of `id path`"
            )
        count = self._count("N", "I", "nodes")
        self._count("L", "J", "links")
        nodes, (sources, targets) = self._nodes("I", "I", count), (self._nodes("J", name, count) for name in "SE")
        words, numbers = numbered(["", *self._column("I", "W"), *self._column("J", "W")])
        words, merged = numbered(_VARIANT.sub("", _unescaped(word)) for word in words)
        is_null = np.array([word in ("", "!NULL") for word in words])
        numbers = np.where(is_null[merged], NO_WORD, merged)[numbers[1:]]
        on_nodes, on_links = np.full(count + 2, NO_WORD), numbers[len(nodes) :]
        on_nodes[nodes] = numbers[: len(nodes)]

        start, end = self._end_node("start", sources, targets), self._end_node("end", targets, sources)
        labels = np.where(on_links == NO_WORD, on_nodes[targets], on_links)
        lm_scale = scales.get("lmscale", self._number("lmscale", 1))
        language = self._scores("l" if any(self._column("J", "l")) else "n")
        scores = scales.get("acscale", self._number("acscale", 1)) * self._scores("a") + lm_scale * language
        scores += self._number("prscale", 1) * self._scores("r") + self._number("wdpenalty", 0) * (labels != NO_WORD)

        # One more arc at each end, for the words of the first and the last node.
        sources, targets = np.append(sources, [count, end]), np.append(targets, [start, count + 1])
        labels, times = np.append(labels, [on_nodes[start], NO_WORD]), None
        if any(cells := self._column("I", "t")):
            times = np.zeros(count + 2)
            times[nodes] = self._floats(cells, "t") * self._number("tscale", 1)
            times[count:] = times[start] * self._times_are_starts, times[end]
        spoken = on_nodes[sources] if self._times_are_starts and (on_links == NO_WORD).all() else labels
        arcs = WordArcs(sources, targets, labels, spoken, -np.append(scores, [0, 0]))
        lattice = Lattice.of(self._utterance, self._where, words, arcs, (count, count + 1), times)
        return replace(lattice, lm_scale=lm_scale, usual_weight=1.0 if scales or lm_scale <= 0 else lm_scale)

    def _error(self, problem: str) -> BornlmError:
        return utterance_error(self._where, self._utterance, problem)

    def _count(self, heading: str, kind: str, things: str) -> int:
        if not (stated := self._header.get(heading, "")).isdecimal():
            raise self._error(f"its header does not give the number of {things} as {heading}=; is it an HTK lattice?")
        found = self._lines[kind].count("\n")
        if found != int(stated) and (found or kind == "J" or int(stated) > 2 * self._lines["J"].count("\n") + 1):
            remedy = _CUT if found < int(stated) else "so put each lattice in a file of its own"
            raise self._error(f"it has {found:,} {things}, and its header says {int(stated):,}, {remedy}")
        return int(stated)

    def _column(self, kind: str, name: str) -> list[str]:
        """A field's value on each line of one kind, or "" where it is missing."""
        lines, spellings = self._lines[kind], (name, _LONG_NAMES.get(name, name))
        if name == kind:
            return re.findall(rf"\n{kind}=(\S*)", lines)
        if not (present := [spelling for spelling in set(spellings) if f" {spelling}=" in lines]):
            return [""] * lines.count("\n")
        field = f" (?:{'|'.join(present)})=({_VALUE if name == 'W' else _BARE})"
        values = re.findall(field, lines, re.ASCII)
        return values if len(values) == lines.count("\n") else re.findall(rf"\n(?:.*?{field})?", lines, re.ASCII)

    def _nodes(self, kind: str, name: str, count: int) -> Array:
        cells = self._column(kind, name)
        if not all(cells):
            raise self._error(f"a line has no {name}=, {_CUT}")
        numbers = self._floats(cells, name)
        for row in np.flatnonzero((numbers < 0) | (numbers >= count) | (numbers % 1 != 0))[:1]:
            raise self._error(f"{name}={cells[row]} names no node, since they are numbered from 0 to {count - 1}")
        return numbers.astype(np.int64)

    def _end_node(self, name: str, own: Array, others: Array) -> int:
        """The start, which links leave and none reaches; or with the two columns swapped, the end."""
        count = int(self._header["N"])
        if name in self._header:
            if not 0 <= (node := int(self._number(name, 0))) < count:
                raise self._error(f"{name}={node} names no node, since they are numbered from 0 to {count - 1}")
            return node
        found = np.setdiff1d(own, others) if len(own) else np.arange(count)
        if len(own) and not len(found):
            raise self._error("it has a cycle; give the lattices that a decoder wrote, not a grammar")
        if len(found) != 1:
            raise self._error(f"{len(found)} nodes could be its {name}; name one in the header, as {name}=NODE")
        return int(found[0])

    def _scores(self, name: str) -> Array:
        """As natural logarithms."""
        cells, base = self._column("J", name), self._number("base", e)
        if base < 0 or base == 1:
            raise self._error(f"base={base:g} is no base of logarithms")
        if not any(cells):
            return np.zeros(len(cells))
        if base:
            return self._floats(cells, name) * log(base)
        probabilities = self._floats([cell or "1" for cell in cells], name)
        if probabilities.min() < 0:
            raise self._error(f"base=0 means that scores are probabilities, and one is {probabilities.min():g}")
        return np.log(np.maximum(probabilities, np.finfo(float).tiny))

    def _number(self, heading: str, default: float) -> float:
        return float(self._floats([self._header[heading]], heading)[0]) if heading in self._header else default

    def _floats(self, cells: list[str], name: str) -> Array:
        """A missing one is 0."""
        try:
            values = np.array(cells if all(cells) else [cell or "0" for cell in cells], float)
        except ValueError:
            values = np.array([float(cell or 0) if _is_number(cell or "0") else np.nan for cell in cells])
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise self._error(f"the value of {name}= is {quote(cells[row])}, not a finite number")
        return values


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and "," not in cell
