"""Samples as lines of text: unique or new ones, and a count of those that were cut."""

import secrets
import warnings
from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from bornlm.errors import BornlmError, BornlmWarning, whole_number
from bornlm.instrument.sampling import Sampler
from bornlm.text import Vocabulary

if TYPE_CHECKING:
    from bornlm.queries.sampling import MatchSampler

BLOCK_TOKENS = 1 << 20
PATIENCE = 1 << 22  # tokens drawn since the last new sequence, before giving up


def sample_blocks(
    sampler: "Sampler | MatchSampler",
    vocabulary: Vocabulary,
    n: int,
    seed: int | None,
    max_length: int,
    unique: bool,
    excluded: set[str],
) -> Iterator[list[str]]:
    """The first `n` acceptable lines of the seed's stream, a bounded block at a time."""
    n, max_length = whole_number("n", n, 0), whole_number("max_length", max_length, 1)
    seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
    drawn = tokens = found = cuts = barren = 0
    while found < n:
        wanted = (n - found) * (drawn + 1) // (found + 1)
        count = max(1, min(wanted, BLOCK_TOKENS * drawn // tokens if drawn else BLOCK_TOKENS // max_length))
        symbols, lengths, cut = sampler.draw(seed, drawn, count, max_length)
        lines = vocabulary.decode(symbols, np.append(0, np.cumsum(lengths)))
        if unique or excluded:
            keep = np.zeros(count, np.bool_)
            for i, line in enumerate(lines):
                if line not in excluded:
                    keep[i] = True
                    if unique:
                        excluded.add(line)
            lines, cut = list(compress(lines, keep))[: n - found], cut[keep][: n - found]
        drawn, tokens = drawn + count, tokens + len(symbols) + count
        found, cuts = found + len(lines), cuts + int(cut.sum())
        barren = 0 if lines else barren + len(symbols) + count
        yield lines
        if found < n and (barren > PATIENCE or drawn > 1000 * n + PATIENCE):
            raise BornlmError(
                f"{drawn:,} draws gave only {found:,} of the {n:,} new sequences asked for; "
                "ask for fewer, or leave out `unique` and `exclude`"
            )
    if cuts:
        message = f"{cuts:,} of {n:,} samples were cut at {max_length:,} symbols; `max_length` raises that limit"
        warnings.warn(message, BornlmWarning, stacklevel=3)
