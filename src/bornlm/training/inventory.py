"""A summary of what was read, so that a wrong unit or a stray symbol shows before training."""

import textwrap

import numpy as np

from bornlm.errors import visible
from bornlm.text import Corpus

COMMONEST = 60
RAREST = 20

_SLICE = 1 << 20


def describe_inventory(corpus: Corpus) -> str:
    """The corpus's size, then its symbols by frequency, leaving out the middle of a long list."""
    vocabulary = corpus.vocabulary
    counts = np.zeros(len(vocabulary), np.int64)
    for start in range(0, len(corpus.symbols), _SLICE):
        counts += np.bincount(corpus.symbols[start : start + _SLICE], minlength=len(vocabulary))
    order = [index for index in np.argsort(-counts[1:], kind="stable") + 1 if counts[index]]
    size = f"{len(corpus):,} sequences"
    if (corpus.weights != 1).any():
        size += f" (total weight {corpus.weights.sum():,.6g})"
    size += f", {len(corpus.symbols):,} tokens with their ends, {len(order):,} symbols (unit: {vocabulary.unit})"
    entries = [f"{visible(vocabulary.names[index])}\0{counts[index]:,}" for index in order]
    if len(entries) > COMMONEST + RAREST:
        entries[COMMONEST:-RAREST] = [f"...\0{len(entries) - COMMONEST - RAREST:,}\0more\0..."]
    # NUL, which no symbol holds, stands for a space at which the line must not break.
    lines = textwrap.wrap("  ".join(entries), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([size, *lines]).replace("\0", " ")
