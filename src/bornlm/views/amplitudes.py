"""A `paper` transducer's input, output and target on the complex plane."""

from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, quote
from bornlm.model_kinds import wrong_kind
from bornlm.rewrite import PaperTransducer
from bornlm.rewrite.paper.preparation import Preparer
from bornlm.rewrite.sentences import Sentence, Words, words_of
from bornlm.views.figures import BLUE, GREY, ORANGE, labels, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_WORDS = 20  # labelled in one panel
FAINT = 0.15  # a word of neither sentence gets no label if it is under this share of the panel's largest amplitude
LINE = 0.15  # the height of a label, in radii of the circle


def plot_amplitudes(model: PaperTransducer, source: Sentence, target: Sentence | None = None) -> "Figure":
    """A point for each word's amplitude, in three panels. Without a `target`, the third is what the model decodes.

    The output is the measured part of U|source>, normalised. Its global phase means nothing, so it is turned to the
    one that brings it nearest to the third panel.
    """
    if not isinstance(model, PaperTransducer):
        raise wrong_kind(model, "a plot of amplitudes needs a paper transducer")
    prepared, words = model.prepare(source), len(model.basis)
    evolved = model.unitary @ prepared
    given = words_of(source, model.source.unit)
    wanted = words_of(model.read_out(evolved).text if target is None else target, model.target.unit)
    for side, sentence in (("source", given), ("target", wanted)):
        if (count := len(set(sentence))) > MOST_WORDS:
            raise BornlmError(f"the {side} has {count} different words, and a plot is legible up to {MOST_WORDS}")
    goal = _state(model, wanted) if wanted or target is not None else np.zeros(words, complex)
    share = float(np.linalg.norm(evolved[:words]) ** 2)
    output = evolved[:words] / np.sqrt(share) if share > 1e-18 else 0 * goal
    overlap = np.vdot(goal, output)
    third = "target" if target is not None else "decoded" if wanted else "nothing is decoded"
    panels = [
        ("input", prepared[:words], given),
        (f"output, {share:.0%} of it measured", output * np.exp(-1j * np.angle(overlap)), wanted),
        (f"{third}, |overlap|² = {abs(overlap) ** 2:.3f}" if wanted else third, goal, wanted),
    ]
    expected = [np.isin(model.basis, sentence) for _, _, sentence in panels]
    named = [_named(state, own) for (_, state, _), own in zip(panels, expected, strict=True)]
    shown = np.unique(np.concatenate(named))
    texts, style = labels([model.basis[i] for i in shown])
    radius = np.ceil(10 * max(0.1, *(np.abs(state).max() for _, state, _ in panels))) / 10
    half_width = 1.25 + 0.085 * max(map(len, texts), default=0)  # in radii

    figure = new_figure(3 * 2.4 * half_width + 0.6, 4.9)
    for axes, (title, state, _), own, chosen in zip(figure.subplots(1, 3), panels, expected, named, strict=True):
        _draw(axes, state, own, radius)
        for i, place in zip(chosen, _places(state[chosen] / radius) * radius, strict=True):
            axes.plot([state[i].real, place.real], [state[i].imag, place.imag], ":", color=GREY, linewidth=0.6)
            side = "left" if place.real > 0 else "right"
            text, colour = texts[np.searchsorted(shown, i)], "black" if own[i] else ORANGE
            axes.text(place.real, place.imag, text, ha=side, va="center", color=colour, **style)
        axes.set(xlim=(-half_width * radius, half_width * radius), ylim=(-1.65 * radius, 1.65 * radius), title=title)
    figure.supxlabel(
        f"Real part across, imaginary part up; the circle's radius is {radius:.1f}. "
        "Orange marks words that do not belong.",
        fontsize="small",
    )
    return figure


def _state(model: PaperTransducer, words: Words) -> Array:
    if unknown := [word for word in words if word not in model.basis]:
        raise BornlmError(f"training never saw the target word {quote(unknown[0])}")
    if not 1 <= len(words) <= model.preparation.longest:
        raise BornlmError(f"the target has {len(words)} words, and this model takes 1 to {model.preparation.longest}")
    return Preparer(model.preparation, model.basis).state(words)


def _named(state: Array, expected: Array) -> Array:
    """The words to label: those of the sentence, then the strongest others."""
    sizes = np.abs(state)
    order = np.lexsort((-sizes, ~expected))[:MOST_WORDS]
    return order[expected[order] | (sizes[order] > FAINT * sizes.max())]


def _places(points: Array) -> Array:
    """Outside the unit circle, each as near to its point's direction as it can be with a line between labels."""
    from scipy.optimize import isotonic_regression  # slow to import, and no other view needs it

    places = np.zeros(len(points), complex)
    for sign, side in ((1, points.real >= 0), (-1, points.real < 0)):
        if side.any():
            heights = 1.15 * np.sin(np.angle(points))
            order = np.flatnonzero(side)[np.argsort(heights[side])]
            gaps = LINE * np.arange(len(order))
            spread = isotonic_regression(heights[order] - gaps).x.clip(-1.5, 1.5 - gaps[-1]) + gaps
            places[order] = sign * np.sqrt((1.15**2 - spread**2).clip(0.1**2)) + 1j * spread
    return places


def _draw(axes: "Axes", state: Array, expected: Array, radius: float) -> None:
    circle = radius * np.exp(2j * np.pi * np.linspace(0, 1, 200))
    for guide in (circle, radius * np.array([-1, 1]), radius * np.array([-1j, 1j])):
        axes.plot(guide.real, guide.imag, color=GREY, linewidth=0.6)
    for points, colour in ((state[~expected & (state != 0)], ORANGE), (state[expected], BLUE)):
        spokes = np.outer(points, [0, 1, np.nan]).ravel()
        axes.plot(spokes.real, spokes.imag, color=colour, linewidth=1.2)
        axes.scatter(points.real, points.imag, 18, color=colour, zorder=3)
    axes.set_aspect("equal")
    axes.set_axis_off()
