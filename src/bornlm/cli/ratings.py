"""`score --ratings`: a column of people's ratings, and how well each measure agrees with it."""

import json
import math
from collections import defaultdict
from itertools import compress

import numpy as np
from numpy import ndarray as Array

from bornlm.cli.output import note
from bornlm.errors import BornlmError, source_name
from bornlm.stimuli.ratings import Correlation, correlate
from bornlm.text import Chunk
from bornlm.text.readers.headers import find_column
from bornlm.text.readers.layout import Column
from bornlm.text.readers.numbers import decimal_marks, parse_numbers

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-"})


class RatedItems:
    """Collects the rows that have both a sequence and a rating. Rows with the same sequence are one item."""

    def __init__(self, source: str, column: Column) -> None:
        self._source, self._column = source, column
        self._marks: set[str] = set()
        self._ratings: defaultdict[str, list[float]] = defaultdict(list)
        self._scores: dict[str, list[float]] = {}
        self._names: list[str] = []
        self._unrated = 0

    def add(self, chunk: Chunk, scores: dict[str, Array]) -> None:
        if not chunk.fields:
            return
        position, filled = find_column(chunk.header, "ratings", self._column, self._source), scores["tokens"] > 1
        rated = filled & [row[position].strip().casefold() not in _MISSING for row in chunk.fields]
        cells, lines = [row[position] for row in compress(chunk.fields, rated)], [*compress(chunk.line_numbers, rated)]
        self._marks = self._marks or decimal_marks(cells, "\t")
        values = parse_numbers(cells, self._marks, lines, lambda _: "the rating", self._source)
        self._names, self._unrated = list(scores), self._unrated + int(filled.sum() - rated.sum())
        rows = np.stack(list(scores.values()), axis=1)[rated].tolist()
        for text, value, row in zip(compress(chunk.texts, rated), values.tolist(), rows, strict=True):
            self._ratings[text.strip()].append(value)
            self._scores[text.strip()] = row

    def report(self, as_json: bool) -> None:
        items, rows = len(self._ratings), sum(map(len, self._ratings.values()))
        if items < 3:
            raise BornlmError(f"{source_name(self._source)}: a correlation needs 3 rated sequences, and it has {items}")
        means = [math.fsum(values) / len(values) for values in self._ratings.values()]
        columns = zip(self._names, zip(*self._scores.values(), strict=True), strict=True)
        results = {name: correlate(scores, means) for name, scores in columns}
        if as_json:
            counts = {"items": items, "ratings": rows, "unrated": self._unrated}
            print(json.dumps(counts | {name: _coefficients(result) for name, result in results.items()}))
            return
        averaged = f", each with the mean of its ratings ({rows:,} in all)" * (rows > items)
        left_out = f", leaving out {self._unrated:,} with no rating" * bool(self._unrated)
        note(f"Correlations over {items:,} sequences{averaged}{left_out}:")
        note(f"{'measure':20} spearman  pearson")
        for name, result in results.items():
            note(f"{name:20} {result.spearman:8.4f} {result.pearson:8.4f}")


def _coefficients(result: Correlation) -> dict[str, float | None]:
    both = {"spearman": result.spearman, "pearson": result.pearson}
    return {name: None if math.isnan(value) else value for name, value in both.items()}
