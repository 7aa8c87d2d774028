"""`bornlm decode`, and pyctcdecode's interface."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from ctc_oracles import BIGRAM, LETTERS, acoustic_scores, random_emissions, spoken

import bornlm
from bornlm.speech import build_ctcdecoder

DECODE = "decode", "lm.arpa", "test.npz", "--tokens", "tokens.txt"
UNPRUNED = {"beam_width": 2000, "beam_prune_logp": -math.inf, "token_min_logp": -math.inf}


@pytest.fixture(autouse=True)
def _files(command):
    """In the second utterance, "b" sounds more probable than "a" by 1.5 nats. At the start, the model prefers "a"."""
    unclear = spoken(LETTERS, "_b|_", 0.999)
    unclear[1] = np.log([1e-4, 1e-4, 1, math.exp(1.5)])
    np.savez("test.npz", one=spoken(LETTERS, "_a|_b_", 0.999), two=unclear, silent=spoken(LETTERS, "__", 0.999))
    Path("lm.arpa").write_text(BIGRAM.format("ab"))
    Path("tokens.txt").write_text("<pad>\n|\nA\nB\n")
    Path("test.ref").write_text("one A B\ntwo A\nsilent\n")


def test_it_prints_an_id_and_a_text(command):
    assert command(*DECODE) == (0, "one a b\ntwo b\nsilent\n", "")
    assert command(*DECODE, "--weight", 2).out == "one a b\ntwo a\nsilent\n"
    assert command("decode", "none", *DECODE[2:]).out == "one A B\ntwo B\nsilent\n"
    assert command(*DECODE, "--ngram", "lm.arpa", "--mix", 0.5, "--weight", 2).out == "one a b\ntwo a\nsilent\n"
    assert command(*DECODE, "--pattern", "a b?").out == "one a b\ntwo a\nsilent a\n"
    Path("words.txt").write_text("\ufeffA\r\n\r\n")
    assert "two a\n" in command(*DECODE, "--hotwords", "words.txt", "--hotword-bonus", 20).out
    assert "b" not in command(*DECODE, "--lexicon", "words.txt").out
    np.save("alone.npy", spoken(LETTERS, "ab"))
    assert command("decode", "lm.arpa", "alone.npy", *DECODE[3:]).out == "alone ab\n"


def test_it_prints_times(command):
    lines = command(*DECODE, "--ctm", "--frame-seconds", 0.1).out.splitlines()
    assert lines[:2] == ["one 1 0.100 0.100 a 0.999", "one 1 0.400 0.100 b 0.999"]
    word = json.loads(command(*DECODE, "--json").out)["words"]["one"][1]
    assert word == {"text": "b", "start": 0.08, "end": 0.1, "confidence": pytest.approx(0.999)}


def test_rescore_reads_its_lists(command):
    lists = command(*DECODE, "--nbest", 3)
    assert [row["text"] for row in lists.rows if row["id"] == "two"][:2] == ["b", "a"]
    Path("lists.tsv").write_text(lists.out)
    assert command("rescore", "lm.arpa", "lists.tsv", "--weight", 2).out == command(*DECODE, "--weight", 2).out


def test_tuning_removes_the_error(command):
    pytest.importorskip("jiwer")
    untuned = json.loads(command(*DECODE, "--references", "test.ref", "--json").out)
    assert (untuned["error_rate_after"], untuned["substitutions"]) == (pytest.approx(1 / 3), 1)
    tuned = json.loads(command(*DECODE, "--references", "test.ref", "--dev", "test.npz", "--bonus", 0.5, "--json").out)
    assert (tuned["error_rate_before"], tuned["error_rate_after"]) == (pytest.approx(1 / 3), 0)
    assert (tuned["bonus"], tuned["dev_error_rate_after"]) == (0.5, 0)
    assert tuned["weight"] > 1.5 / math.log(3)  # P(a </s>) = 0.06, and P(b </s>) = 0.02
    Path("right.ref").write_text("one a b\ntwo b\nsilent\n")
    no_model = command("decode", "none", *DECODE[2:], "--references", "right.ref", "--json")
    assert json.loads(no_model.out)["error_rate_after"] == 0
    assert "tuned --weight 1 --bonus 1\n" in command(*DECODE, "--dev", "test.npz", "--dev-references", "right.ref").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("decode", "lm.arpa", "test.ref", *DECODE[3:]), "test.ref is not a whole .npz or .npy file"),
        (("decode", "lm.arpa", "gone.npz", *DECODE[3:]), "cannot read gone.npz"),
        (("decode", "lm.arpa", "objects.npz", *DECODE[3:]), "utterance x: this is not a whole array"),
        (
            ("decode", "lm.arpa", "wide.npz", *DECODE[3:]),
            "utterance x: the emissions have 9 columns, and --tokens has 4",
        ),
        ((*DECODE, "--beam", 0), "--beam must be"),
        ((*DECODE, "--nbest", 0), "--nbest must be"),
        ((*DECODE, "--dev", "test.npz"), "--dev needs --dev-references"),
        ((*DECODE, "--pattern", "a b a b"), "utterance one: no text that matches --pattern"),
    ],
)
def test_a_mistake_gets_one_line(command, arguments, message):
    np.savez("objects.npz", x=np.array([None]))
    np.savez("wide.npz", x=np.zeros((3, 9)))
    result = command(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


def test_pyctcdecode_scores_are_in_its_units():
    emissions, model = random_emissions(5, 4), bornlm.load("lm.arpa")
    decoder = build_ctcdecoder(["", " ", "a", "b"], "lm.arpa", alpha=0.6, beta=1.2, unk_score_offset=-1)
    beams = decoder.decode_beams(emissions, **UNPRUNED, hotwords=["b a"], hotword_weight=0.3)
    acoustic = acoustic_scores(emissions, LETTERS)
    assert {beam[0] for beam in beams} == acoustic.keys()
    for (text, state, frames, logit_score, score), logprob in zip(
        beams, model.logprob([b[0] for b in beams]), strict=True
    ):
        words = text.split()
        unknown, hot = sum(word not in ("a", "b", "ab") for word in words), sum(word in ("a", "b") for word in words)
        expected = acoustic[text] + 0.6 * (logprob - math.log(10) * unknown) + 1.2 * len(words) + 0.3 * hot
        assert (logit_score, score) == pytest.approx((acoustic[text], expected), abs=1e-4)
        assert list(state) == [word for word, _ in frames] == words


def test_pyctcdecode_batches_states_and_pickles():
    batch = [spoken(LETTERS, "_aa|_b_", 0.999), spoken(LETTERS, "b", 0.999)]
    decoder = build_ctcdecoder(LETTERS, "lm.arpa", alpha=1.0, beta=0.0)
    assert (
        pickle.loads(pickle.dumps(decoder)).decode_batch(None, batch)
        == list(map(decoder.decode, batch))
        == ["a b", "b"]
    )
    assert decoder.decode_beams_batch(None, batch)[0][0][:2] == ("a b", [("a", (1, 3)), ("b", (5, 6))])
    assert build_ctcdecoder(LETTERS).decode_beams(batch[0])[0][:2] == ("a b", None)

    def probability(**options):
        *_, logit_score, score = decoder.decode_beams(batch[1], **options)[0]
        return math.exp(score - logit_score)

    assert probability() == pytest.approx(0.1 * 0.2, rel=1e-4)
    assert probability(lm_start_state=("a",)) == pytest.approx(0.6 * 0.2, rel=1e-4)
    decoder.reset_params(lm_score_boundary=False)
    assert probability() == pytest.approx(0.2, rel=1e-4)
