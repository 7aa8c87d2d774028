"""From what an acoustic model gives to the log-probabilities that the search reads."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, quote
from bornlm.speech.decoding.tokens import AcousticTokens

LEAST_LOGPROB = -1000.0  # an impossible token gets this, so that some text always survives
_PADDING = -100  # transformers fills a batch's spare frames with this
_NUMBERS_IN_A_BLOCK = 1 << 16
_ENOUGH_FRAMES = 50  # to tell which column is the blank


class Frames(NamedTuple):
    """Log-probabilities, in float32."""

    blanks: Array  # (frames): of the blank and all markers together
    tokens: Array  # (frames, tokens): -inf for those


def as_matrix(emissions: Any) -> Array:
    """A numpy array or a torch tensor, on any device, as (frames, columns). A batch of one is taken too."""
    if hasattr(emissions, "detach"):
        emissions = emissions.detach().cpu()
        emissions = emissions.float() if emissions.is_floating_point() else emissions  # numpy has no bfloat16
    try:
        matrix = np.asarray(emissions)
    except (TypeError, ValueError):
        raise BornlmError("the emissions must be an array of the shape (frames, tokens)") from None
    if matrix.dtype.kind != "f":
        found = matrix.dtype if isinstance(emissions, np.ndarray) else type(emissions).__name__
        raise BornlmError(f"the emissions must be an array of logits or log-probabilities, as floats, not {found}")
    if matrix.shape == (0,):
        return matrix.reshape(0, 0)
    if matrix.ndim == 3 and len(matrix) == 1:
        return matrix[0]
    if matrix.ndim != 2:
        remedy = "; give each utterance its own array, or use decode_batch" if matrix.ndim == 3 else ""
        raise BornlmError(f"the emissions have the shape {matrix.shape}, not (frames, tokens){remedy}")
    return matrix


def frame_blocks(emissions: Any, tokens: AcousticTokens, first_frame: int = 0) -> Iterator[Frames]:
    """A block at a time. Each frame is treated by itself, so the result does not depend on where a stream is cut."""
    matrix = as_matrix(emissions)
    if matrix.shape == (0, 0):
        return
    blank_columns, rows = tokens.blank_columns(matrix.shape[1]), max(1, _NUMBERS_IN_A_BLOCK // matrix.shape[1])
    for start in range(0, len(matrix), rows):
        block = matrix[start : start + rows]
        logprobs = _log_softmax(block, first_frame + start)
        padding = np.flatnonzero(block[:, 0] == _PADDING)
        padding = padding[(block[padding] == _PADDING).all(1)]
        logprobs[padding], logprobs[padding, blank_columns[0]] = LEAST_LOGPROB, 0.0
        blanks = np.log(np.exp(logprobs[:, blank_columns], dtype=np.float64).sum(1) + 1e-300).astype(np.float32)
        _check_blank(logprobs, blanks, tokens)
        logprobs[:, blank_columns] = -np.inf
        yield Frames(blanks, np.ascontiguousarray(logprobs[:, : len(tokens.names)]))


def _log_softmax(block: Array, first_frame: int) -> Array:
    with np.errstate(over="ignore", divide="ignore"):
        values = block.astype(np.float32, order="C")
        largest = values.max(1)
        for row in np.flatnonzero(~np.isfinite(largest))[:1]:
            problem = "only -inf" if largest[row] < 0 else "NaN" if np.isnan(largest[row]) else "an infinity"
            raise BornlmError(f"frame {first_frame + row} of the emissions holds {problem}; check the acoustic model")
        rows = np.flatnonzero((largest > 0) & (largest <= 1))
        rows = rows[(values[rows] >= 0).all(1) & (np.abs(values[rows].sum(1) - 1) < 0.01)]  # these are probabilities
        values[rows], largest[rows] = np.log(values[rows]), np.log(largest[rows])
        values -= largest[:, None]
    values -= np.log(np.exp(values).sum(1))[:, None]
    return np.maximum(values, LEAST_LOGPROB, out=values)


def _check_blank(logprobs: Array, blanks: Array, tokens: AcousticTokens) -> None:
    """The blank wins most frames of any speech. If it wins none, and the other end's column does, the list is wrong."""
    if len(blanks) < _ENOUGH_FRAMES or blanks.max() > np.log(0.5):
        return
    for column, end in ((0, "first"), (logprobs.shape[1] - 1, "last")):
        if np.mean(logprobs[:, column] > np.log(0.9)) > 0.4:
            unlisted = logprobs.shape[1] > len(tokens.names)
            remedy = f'give `blank="{end}"`' if unlisted else "list the tokens in the order of the columns"
            name = quote(tokens.names[column])
            raise BornlmError(f"the emissions' {end} column looks like the blank, but `tokens` has {name}; {remedy}")
