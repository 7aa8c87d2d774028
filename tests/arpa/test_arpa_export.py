import gzip
from dataclasses import replace

import numpy as np
import pytest
from arpa_oracles import TINY, TINY_LINES, TINY_LOGPROBS, RandomArpa, kenlm_logprobs, token_logprobs
from optional import needs
from oracles import Literal, densified, toy_words

import bornlm
from bornlm import BornlmError
from bornlm.compute import planes
from bornlm.instrument import Instrument
from bornlm.text import Vocabulary


def with_scalars(model, form):
    """A normalised model on the same contexts, whose operators and `left` are random complex numbers."""
    random, automaton = np.random.default_rng(0), model.instrument.automaton
    bank = random.normal(size=(4, 2, 1, 1)) + 1j * random.normal(size=(4, 2, 1, 1))
    operators, aside = random.integers(3, size=len(automaton.symbols), dtype=np.int32), None
    weights = random.uniform(0.02, 0.2, len(operators))
    if form == "set aside":
        operators[automaton.alphabet - 1], bank[3], aside = 3, 0, planes.to_planes(np.array([[[0.6]], [[0.8j]]]))
    automaton = automaton._replace(operators=operators, weights=weights, backoffs=automaton.backoffs.clip(max=1))
    start = model.instrument.start_context, model.instrument.start
    instrument = Instrument(planes.to_planes(bank), None, automaton, *start, 1, aside)
    if form == "given left":
        instrument = replace(instrument, left=instrument.lefts(np.arange(instrument.contexts)))
    return replace(model, instrument=densified(instrument) if form == "dense" else instrument)


@pytest.mark.parametrize("seed", range(12))
def test_a_loaded_file_is_written_back(saved, tmp_path, seed):
    arpa = RandomArpa(seed, closed=False)
    bornlm.load(saved(arpa.text())).export_arpa(tmp_path / "out")
    scores, truth = token_logprobs(bornlm.load(tmp_path / "out"), arpa.lines), arpa.token_logprobs()
    assert scores[truth > -np.inf] == pytest.approx(truth[truth > -np.inf], abs=1e-4)
    assert (scores[truth == -np.inf] < -200).all()


@pytest.mark.parametrize("reader", ["bornlm", pytest.param("kenlm", marks=needs("kenlm"))])
@pytest.mark.parametrize("form", ["derived left", "set aside", "given left", "dense"])
def test_operators_and_left_are_folded_into_the_weights(saved, tmp_path, form, reader):
    arpa, path = RandomArpa(4), tmp_path / "out"
    model = with_scalars(bornlm.load(saved(arpa.text())), form)
    model.export_arpa(path)
    scores = kenlm_logprobs(path, arpa.lines) if reader == "kenlm" else token_logprobs(bornlm.load(path), arpa.lines)
    assert scores == pytest.approx(token_logprobs(model, arpa.lines), abs=1e-4)


@needs("kenlm")
def test_kenlm_reads_a_model_of_unigrams(saved, tmp_path):
    unigrams = TINY[: TINY.index("\\2")].replace("ngram 2=2", "") + "\\end\\"
    assert bornlm.load(saved(unigrams)).export_arpa(tmp_path / "out") == [5, 0]
    assert kenlm_logprobs(tmp_path / "out", ["a b"]) == pytest.approx(np.log([1 / 3] * 3))


def test_a_trained_model_of_characters_reads_back_as_one(command):
    words = toy_words(120)
    lines = [f"{first} {second}\t_" for first, second in zip(words[::2], words[1::2], strict=True)]
    model = bornlm.train(lines, unit="char", memory=1, epochs=1)
    model.save("model")
    for flags, word in (([], "▁"), (["--space", "SP"], "SP")):
        assert command("export", "model", "-o", "lm.arpa.gz", *flags).status == 0
        with gzip.open("lm.arpa.gz", "rt", encoding="utf-8") as file:
            assert f"\t{word}\t" in file.read()
        assert bornlm.load("lm.arpa.gz").logprob([*lines, "z"]) == pytest.approx(model.logprob([*lines, "z"]), abs=1e-4)


def test_a_file_of_characters_is_declared_as_one_by_exporting_it(command, saved):
    saved(TINY, "lm")
    assert command("export", "lm", "--unit", "char", "-o", "out").status == 0
    assert bornlm.load("out").logprob([line.replace(" ", "") for line in TINY_LINES]) == pytest.approx(TINY_LOGPROBS)
    assert bornlm.load("out", unit="token").logprob(TINY_LINES) == pytest.approx(TINY_LOGPROBS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("memory -o out", "--memory 1"),
        ("states -o out", "not an n-gram's histories; train one with --memory 1"),
        ("lm -o lm", "overwrite an input"),
        ("lm -o text", "not an ARPA file"),
        ("lm -o text.gz", "not an ARPA file"),
        ("lm -o memory", "not an ARPA file"),
        ("lm -o out --space |", "this one does not"),
        ("spaces -o out --space a", "--space must be one word that means nothing else"),
        ("spaces -o out --space <s>", "--space must be one word"),
        ("capitals -o out", "<UNK>"),
    ],
)
def test_what_cannot_be_exported_is_refused(command, saved, tmp_path, arguments, message):
    tiny = bornlm.load(saved(TINY, "lm"))
    saved("a b\n", "text"), saved(gzip.compress(b"a b\n"), "text.gz")
    Literal().model().save("memory")
    Literal(contexts=6, memory=1).model().save("states")
    replace(tiny, vocabulary=Vocabulary((" ", "a"), "char")).save("spaces")
    replace(tiny, vocabulary=Vocabulary(("<UNK>", "a"), "token")).save("capitals")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("export", *arguments.split())
    assert result.status == 1 and message in result.err and result.err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_path_must_be_one(saved):
    with pytest.raises(BornlmError, match="string or a Path"):
        bornlm.load(saved(TINY)).export_arpa(None)


@pytest.mark.parametrize("options", [{"min_count": 20, "order": 1}, {"family": "paper", "epochs": 1}])
def test_samples_hold_the_unknown_symbol_only_if_the_models_did(tmp_path, options):
    model = bornlm.train([*toy_words(100), *"123456789"], unit="char", memory=1, **options)
    model.export_arpa(tmp_path / "out")
    copy = bornlm.load(tmp_path / "out")
    assert any("<unk>" in line for line in copy.sample(2000, seed=0)) == ("min_count" in options)
    assert copy.probability("..") == pytest.approx(model.probability(".."), rel=1e-4)


def test_a_file_that_declares_characters_is_not_mixed_with_a_model_of_tokens(saved, tmp_path):
    tokens, path = bornlm.load(saved(TINY)), tmp_path / "characters"
    bornlm.load(saved(TINY), unit="char").export_arpa(path)
    for pair in ((tokens, path), (path, tokens)):
        with pytest.raises(BornlmError, match="the same `unit`"):
            bornlm.mix(*pair, weight=0.5)
    assert bornlm.mix(tokens, path, weight=0.5, unit="token").logprob(TINY_LINES) == pytest.approx(TINY_LOGPROBS)
