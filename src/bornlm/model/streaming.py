"""Scoring a file token by token, with a long sequence's state carried from one chunk into the next."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument import Instrument, scoring
from bornlm.instrument.step import States
from bornlm.model.language_model import LanguageModel
from bornlm.model.mixture import Mixture
from bornlm.text import Chunk, Layout, Source, read_chunks


def score_file(
    model: LanguageModel | Mixture, source: Source, layout: Layout, device: str
) -> Iterator[tuple[Chunk, Array]]:
    """Each chunk with its tokens' log-probabilities. The end of an unfinished sequence is not among them."""
    parts = [model.first.model, model.second.model] if isinstance(model, Mixture) else [model]
    scorers = [_Scorer(part.instrument) for part in parts if isinstance(part, LanguageModel)]
    can_carry = device == "cpu" and len(scorers) == len(parts)
    for chunk in read_chunks(source, layout, model.vocabulary, every_row=True, cut=can_carry):
        symbols = chunk.corpus.symbols[: len(chunk.corpus.symbols) - chunk.unfinished]
        if not can_carry:
            yield chunk, model.token_logprobs(chunk.corpus, device)
        elif isinstance(model, Mixture):
            sides = zip(scorers, (model.first, model.second), strict=True)
            both = (
                scorer.score(chunk, side.symbols[symbols]) + np.log(side.factors[symbols]) for scorer, side in sides
            )
            yield chunk, model.interpolate(*both)
        else:
            yield chunk, scorers[0].score(chunk, symbols)


class _Scorer:
    def __init__(self, instrument: Instrument) -> None:
        self._instrument = instrument
        self._carried: States | None = None  # of the sequence that the last chunk left unfinished

    def score(self, chunk: Chunk, symbols: Array) -> Array:
        """`symbols` are the chunk's, in the instrument's own ids."""
        instrument, state, offsets = self._instrument, self._carried, chunk.corpus.offsets
        whole = slice(int(state is not None), len(chunk.corpus) - chunk.unfinished)
        logprobs = scoring.token_logprobs(instrument, symbols, offsets[:-1][whole], offsets[1:][whole])
        if state is not None:
            state, logprobs[: offsets[1]] = scoring.advance(instrument, state, symbols[: offsets[1]])
        if chunk.unfinished and (state is None or len(chunk.corpus) > 1):
            start = scoring.start_state(instrument)
            state, logprobs[offsets[-2] :] = scoring.advance(instrument, start, symbols[offsets[-2] :])
        self._carried = state if chunk.unfinished else None
        return logprobs
