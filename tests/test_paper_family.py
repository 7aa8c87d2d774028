from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words
from test_appendix import equation_3

import bornlm
from bornlm import BornlmError, appendix
from bornlm.training.paper import embedding
from bornlm.training.paper.learner import PaperLearner

WORDS = toy_words(1500)


def train(words=WORDS, **options):
    return bornlm.train(words, **{"dev": words[:100], "unit": "char", "family": "paper", "memory": 2, **options})


def test_the_papers_start_gives_equations_3_and_4():
    lines = ["ab", "b<unk>a", "aab", "b"] * 5  # with <unk> among the words, no probability is set aside for it
    model = train(lines, start="paper", optimiser="cayley", epochs=3)
    U, first = model.unitaries, list(model.next_probabilities().values())
    assert first == pytest.approx([0, 0.5, 0.5, 0], abs=0.02)
    rho, sequences = np.kron(np.eye(2) / 2, np.diag(first)), [[1, 2, 0], [2, 3, 1, 0], [2, 2, 2, 1, 0]]
    dense = [equation_3(U.matrices, U.alpha, rho, words) for words in sequences]
    assert appendix.probability(U, rho, sequences) == pytest.approx(dense, rel=1e-9)
    assert np.exp(model.logprob(["ab", "b<unk>a", "bbba"])) == pytest.approx(dense, rel=1e-4)  # single precision


@pytest.mark.parametrize("optimiser", ["adam", "cayley"])
def test_it_learns_harmony_and_every_command_works(optimiser, tmp_path):
    train(optimiser=optimiser, memory=3, epochs=15).save(tmp_path / "model")
    model = bornlm.load(tmp_path / "model")
    assert sum(model.next_probabilities("pat")[vowel] for vowel in "aou") > 0.8  # a bigram says a half
    assert sum(model.next_probabilities("pZ").values()) == pytest.approx(1, abs=1e-5)
    assert model.probability("p.*") == pytest.approx(
        np.mean([w[:1] == "p" for w in model.sample(9000, seed=0)]), abs=0.02
    )
    blocks = appendix.T(model.unitaries)
    np.testing.assert_allclose(model.instrument.kraus(2)[:-1, 0], blocks[2], atol=1e-4)


@pytest.mark.parametrize("optimiser", ["adam", "cayley"])
def test_the_unitaries_stay_unitary_over_a_long_run(optimiser, monkeypatch):
    finish, errors = PaperLearner.finish, []

    def error(matrices):
        return np.abs(matrices @ matrices.conj().swapaxes(1, 2) - np.eye(matrices.shape[1])).max()

    def watched(self):
        errors.append(error(self.state()["eigenvectors"]))
        return finish(self)

    monkeypatch.setattr(PaperLearner, "finish", watched)
    model = train(["ab"], dev=None, optimiser=optimiser, unitaries=2, epochs=999)
    assert errors[0] < 1e-5
    assert error(model.unitaries.matrices) < 1e-12


def test_with_no_ancilla_it_is_a_bigram():
    model = train(memory=1, epochs=2)
    after, known = list(model.next_probabilities("pata").values())[:-1], 1 - model.next_probabilities()["<unk>"]
    assert after == pytest.approx(list(model.next_probabilities("mimea").values())[:-1], abs=1e-6)
    assert after == pytest.approx(known * np.abs(appendix.V(model.unitaries, 1)[1]) ** 2, abs=1e-6)


@pytest.mark.parametrize("header", ["", "4 2\r\n"])
def test_alpha_from_a_file_is_kept(command, header):
    Path("vectors").write_text(
        f"\ufeff{header}a 1 -0.5 \r\nzz 9 9\r\n\r\nb 0 0.5\r\na b 3 3\r\n", encoding="utf-8", newline=""
    )
    result = command(
        "train", "-", "--family", "paper", "--alpha", "vectors", "--unitaries", 2, "-o", "m", stdin="a b\nb b a\n"
    )
    assert "get the mean: </s>" in result.err
    assert bornlm.load("m").unitaries.alpha.tolist() == [[0.5, 0], [1, -0.5], [0, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no vectors"),
        ("a 1 2\nb 1 2\n", "give `unitaries=2`"),
        ("A 1 2 3\nB 1 2 3\n", "no vector for 2"),
        ("a 1 2 3\nb 1 nan 3\n", "line 2"),
        ("my vectors\na 1 2 3\n", "line 1"),
    ],
)
def test_bad_vectors(tmp_path, text, message):
    (tmp_path / "vectors").write_text(text)
    with pytest.raises(BornlmError, match=message):
        embedding.from_file(tmp_path / "vectors", ("</s>", "a", "b"), 3)


def test_symbols_with_the_same_neighbours_get_the_same_alpha():
    counts = np.array([[0, 9, 9, 0], [0, 0, 0, 9], [0, 0, 0, 9], [18, 0, 0, 0]])
    alpha = embedding.from_counts(counts, 3)
    assert np.linalg.norm(alpha, axis=1) == pytest.approx(1)
    assert alpha[1] @ alpha[2] > 0.99 > 0.1 > abs(alpha[1] @ alpha[3])


def test_a_large_vocabulary_is_refused_with_its_memory():
    with pytest.raises(BornlmError, match=r'DN = 8 x 60,002 = 480,016 would need [\d,.]+ GB.*`family="free"`'):
        bornlm.train([[f"w{i}", f"w{i + 1}"] for i in range(60_000)], family="paper")
