"""Each argument of the calls in speech, rewrite, views and appendix, replaced in turn by values of every wrong kind."""

import math
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from oracles import Literal

from bornlm import BornlmError, appendix, rewrite, speech, views
from bornlm.speech.lattices.lattice import WordArcs

RELEASED = Path(__file__).parent / "released"
WRONG = [
    *(None, True, -1, 10**30, 0.5, math.nan, 1j, "", "?", b"a", object()),
    *([], [None], [[]], [[0.5]], [[99]], [[-1]], [1, [2]], [("a", 1)], {}, {"u": 1}, {"a"}),
    *(np.zeros(0), np.zeros(3), np.full((4, 4), math.nan), np.zeros((2, 4, 4)), np.array(["a"]), np.array(1.0)),
]


def remade(value):
    """A dataclass's constructor, with the arguments that made this value."""
    return type(value), *(getattr(value, field.name) for field in fields(value))


def speech_calls():
    model, lists = Literal().model(), speech.NBest.of(["u", "u"], [1, 2], ["a", "b"])
    scored, references, measure = speech.score_lists(model, lists), {"u": "a"}, speech.ErrorMeasure()
    return [
        (speech.NBest.of, ["u", "u"], [1, 2], ["a", "b"]),
        *map(remade, (lists, scored, measure)),
        (lists.transcripts, np.array([1])),
        (lists.utterance_of, 1),
        (scored.choose, 1, 0),
        (measure.split, "a"),
        (measure.errors, lists, references),
        (speech.score_lists, model, lists),
        (speech.rescore, model, lists, 1, 0),
        (speech.error_report, scored, references, 1, 0, measure),
        (lambda a, b, c, d, e: speech.tune(a, b, weight=c, penalty=d, measure=e), scored, references, 1, 0, measure),
    ]


def lattice_calls():
    model, references = Literal().model(), {"u": "a"}
    arcs = WordArcs(*np.array([[0, 0], [1, 1], [0, 1], [0, 1]]), np.zeros(2))
    lattice, rescorer = speech.Lattice("u", "test", ("a", "b"), arcs, None), speech.LatticeRescorer(model)

    def make(**keywords):
        return lambda *values: speech.LatticeRescorer(model, **dict(zip(keywords, values, strict=True))).rescore(
            lattice
        )

    settings = {"old_ngram": None, "silence": ["x"], "unknown_cost": 1, "budget": 9, "memory": 1}
    return [
        (speech.LatticeRescorer, model),
        (make(**settings), *settings.values()),
        (lambda a, b, c, d, e: rescorer.rescore(a, b, c, n=d, words=e), lattice, 1, 0, 2, True),
        (lambda a: list(rescorer.rescore_all(a)), [lattice]),
        (speech.lattice_report, [rescorer.rescore(lattice)], references, speech.ErrorMeasure()),
        (
            lambda a, b, c, d, e: speech.tune_lattices(a, b, c, weight=d, penalty=e),
            rescorer,
            [lattice],
            references,
            1,
            0,
        ),
        (model.acceptor, [(0, 1, "a")], [1], 0),
        (model.word_list, ["a"], [1]),
    ]


def decoder_calls():
    model, tokens, frames = Literal().model(), ["<pad>", "|", "a", "b"], np.zeros((2, 4))
    decoder, lookalike, references = speech.Decoder(model, tokens), speech.build_ctcdecoder(tokens, model), {"u": "a"}
    utterances = {"u": frames}

    def make(**keywords):
        return lambda *values: speech.Decoder(model, tokens, **dict(zip(keywords, values, strict=True))).decode(frames)

    settings = {"weight": 1, "bonus": 1, "beam": 5, "margin": 5, "hotword_bonus": 1, "frame_seconds": 1}
    settings |= {"lexicon": ["a"], "blank": 0, "separator": "|"}
    return [
        (speech.Decoder, model, tokens),
        (make(**settings), *settings.values()),
        (lambda a, b, c, d: decoder.nbest(a, b, hotwords=c, pattern=d), frames, 2, ["a"], "a"),
        (decoder.decode_batch, [frames], [2]),
        (decoder.nbest_lists, utterances, 1),
        (decoder.with_weights, 1, 1),
        (decoder.greedy, frames),
        (decoder.stream().feed, frames),
        (
            lambda a, b, c, d: speech.tune_decoder(a, b, c, measure=d),
            decoder,
            utterances,
            references,
            speech.ErrorMeasure(),
        ),
        (speech.decoding_report, decoder, utterances, decoder.nbest_lists(utterances, 1), references),
        (lambda *values: speech.build_ctcdecoder(*values).decode(frames), tokens, model, ["a"], 1, 1, -1, True),
        (lookalike.decode_beams, frames, 5, -5, -5, False, ["a"], 1, ("a",)),
    ]


def rewrite_calls():
    calls = [(rewrite.generate, "simple"), (rewrite.split, [("a", "b")], 1, 0), remade(rewrite.Preparation())]
    for family in ("routed", "paper"):
        path = RELEASED / f"1-rewrite-{family}.safetensors"
        model = rewrite.load(path)
        word = model.source.symbols[0]
        calls += [(rewrite.load, path), remade(model), (model.best, [word], 2), (model.evaluate, [(word, word)])]
    train = partial(rewrite.train, family="paper", epochs=1)
    return [*calls, (model.prepare, word), (model.read_out, model.prepare(word), 2), (train, [("a", "b")], None)]


def view_calls():
    model, paper = Literal().model(), rewrite.load(RELEASED / "1-rewrite-paper.safetensors")
    return [
        (views.inspect, paper),
        (views.memory_spectrum, model),
        (views.trajectory, model, "a"),
        (views.plot_amplitudes, paper, paper.source.symbols[0], None),
    ]


def circuit_calls():
    pytest.importorskip("qiskit")
    model = Literal(contexts=1, symbols=3, rank=1, memory=1).model()
    exported = views.circuit(model, steps=1)
    return [
        (lambda a, b, c: views.circuit(a, steps=b, source=c), model, 1, None),
        (exported.read, {"01": 1}),
        (lambda count: exported.read({"01": count}), 1),
        (exported.run, 1, 0),
    ]


def appendix_calls():
    matrices, alpha, rho = np.eye(4, dtype=complex)[None], np.ones((2, 1)), np.eye(4) / 4
    unitaries = appendix.Unitaries.from_matrices(matrices, alpha)
    return [
        (appendix.Unitaries.from_matrices, matrices, alpha),
        remade(unitaries),
        (unitaries.power, 0, 0.5),
        (appendix.V, unitaries, 1),
        (appendix.T, unitaries),
        (appendix.R, unitaries, rho, 1),
        (appendix.C, unitaries, 0, 0.5),
        (appendix.probability, unitaries, rho, [[1, 1]]),
        (appendix.gradient, unitaries, rho, [[1, 1]]),
    ]


@pytest.mark.filterwarnings("ignore::bornlm.BornlmWarning")
@pytest.mark.parametrize(
    "calls", [speech_calls, lattice_calls, decoder_calls, rewrite_calls, view_calls, circuit_calls, appendix_calls]
)
def test_a_wrong_argument_raises_only_bornlm_error(calls):
    failures = []
    for call, *arguments in calls():
        call(*arguments)
        for place in range(len(arguments)):
            for wrong in WRONG:
                try:
                    call(*arguments[:place], wrong, *arguments[place + 1 :])
                except BornlmError:
                    pass
                except Exception as error:
                    failures.append(f"{call}, argument {place} = {wrong!r}: {error!r}")
    assert not failures, "\n".join(failures)


def test_arrays_that_disagree_never_reach_a_kernel():
    lists = speech.NBest.of(["u", "u"], [1, 2], ["a", "b"])
    with pytest.raises(BornlmError, match="each of the 2 hypotheses"):
        speech.ScoredLists(lists, np.zeros(1), np.zeros(2))
    with pytest.raises(BornlmError, match="`offsets` do not fit"):
        speech.NBest(("u",), np.array([0, 10**9]), lists.costs, lists.texts, "")
    model = rewrite.load(RELEASED / "1-rewrite-routed.safetensors")
    for name, array in model.arrays.items():
        with pytest.raises(BornlmError, match="the array"):
            rewrite.RoutedTransducer(model.source, model.target, {}, model.arrays | {name: array[..., 1:]})
