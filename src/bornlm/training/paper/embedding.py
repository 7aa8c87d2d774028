"""The exponents alpha: from the corpus, or from a file of word vectors."""

from itertools import chain

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, error_at, quote
from bornlm.text import TOKEN, Source, read_lines, source_name


def from_counts(counts: Array, dimensions: int) -> Array:
    """The SVD of each symbol's positive PMI with its neighbours on both sides, with rows at unit length."""
    joint = np.hstack([counts, counts.T])
    expected = np.outer(joint.sum(1), joint.sum(0)) / joint.sum()
    return _reduce(np.log(np.maximum(joint / np.maximum(expected, 1e-300), 1)), dimensions)


def from_file(source: Source, names: tuple[str, ...], dimensions: int) -> tuple[Array, list[str]]:
    """alpha for these symbols, and those that the file lacks, which get the mean of the others.

    Vectors of exactly p numbers are used as they are. Longer ones are reduced as the corpus's are.
    """
    vectors = _read_vectors(source, set(names))
    missing = [name for name in names if name not in vectors]
    lacking = [name for name in missing if name not in ("</s>", "<unk>")]
    if not vectors or 2 * len(lacking) > len(names):
        raise BornlmError(
            f"{source_name(source)} has no vector for {len(lacking):,} of the corpus's symbols, such as "
            f"{', '.join(map(quote, lacking[:3]))}; check its letter case and `unit`"
        )
    mean = np.mean(list(vectors.values()), axis=0)
    if len(mean) < dimensions:
        raise BornlmError(
            f"{source_name(source)} has vectors of {len(mean)} numbers; give `unitaries={len(mean)}` or fewer"
        )
    table = np.array([vectors.get(name, mean) for name in names])
    return (table if len(mean) == dimensions else _reduce(table, dimensions)), missing


def _reduce(table: Array, dimensions: int) -> Array:
    """A symbol or a dimension that the table says nothing about gets a constant, since 0 would not evolve at all."""
    vectors, values, _ = np.linalg.svd(table, full_matrices=False)
    alpha = np.full((len(table), dimensions), 1e-3)
    alpha[:, : len(values)] += (vectors * values)[:, :dimensions]
    return alpha / np.linalg.norm(alpha, axis=1, keepdims=True)


def _read_vectors(source: Source, wanted: set[str]) -> dict[str, Array]:
    """GloVe's text format is a word and its numbers on each line; word2vec's adds a first line with the two sizes."""
    lines = ((number, line) for number, line in enumerate(read_lines(source), 1) if line.strip())
    head = [row for _, row in zip(range(2), lines, strict=False)]
    if not head:
        raise BornlmError(f"{source_name(source)} holds no vectors")
    first, width = head[0][1].split(), len(TOKEN.findall(head[-1][1])) - 1
    if len(head) == 2 and len(first) == 2 and first[0].isdecimal() and first[1] == str(width):
        del head[0]
    vectors: dict[str, Array] = {}
    for index, (number, line) in enumerate(chain(head, lines)):
        if index > 1 and line.split(None, 1)[0] not in wanted:
            continue
        word, *fields = TOKEN.findall(line)
        try:
            vector = np.array(fields, float)
        except ValueError:
            if len(fields) > width and index > 1:  # a phrase that starts with a wanted word, as some GloVe files have
                continue
            vector = np.empty(0)
        if not width or len(vector) != width or not np.isfinite(vector).all():
            raise error_at(
                source,
                number,
                f"expected a word and {width or 'its'} numbers, as word2vec and GloVe write text, not {quote(line)}",
            )
        if word in wanted:
            vectors.setdefault(word, vector)
    return vectors
