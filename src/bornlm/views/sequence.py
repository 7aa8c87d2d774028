"""Surprisal and the memory's entropy along a sequence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.errors import BornlmError, as_list
from bornlm.instrument import scoring
from bornlm.model import LanguageModel, encode
from bornlm.model_kinds import wrong_kind
from bornlm.views.figures import BLUE, GREY, ORANGE, labels, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROW = 50  # symbols
MOST_SYMBOLS = 400
SPACE = "␣"


class Trajectory(NamedTuple):
    """One entry for each symbol, and one for the end. Both measures are in nats."""

    symbols: list[str]
    surprisal: Array
    entropy: Array  # -tr(rho log rho), of the memory from which the symbol is predicted


def trajectory(model: LanguageModel, sequence: str | Sequence[str]) -> Trajectory:
    """For a line, or a list of symbols."""
    if not isinstance(model, LanguageModel):
        raise wrong_kind(model, "following a sequence needs a language model")
    if not isinstance(sequence, str):
        sequence = as_list("`sequence`", sequence, "a line or a list of symbols")
    instrument, ids = model.instrument, encode([sequence], model.vocabulary, keep_empty=True).symbols
    state = scoring.start_state(instrument)
    surprisal, entropy = np.empty((2, len(ids)))
    for t in range(len(ids)):
        values = np.linalg.eigvalsh(planes.unpack(state.matrices[0, 0].astype(np.float64), instrument.memory))
        values = values[values > 0] / values[values > 0].sum()
        state, (logprob,) = scoring.advance(instrument, state, ids[t : t + 1])
        surprisal[t], entropy[t] = 0 - logprob, 0 - values @ np.log(values)
    return Trajectory([model.vocabulary.names[i] for i in ids], surprisal, entropy)


def plot_sequence(model: LanguageModel, sequence: str | Sequence[str]) -> "Figure":
    """`trajectory`, with a bar for each symbol's surprisal and the entropy between them. Long ones wrap into rows."""
    symbols, surprisal, entropy = trajectory(model, sequence)
    if len(symbols) - 1 > MOST_SYMBOLS:
        raise BornlmError(
            f"the sequence has {len(symbols) - 1:,} symbols, and a plot is legible up to {MOST_SYMBOLS}; "
            "give a part of it, or score it token by token instead"
        )
    texts, style = labels([SPACE if symbol == " " else symbol for symbol in symbols])
    rows = -(-(len(symbols) - 1) // ROW) or 1
    columns, longest = -(-len(symbols) // rows), max(map(len, texts))
    width = max(6.4, min(1 + 0.5 * columns, 14))
    fitting = (width - 1) / columns / 0.11  # characters, upright
    figure = new_figure(width, 1 + rows * (1.8 + 0.08 * longest * (longest > fitting)) + (rows == 1))

    ceiling, possible = np.log(model.instrument.memory), np.isfinite(surprisal)
    top = 1.08 * max(surprisal[possible].max(initial=1), ceiling)
    for row, axes in enumerate(figure.subplots(rows, squeeze=False)[:, 0]):
        at = np.arange(row * columns, min((row + 1) * columns, len(symbols)))
        bars = axes.bar(at, np.minimum(surprisal[at], top), 0.7, color=BLUE, alpha=0.6, label="surprisal")
        for t in at[~possible[at]]:
            axes.text(t, top, "∞", ha="center", va="top")
        (line,) = axes.plot(at - 0.5, entropy[at], "o-", color=ORANGE, markersize=3, label="memory's entropy")
        limit = axes.axhline(ceiling, color=GREY, linestyle=":", label=f"its maximum, ln {model.instrument.memory}")
        axes.set_xticks(at, [texts[t] for t in at], fontsize=11, **style)
        for label in axes.get_xticklabels():
            if len(label.get_text()) > fitting or longest > max(fitting, len("<unk>")):
                label.set_rotation(90)
        axes.set(xlim=(at[0] - 0.8, at[0] + columns - 0.3), ylim=(0, top), ylabel="nats")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=[bars, line, limit], loc="outside upper center", ncols=3, frameon=False)
    return figure
