from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from oracles import Factored, Literal
from scipy.linalg import expm, logm
from view_oracles import chen_state, one_context, spelled, transducer

from bornlm import BornlmError, BornlmWarning, views
from bornlm.views.figures import render


def assert_legible(figure, groups):
    """Each group's labels are inside the figure, and clear of each other."""
    figure.draw_without_rendering()
    for group in groups:
        boxes = [label.get_window_extent().padded(-0.5) for label in group]
        assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("kind", [Literal, Factored])
def test_the_sequence_plot_shows_the_literal_formulas(kind):
    literal, surprisal, entropy = kind(), [], []
    context, state = literal.start_context, literal.start
    for symbol in (1, 2, 2, 1, 0):
        entropy.append(-np.trace(state @ logm(state)).real)
        state = sum(k.conj().T @ state @ k for k in literal.kraus[context, symbol])
        surprisal.append(-np.log(np.trace(state).real))
        context, state = literal.next_context[context, symbol], state / np.trace(state)
    (axes,) = views.plot_sequence(literal.model(), "abba").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == [*"abba", "</s>"]
    assert [bar.get_height() for bar in axes.patches] == pytest.approx(surprisal, abs=1e-4)
    assert axes.lines[0].get_ydata() == pytest.approx(entropy, abs=1e-4)


def test_symbols_stay_text_and_ipa_has_glyphs():
    """matplotlib warns of a missing glyph, and a warning fails the test."""
    symbols = ["$x^$", "$\\alpha$", "\\$", "<b>&", "d͡ʒ", "ɝː", "n̩", "ʔ", "ɓ", "ʘ", "kʷʰ", "˥˩"]
    with matplotlib.rc_context({"svg.fonttype": "none", "font.family": "serif"}):
        for figure in (
            views.plot_sequence(spelled(symbols), symbols),
            views.plot_amplitudes(transducer(symbols, 12), symbols, symbols[::-1]),
        ):
            assert set(symbols) <= set(ElementTree.fromstring(render(figure, "svg")).itertext())


def test_invisible_and_undrawable_symbols_are_spelled_out():
    model = spelled([" ", "\t", "\u0303", "\U00030000"], "char")
    with pytest.warns(BornlmWarning, match="no installed font"):
        (axes,) = views.plot_sequence(model, "\U00030000 \u0303\t\U00030000").axes
    assert [label.get_text() for label in axes.get_xticklabels()][:4] == ["<U+30000>", "␣", "◌̃", "<U+0009>"]


@pytest.mark.parametrize(("word", "length"), [("m", 0), ("m", 100), ("mum", 30), ("Wissenschaftsverständnis", 51)])
def test_long_sequences_stay_legible(word, length):
    figure = views.plot_sequence(spelled([word]), [word] * length)
    assert sum(len(axes.patches) for axes in figure.axes) == length + 1
    assert_legible(figure, [axes.get_xticklabels() for axes in figure.axes])


def test_an_impossible_symbol_is_marked():
    (axes,) = views.plot_sequence(one_context(np.diag([1, 0]), np.diag([0, 1])), "aab").axes
    assert [(text.get_text(), text.get_position()[0]) for text in axes.texts] == [("∞", 2)]


def test_the_amplitudes_are_those_of_the_equations():
    model = transducer()
    source, target = chen_state(model, "c a b"), chen_state(model, "b c a")[:3]
    output = (expm(-1j * model.hamiltonian) @ source)[:3]
    output /= np.linalg.norm(output)
    overlap = np.vdot(target, output)
    figure = views.plot_amplitudes(model, "c a b", "b c a")
    for axes, state in zip(figure.axes, [source[:3], output * abs(overlap) / overlap, target], strict=True):
        assert np.allclose(axes.collections[-1].get_offsets() @ [1, 1j], state)
    assert figure.axes[2].get_title().endswith(f"{abs(overlap) ** 2:.3f}")


def test_without_a_target_the_decoded_sentence_is_shown():
    axes = views.plot_amplitudes(transducer(scale=0), "c a").axes[2]
    assert axes.get_title() == "decoded, |overlap|² = 1.000"
    assert {text.get_text() for text in axes.texts} == {"a", "c"}


def test_many_amplitudes_stay_legible():
    words = [f"{'word' * (i % 4)}{i}" for i in range(60)]
    figure = views.plot_amplitudes(transducer(words, 60), words[:20], words[10:30])
    assert [len(axes.texts) for axes in figure.axes] == [20, 20, 20]
    assert_legible(figure, [[text for axes in figure.axes for text in (*axes.texts, axes.title)]])


def test_the_training_curve_shows_the_record():
    record = {"train_perplexities": [9, 7, 6], "dev_perplexities": [8, 7.5, 7.7], "best_epoch": 2}
    train, dev, best = views.plot_training(replace(Literal().model(), training=record)).axes[0].lines
    assert train.get_xydata().tolist() == [[1, 9], [2, 7], [3, 6]]
    assert (list(dev.get_ydata()), best.get_xdata()[0]) == ([8, 7.5, 7.7], 2)
    (axes,) = views.plot_training(replace(transducer(), training={"train_errors": [0.1, 1e-5]})).axes
    assert (axes.get_yscale(), len(axes.lines)) == ("log", 1)


MANY = list(map(str, range(21)))


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        ("plot_training", [Literal().model()], "no finished epoch"),
        ("plot_sequence", [Literal().model(), "a" * 401], "401 symbols"),
        ("plot_sequence", [transducer(), "a"], "this is a paper transducer"),
        ("plot_amplitudes", [Literal().model(), "a"], "this is a language model"),
        ("plot_amplitudes", [transducer(), "a z"], 'source word "z"'),
        ("plot_amplitudes", [transducer(), "a", "z"], 'target word "z"'),
        ("plot_amplitudes", [transducer(), "a", ""], "0 words"),
        ("plot_amplitudes", [transducer(MANY, 21), MANY], "21 different words"),
    ],
)
def test_refusals(plot, arguments, message):
    with pytest.raises(BornlmError, match=message):
        getattr(views, plot)(*arguments)
