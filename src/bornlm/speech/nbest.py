"""N-best lists, and reading them from a table or from Kaldi's files."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from pathlib import Path

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

from bornlm.arrays import finite_array
from bornlm.errors import BornlmError, check_type, error_at, quote, whole_number
from bornlm.speech.references import read_keyed
from bornlm.text import TOKEN, Source, source_name, split_lines
from bornlm.text.readers.layout import Column, TableFormat
from bornlm.text.readers.numbers import decimal_marks, parse_numbers
from bornlm.text.readers.tables import HEAD, open_table


@dataclass(frozen=True, eq=False)
class NBest:
    """The hypotheses of `utterances[u]` are those from `offsets[u]` to `offsets[u + 1]`. A lower cost is better."""

    utterances: tuple[str, ...]
    offsets: Array
    costs: Array
    texts: list[str]
    name: str  # for messages

    def __post_init__(self) -> None:
        """A kernel will index by the offsets, so they are checked here and kept read-only."""
        check_type("`utterances`", self.utterances, tuple | list, "a tuple of ids")
        check_type("`texts`", self.texts, tuple | list, "a list of str")
        if not all(issubclass(kind, str) for kind in set(map(type, chain(self.utterances, self.texts)))):
            raise BornlmError("`utterances` and `texts` must hold only str")
        costs = finite_array("`costs`", self.costs, 1, real=True).astype(float)
        offsets = finite_array("`offsets`", self.offsets, 1, real=True).astype(np.int64)
        if not (
            len(offsets) == len(self.utterances) + 1
            and offsets[0] == 0
            and offsets[-1] == len(costs) == len(self.texts)
            and (np.diff(offsets) > 0).all()
        ):
            raise BornlmError("the `offsets` do not fit the utterances, costs and texts; NBest.of works them out")
        offsets.flags.writeable = False
        object.__setattr__(self, "costs", costs)
        object.__setattr__(self, "offsets", offsets)

    @classmethod
    def of(cls, ids: Sequence[str], costs: ArrayLike, texts: Sequence[str], name: str = "the lists") -> "NBest":
        """From an utterance id, a cost and a text for each hypothesis. An utterance's rows need not be adjacent."""
        try:
            values, ids, texts = np.asarray(costs, float), list(ids), list(texts)
            "".join(ids + texts)
        except (TypeError, ValueError, OverflowError):
            raise BornlmError(f"{name}: give a list of ids as str, one of costs, and one of texts as str") from None
        if values.shape != (len(ids),) or len(texts) != len(ids):
            raise BornlmError(f"{name}: {len(ids)} ids, {values.size} costs and {len(texts)} texts do not pair up")
        if not len(ids):
            raise BornlmError(f"there are no hypotheses in {name}")
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise BornlmError(f"{name}: a cost of {quote(ids[row])} is {values[row]}, not a finite number")
        lines = split_lines("\n".join([text.replace("\n", " ") for text in texts]) + "\n")
        places = {utterance: place for place, utterance in enumerate(dict.fromkeys(ids))}
        utterance_numbers = np.fromiter(map(places.__getitem__, ids), np.int64, len(ids))
        order = np.argsort(utterance_numbers, kind="stable")
        offsets = np.append(0, np.cumsum(np.bincount(utterance_numbers)))
        return cls(tuple(places), offsets, values[order], list(map(lines.__getitem__, order.tolist())), name)

    def utterance_of(self, row: int) -> str:
        row = whole_number("`row`", row, 0, len(self.texts) - 1)
        return self.utterances[int(np.searchsorted(self.offsets, row, "right")) - 1]

    def transcripts(self, rows: Array) -> dict[str, str]:
        """The texts of one row for each utterance, by id."""
        rows = finite_array("`rows`", rows, 1, real=True).astype(np.int64)
        if len(rows) != len(self.utterances) or not ((self.offsets[:-1] <= rows) & (rows < self.offsets[1:])).all():
            raise BornlmError("`rows` must hold one row of each utterance, in their order")
        return dict(zip(self.utterances, map(self.texts.__getitem__, rows.tolist()), strict=True))


def read_nbest(
    source: Source,
    *,
    id_column: Column = "id",
    text_column: Column = "text",
    costs: Mapping[Column, float] | None = None,
    format: TableFormat | None = None,
    header: bool = False,
) -> NBest:
    """A TSV or CSV with a row for each hypothesis. Its cost is the sum of the columns in `costs`, by their weights."""
    weights = _finite({"cost": 1.0} if costs is None else costs) or {"cost": 1.0}
    wanted = [("id_column", id_column), ("text_column", text_column), *(("costs", name) for name in weights)]
    table = open_table(source, wanted, format, header)
    numbers, (ids, texts, *columns) = table.columns()
    ids = [utterance.strip() for utterance in ids]
    for utterance in dict.fromkeys(ids):
        if not (TOKEN.fullmatch(utterance) and utterance.isprintable()):
            problem = f"{quote(utterance)} holds a space, which `id text` lines cannot" if utterance else "is missing"
            raise error_at(source, numbers[ids.index(utterance)], f"the id {problem}")
    total = np.zeros(len(ids))
    for (name, weight), cells in zip(weights.items(), columns, strict=True):
        meaning = "cost" if name == "cost" else f"cost ({name})"
        total += weight * _parse_costs(cells, numbers, ids, meaning, source, table.delimiter)
    return NBest.of(ids, total, texts, source_name(source))


def read_kaldi_nbest(folder: Source, *, acoustic_scale: float = 1.0, lm_scale: float = 1.0) -> NBest:
    """A folder with `text`, `ac_cost` and `lm_cost`, as `nbest-to-linear` writes them, keyed by `utterance-N`.

    The cost is acoustic_scale * ac_cost + lm_scale * lm_cost. A file whose scale is 0 is not read.
    """
    text_path = _archive(folder, "text")
    hypotheses = read_keyed(text_path)
    ids = []
    for key, (number, _) in hypotheses.items():
        utterance, _, rank = key.rpartition("-")
        if not (utterance and rank.isdecimal()):
            raise error_at(text_path, number, f"the key {quote(key)} is not an utterance id, a hyphen and a number")
        ids.append(utterance)
    total = np.zeros(len(ids))
    for name, scale in _finite({"ac_cost": acoustic_scale, "lm_cost": lm_scale}).items():
        if scale:
            path = _archive(folder, str(name))
            costs = read_keyed(path)
            if costs.keys() != hypotheses.keys():
                key = next(key for key in (*hypotheses, *costs) if key not in costs or key not in hypotheses)
                lacking, other = (text_path, path) if key in costs else (path, text_path)
                raise BornlmError(f"{lacking} has no line for {key}, which is in {other}")
            numbers, cells = [costs[key][0] for key in hypotheses], [costs[key][1] for key in hypotheses]
            total += scale * _parse_costs(cells, numbers, list(hypotheses), "cost", path, " ")
    return NBest.of(ids, total, [text for _, text in hypotheses.values()], str(text_path))


def _parse_costs(
    cells: list[str], lines: list[int], ids: list[str], name: str, source: Source, delimiter: str
) -> Array:
    marks = decimal_marks(cells[:HEAD], delimiter)
    return parse_numbers(cells, marks, lines, lambda row: f"the {name} of {quote(ids[row])}", source)


def _archive(folder: Source, name: str) -> Path:
    source_name(folder)  # refuses what is no path
    plain, packed = Path(folder) / name, Path(folder) / f"{name}.gz"
    return packed if os.path.lexists(packed) and not os.path.lexists(plain) else plain


def _finite(weights: Mapping[Column, float]) -> Mapping[Column, float]:
    if not isinstance(weights, Mapping):
        raise BornlmError(f'`costs` maps each column to its weight, as in {{"cost": 1}}, not {weights!r:.40}')
    for name, weight in weights.items():
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise BornlmError(f"the weight of {name} must be a finite number, not {weight}")
    return weights
